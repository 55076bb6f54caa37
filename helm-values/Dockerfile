# The chart's hub image with labspawner. From the root of this repository:
#   docker build --file helm-values/Dockerfile --tag YOUR-REGISTRY/labspawner-hub:4.4.0 .
# Its version must be the chart's.
ARG HUB_IMAGE=jupyterhub/k8s-hub:4.4.0
FROM ${HUB_IMAGE}

USER root
COPY LICENSE README.md pyproject.toml setup.cfg /tmp/source/
COPY labspawner /tmp/source/labspawner
# The image has all that the hub imports, except Apprise, which Labs.notify_urls needs.
# The other dependencies are the sandbox's.
RUN pip install --no-cache-dir --no-deps /tmp/source \
 && pip install --no-cache-dir 'apprise>=1.7' \
 && rm -r /tmp/source \
 && python3 -c "import apprise; from labspawner import setup"
USER 1000
