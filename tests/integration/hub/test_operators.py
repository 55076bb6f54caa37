"""Hubs that are configured otherwise. Each test restarts the hub, so each checks several things."""

from concurrent.futures import ThreadPoolExecutor

from tests.rig.browsing import signed_in, submit_spawn_form
from tests.rig.kube import HUB_NAMESPACE, environment

ONE_SERVER_EACH = """
c.JupyterHub.allow_named_servers = False
c.Labs.no_lab = "off"

async def environments(spawner):
    override = {"image": "for-" + spawner.user.name}
    return [{"slug": "own", "display_name": "Just for you", "kubespawner_override": override}]

c.KubeSpawner.profile_list = environments
"""

OWN_FORM_AND_HOOKS = """
c.JupyterHub.named_server_limit_per_user = 1
c.Labs.no_lab = "cpu-only"
c.KubeSpawner.options_form = '<input name="colour">'
c.KubeSpawner.options_from_form = lambda form: {"colour": form["colour"][0]}

async def before(spawner):
    import asyncio
    await asyncio.sleep(3600 if spawner.user_options.get("cpu") == 0.5 else 0)
    spawner.environment = {"COLOUR": spawner.user_options.get("colour", "none")}

def label(spawner, pod):
    pod.metadata.labels["billing"] = "physics"
    return pod

c.KubeSpawner.pre_spawn_hook = before
c.KubeSpawner.modify_pod_hook = label
"""


def test_with_named_servers_off_the_default_server_does_everything(hub, ana, lab):
    with hub.configured(ONE_SERVER_EACH):
        session = signed_in(hub, ana.name)
        form = session.get(f"{hub.url}/hub/spawn").text
        assert "Just for you" in form
        assert "Notebook name" not in form
        assert "No lab" not in form
        lab.launch("work").refused(400, "invalid_option")
        assert (
            "every notebook runs in a lab"
            in ana.hub_start("", {"profile": "own"}).expect(403).message
        )
        assert (
            submit_spawn_form(hub, session, lab=lab.name, profile="own", gpus="1").status_code
            == 302
        )
        lab.until_notebook("-", "running")
        assert lab.pod()["spec"]["containers"][0]["image"] == f"for-{ana.name}"
        lab.stop("-")
        lab.run("-")
        assert lab.used["vram"] == 12288


def test_an_operators_form_hooks_and_limits_keep_working(hub, ana, lab):
    with hub.configured(OWN_FORM_AND_HOOKS):
        with ThreadPoolExecutor(1) as pool:
            held_by_the_hook = pool.submit(lab.launch, "work", cpu=0.5)
            lab.until_notebook("work", "starting")
            lab.stop("work")
            held_by_the_hook.result().expect(202)
        lab.run("work", cpu=1)
        assert lab.pod()["metadata"]["labels"]["billing"] == "physics"
        assert environment(lab.pod()["spec"]["containers"][0])["COLOUR"] == "none"
        assert lab.check(name="second").codes == ["over_limit"]
        assert "you have work" in lab.launch("second").refused(409, "over_limit").message
        assert (
            "only labs have GPUs" in ana.hub_start("", {"profile": "trainer"}).expect(403).message
        )

        session = signed_in(hub, ana.name)
        assert 'name="colour"' in session.get(f"{hub.url}/hub/spawn").text
        assert submit_spawn_form(hub, session, lab="", colour="green").status_code == 302
        ana.until_server_ready("")
        pod = hub.kube.get("pods", HUB_NAMESPACE, f"jupyter-{ana.name}")
        variables = environment(pod["spec"]["containers"][0])
        assert (variables["COLOUR"], variables["NVIDIA_VISIBLE_DEVICES"]) == ("green", "void")
