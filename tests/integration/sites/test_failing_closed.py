"""A JupyterHub or a subclass that goes round admission starts nothing."""

import pytest

from tests.rig.other_hub import WITH_LABS, OtherHub
from tests.rig.people import unique
from tests.rig.waiting import eventually

RENAMED = """
from jupyterhub.spawner import Spawner

Spawner._apply_options = Spawner._run_apply_user_options
del Spawner._run_apply_user_options
"""

GOES_ROUND = """
from kubespawner import KubeSpawner

class Site(KubeSpawner):
    async def _run_apply_user_options(self, options):
        if not self.user.name.startswith("unasked"):
            await super()._run_apply_user_options(options)

    async def start(self):
        return await KubeSpawner._start(self)

c.JupyterHub.spawner_class = Site
c.KubeSpawner.storage_pvc_ensure = False
"""


def test_a_hub_whose_private_names_have_changed_does_not_start(hub, tmp_path):
    namespace = unique("hub")
    with OtherHub(hub, tmp_path, namespace) as other:
        with pytest.raises(AssertionError, match="lacks or no longer uses _run_apply_user_options"):
            other.start(RENAMED + WITH_LABS)
        assert other.process.returncode == 1


def test_no_pod_starts_unless_admission_ran_and_saw_it(hub, lab):
    with hub.configured(GOES_ROUND):
        unasked = hub.user(unique("unasked"))
        unasked.hub_start("", {"lab": lab.name}).expect(403)
        lab.launch("work").expect(202)
        problem = lab.until_notebook("work", "stopped")["problem"]
        assert "in a way that labs cannot check" in problem["message"]
        lab.submit("job", "pass").expect(202)
        assert lab.until_job("job", "failed")["problem"]["message"] == problem["message"]
        eventually(lambda: set(lab.used.values()) == {0})
        assert lab.pods() == []
        assert unasked.name not in str(hub.kube.list("pods"))
