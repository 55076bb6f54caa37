"""The real Zero-to-JupyterHub chart, on the sandbox's API server. `make test-chart` runs this."""

NAMESPACE = "campus"
HELM = ("kubernetes-helm",)
# The version that the chart's user-scheduler has, and has rights for.
SCHEDULER = ("kubernetes-server=1.30",)
