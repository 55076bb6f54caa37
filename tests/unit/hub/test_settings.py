import pytest
from traitlets.config import Config

from labspawner.core.base.resources import GIB, Resource, Resources
from labspawner.hub.config.settings import Labs, SettingsError

SMALL = {"cpu": 2, "memory": "8Gi", "vram": "6Gi", "disk": "25Gi"}


def load(**settings):
    labs = Labs.load(Config({"Labs": settings}))
    labs.site("jupyterhub")
    return labs.policy()


def test_sizes_and_tenants_are_read():
    tenants = {"physics": {"groups": ["physics"], "limit": {"vram": "48Gi"}}}
    policy = load(sizes={"S": SMALL}, default_size="S", tenants=tenants)
    assert policy.sizes == {"S": Resources(2000, 8 * GIB, 6 * GIB, 25 * GIB)}
    assert policy.tenants["physics"].limit == {Resource.VRAM: 48 * GIB}


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"size": {}}, "Labs.size: There is no such setting. Did you mean sizes?"),
        ({"sizes": {}}, "Labs.sizes: Give at least one"),
        ({"sizes": {"S": {**SMALL, "memory": 8}}}, "Labs.sizes.S.memory: “8” is too small"),
        ({"sizes": {"S": {**SMALL, "gpu": 1}}}, "Labs.sizes.S.gpu: There is no such option."),
        ({"default_size": "XS"}, "Labs.default_size: There is no size 'XS'."),
        (
            {"tenants": {"a": {"limit": {"vram": -1}}}},
            "Labs.tenants.a.limit.vram: “-1” is negative.",
        ),
        ({"tenants": {"a": {"groups": "physics"}}}, "Labs.tenants.a.groups: It must be a list."),
        ({"pipeline_defaults": {"cpu": 1}}, "It needs Labs.kubeflow_pipelines"),
        ({"launch_defaults": {"mem": 1}}, "Labs.launch_defaults takes cpu, memory, workspace."),
        ({"no_lab": "maybe"}, "'no_lab'"),
        ({"launch_defaults": {"cpu": 0}}, "Labs.launch_defaults.cpu: It must be more than zero."),
        ({"namespace_prefix": "Labs"}, "Labs.namespace_prefix: "),
    ],
)
def test_a_wrong_setting_is_named(settings, words):
    with pytest.raises(SettingsError) as error:
        load(**settings)
    assert words in str(error.value)
