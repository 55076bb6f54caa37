"""A real kubelet and containerd under the sandbox's control plane. `make test-node` runs this."""

KUBELET = ("kubernetes-node=1.34",)
JUPYTER = ("python=3.12", "jupyterlab", "jupyterhub-singleuser")
NO_PYTHON = ("nodejs",)
