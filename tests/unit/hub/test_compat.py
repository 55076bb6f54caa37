"""What is private to JupyterHub and KubeSpawner, and a site's class beside ours."""

import ast
from pathlib import Path

import pytest
from jupyterhub.spawner import LocalProcessSpawner
from kubespawner import KubeSpawner

from labspawner import LabSpawner
from labspawner.hub import compat
from labspawner.hub.compat import contract
from labspawner.hub.config.settings import SettingsError
from labspawner.hub.spawner.composition import with_labs


def test_the_installed_versions_keep_the_contract():
    assert contract.why_upstream_is_unfit() is None


def test_the_contract_lists_every_private_name_that_is_used():
    trees = [ast.parse(path.read_text()) for path in Path(compat.__file__).parent.glob("*.py")]
    nodes = [node for tree in trees for node in ast.walk(tree)]
    used = {node.attr for node in nodes if isinstance(node, ast.Attribute)}
    private = {name for name in used if name.startswith("_") and not name.endswith("__")}
    assert "_run_apply_user_options" in private
    assert private - {name for each in contract.CONTRACT for name in each.names} == set()


def test_a_name_that_upstream_keeps_and_no_longer_calls_is_missed(monkeypatch):
    getsource = contract.inspect.getsource
    monkeypatch.setattr(
        contract.inspect,
        "getsource",
        lambda module: getsource(module).replace("self._start()", "self._start_pod()"),
    )
    assert "no longer uses _start, so" in contract.why_upstream_is_unfit()


def test_a_sites_class_goes_between_our_form_and_our_start():
    class Site(KubeSpawner):
        def start(self):
            return super().start()

    order = [each.__name__ for each in with_labs(Site).__mro__[1:]]
    assert order.index("LabSpawner") < order.index("Site") < order.index("SpawnerInLabs")
    assert with_labs(KubeSpawner) is with_labs(LabSpawner) is LabSpawner


def test_a_sites_class_can_have_a_runtime_of_its_own():
    class Declares(KubeSpawner):
        runtime = "runc"

    assert with_labs(Declares).runtime == "runc"
    spawner = LabSpawner.__new__(LabSpawner)
    spawner.runtime = "kata"
    assert spawner.runtime == "kata"


def test_a_class_that_cannot_be_combined_is_named():
    class Clashing(KubeSpawner):
        admit = True

    with pytest.raises(SettingsError, match="Clashing defines admit"):
        with_labs(Clashing)
    with pytest.raises(SettingsError, match="LocalProcessSpawner is not a KubeSpawner"):
        with_labs(LocalProcessSpawner)
