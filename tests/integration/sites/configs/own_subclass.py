"""A subclass of KubeSpawner with its own form, options, start and progress."""

from kubespawner import KubeSpawner
from traitlets import Unicode


class CampusSpawner(KubeSpawner):
    faculty = Unicode(config=True)

    async def get_options_form(self):
        return '<select name="toolkit"><option>classic</option><option>modern</option></select>'

    def options_from_form(self, form):
        return {"toolkit": form["toolkit"][0]}

    def get_env(self):
        return super().get_env() | {"TOOLKIT": self.user_options["toolkit"]}

    async def start(self):
        self.environment = {**self.environment, "FACULTY": self.faculty}
        return await super().start()

    async def progress(self):
        yield {"message": "Welcome to the campus hub"}


c.JupyterHub.spawner_class = CampusSpawner
c.CampusSpawner.faculty = "science"
c.KubeSpawner.profile_list = []
c.Labs.site_options = {"toolkit": {"title": "Toolkit", "choices": ["classic", "modern"]}}
