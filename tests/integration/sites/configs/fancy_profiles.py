"""jupyterhub-fancy-profiles, installed as its README says."""

from jupyterhub_fancy_profiles import setup_ui

images = {name: {"display_name": name, "kubespawner_override": {"image": name}} for name in "ab"}
c.KubeSpawner.profile_list = [
    {"display_name": "Plain", "default": True},
    {
        "display_name": "Chosen",
        "profile_options": {"image": {"display_name": "Image", "choices": images}},
    },
]
setup_ui(c)
