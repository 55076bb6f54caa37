# For a trial on the chart's own hub image: labspawner comes from a wheel in a ConfigMap.
#   pip wheel --no-deps --wheel-dir dist .
#   kubectl create configmap labspawner-wheel --namespace jupyterhub --from-file dist/
# That image lacks Apprise, so Labs.notify_urls does not work on it.
hub:
  initContainers:
    - name: unpack-labspawner
      image: python:3.12-slim
      command: [sh, -c, python3 -m zipfile --extract /srv/wheel/labspawner-*.whl /srv/labspawner]
      securityContext:
        runAsUser: 1000
        allowPrivilegeEscalation: false
        capabilities: {drop: [ALL]}
      volumeMounts:
        - {name: labspawner-wheel, mountPath: /srv/wheel}
        - {name: labspawner, mountPath: /srv/labspawner}
  extraVolumes:
    - {name: labspawner-wheel, configMap: {name: labspawner-wheel}}
    - {name: labspawner, emptyDir: {}}
  extraVolumeMounts:
    - {name: labspawner, mountPath: /srv/labspawner}
  extraEnv:
    PYTHONPATH: /srv/labspawner
