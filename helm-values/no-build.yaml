# For a trial on the chart's own hub image: labspawner comes from a ConfigMap. That holds 1 MiB,
# which is too little for the wheel, so its files are packed more tightly.
#   pip install --no-deps --no-compile --upgrade --target dist .
#   (cd dist && python3 -m tarfile --create hub.tar.xz labspawner*)
#   kubectl create configmap labspawner-wheel --namespace jupyterhub --from-file dist/hub.tar.xz
# That image lacks Apprise, so Labs.notify_urls does not work on it.
hub:
  initContainers:
    - name: unpack-labspawner
      image: python:3.12-slim
      command: [sh, -c, python3 -m tarfile --extract /srv/wheel/hub.tar.xz /srv/labspawner]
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
