"""The form's function chooses each person's profiles, and then draws KubeSpawner's form."""


async def draw(spawner):
    images = ["basic", *(["research"] if spawner.user.name.startswith("ana") else [])]
    spawner.profile_list = [
        {"display_name": image, "kubespawner_override": {"image": image}} for image in images
    ]
    return spawner._options_form_default()


c.KubeSpawner.profile_list = []
c.KubeSpawner.options_form = draw
