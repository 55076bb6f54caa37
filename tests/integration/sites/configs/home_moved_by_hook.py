"""A hook starts the pod as root, so that the image makes an account and a home for the person."""


def as_themselves(spawner):
    name = spawner.user.name
    spawner.uid = 0
    spawner.working_dir = f"/home/{name}"
    spawner.environment = {"NB_USER": name, "HOME": "/home/$(NB_USER)"}


c.KubeSpawner.pre_spawn_hook = as_themselves
