"""Secrets and variables, from the routes to the processes that get them."""

import json
from base64 import b64encode

from tests.rig.browsing import signed_in
from tests.rig.kube import environment
from tests.rig.people import Client, unique
from tests.rig.waiting import eventually

TELLS = """
import os, sys
for name in ("HF_TOKEN", "WANDB_KEY", "UNNAMED", "NOTE"):
    print(name, os.environ.get(name, "")[::-1])
print("plainly", os.environ["HF_TOKEN"], os.environ["LAB_TOKEN"], file=sys.stderr)
sys.exit(3)
"""


def names(lab):
    listed = lab.client.get(f"{lab.path}/secrets").expect(200).body["items"]
    return [(each["name"], each["shared"]) for each in listed]


def test_a_secret_reaches_only_the_work_that_names_it_and_is_shown_nowhere(hub, kube, ben, lab):
    his, value = lab.share(ben, "launcher"), unique("hf_hers")
    lab.put("secrets/HF_TOKEN", value=value).expect(200)
    lab.put("secrets/UNNAMED", value="unnamed").expect(200)
    for name in ("HF_TOKEN", "WANDB_KEY"):
        lab.put(f"secrets/{name}", value="de-tødos", shared=True).expect(200)
    assert names(his) == names(lab.as_(hub.admin)) == [("HF_TOKEN", True), ("WANDB_KEY", True)]
    refusal = his.submit("other", TELLS, secrets=["UNNAMED"]).refused(400, "invalid_option")
    assert "You have no secret named UNNAMED" in refusal.message

    note = "$(HOME) $$ {username} 'é'"
    for each, name in ((lab, "hers"), (his, "his")):
        each.submit(name, TELLS, secrets=["HF_TOKEN", "WANDB_KEY"], env={"NOTE": note}).expect(202)
    assert lab.until_job("hers", "failed")["exit_code"] == 3
    assert lab.log("hers").splitlines() == [
        f"HF_TOKEN {value[::-1]}",
        "WANDB_KEY sodøt-ed",
        "UNNAMED ",
        f"NOTE {note[::-1]}",
        "plainly *** ***",
    ]
    his.until_logged("his", "HF_TOKEN sodøt-ed")
    assert his.job("hers")["options"]["env"] == {"NOTE": "…"}

    objects = [kube.list(kind, lab.namespace) for kind in ("pods", "jobs")]
    objects.append(kube.get("namespaces", None, lab.namespace))
    audit = hub.admin.get(f"lab-admin/audit?lab={lab.name}").expect(200).text
    page = signed_in(hub, lab.client.name).get(f"{hub.url}/hub/{lab.path}?tab=secrets").text
    assert "UNNAMED" in page
    assert "set the shared secret WANDB_KEY" in audit
    assert "secret UNNAMED" not in audit
    everywhere = "".join([json.dumps([objects, lab.job("hers")]), audit, page, hub.hub_log])
    assert value not in everywhere
    assert b64encode(value.encode()).decode() not in everywhere
    assert "labrun-" not in hub.hub_log


def test_they_go_when_their_person_leaves(kube, ben, lab):
    his = lab.share(ben)
    his.put("secrets/OWN", value="x").expect(200)
    his.put("secrets/OURS", value="x", shared=True).expect(200)
    assert len(kube.list("secrets", lab.namespace)) == 2
    lab.unshare(ben).expect(204)
    eventually(lambda: len(kube.list("secrets", lab.namespace)) == 1)
    assert names(lab.share(ben)) == [("OURS", True)]


def test_deleting_one_tells_of_the_work_that_needs_it_which_then_fails_in_words(kube, lab):
    lab.put("secrets/KEY", value="x", shared=True).expect(200)
    lab.submit("first", "import time; time.sleep(600)", cpu=4).expect(202)
    lab.submit("later", "pass", secrets=["KEY"]).expect(202)
    path = f"{lab.path}/secrets/KEY"
    lab.client.delete(path).refused(404, "not_found")
    assert "later" in lab.client.delete(f"{path}?shared=true&seen=").expect(409).message
    lab.client.delete(path, {"shared": True}).expect(204)
    assert kube.list("secrets", lab.namespace) == []
    lab.client.delete(f"{lab.path}/jobs/first").expect(202)
    assert "no secret named KEY" in lab.until_job("later", "failed")["problem"]["message"]


def test_a_bad_value_is_refused_without_being_repeated(lab):
    for value in ("", 12345, ["s3cret"], "s3cret\0", "s3cret" * 10_000):
        answer = lab.put("secrets/KEY", value=value).refused(400, "invalid_option")
        assert "s3cret" not in answer.text
    lab.put("secrets/NVIDIA_VISIBLE_DEVICES", value="all").refused(400, "invalid_option")
    assert names(lab) == []


def test_variables_are_not_the_containers_and_no_default_or_link_sets_them(hub, ana, ben, lab):
    lab.run("work", env={"BASH_ENV": "/home/jovyan/mine.sh"})
    assert "BASH_ENV" not in environment(lab.pod()["spec"]["containers"][0])
    assert lab.share(ben, "viewer").notebooks()[0]["options"]["env"] == {"BASH_ENV": "…"}
    lab.put("defaults", env={"A": "1"}).refused(400, "invalid_option")
    query = {"lab": lab.name, "labs-env": "A=1", "env": "A=1"}
    signed_in(hub, ana.name).get(f"{hub.url}/hub/spawn/{ana.name}/linked", params=query)
    assert lab.until_notebook("linked", "running")["options"] == {"lab": lab.name}


def test_whoever_cannot_open_a_notebook_cannot_steer_it_or_read_its_secrets(hub, ana, lab):
    lab.put("secrets/KEY", value="x").expect(200)
    lab.run("work", env={"A": "1"})
    lab.stop("work")
    helper, changed = hub.user(groups=["helpdesk"]), {"lab": lab.name, "env": {"A": "2"}}
    narrow = Client(
        hub, ana.name, hub.admin.token_for(ana.name, scopes=[f"servers!user={ana.name}"])
    )
    for answer in (
        helper.post(f"{lab.path}/notebooks?user={ana.name}", {"name": "work", **changed}),
        helper.post(f"users/{ana.name}/servers/work", changed),
        helper.post(f"users/{ana.name}/servers/work", {"lab": lab.name, "secrets": ["KEY"]}),
        narrow.patch(lab.notebook_path("work"), changed),
        lab.as_(narrow).submit("reads", "pass", secrets=["KEY"]),
        lab.as_(narrow).put("secrets/KEY", value="y"),
    ):
        assert "access:servers" in answer.expect(403).message
    helper.post(f"{lab.path}/notebooks?user={ana.name}", {"name": "work"}).expect(202)
    assert lab.until_notebook("work", "running")["options"]["env"] == {"A": "1"}

    helper.post(f"users/{ana.name}/servers/outside", {"env": changed["env"]}).expect(201, 202)
    ana.until_server_ready("outside")
    ana.hub_stop("outside")
    helper.post(f"users/{ana.name}/servers/outside", changed).expect(403)
