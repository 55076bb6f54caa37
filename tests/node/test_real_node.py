import subprocess
from contextlib import suppress

import pytest
import requests

from tests.integration.queue.test_jobs import CHECKPOINTS
from tests.rig import tutorial
from tests.rig.browser import chromium, sign_in
from tests.rig.jupyter import run_code
from tests.rig.waiting import eventually

SMALL = {"cpu": 0.9, "memory": "1Gi"}


def test_the_tutorial(hub):
    with chromium() as browser:
        page = sign_in(browser.new_page(), hub, "ana")
        tutorial.walk(page, hub, tutorial.create_lab(page))


def test_uid_1000_writes_its_volumes_but_not_a_read_only_one_and_shared_memory_has_its_size(
    lab, ben
):
    lab.create_volume("data").expect(201)
    lab.run("work", volumes=[{"name": "data"}], **SMALL)
    write = (
        "import os; [open(name, 'w').write('hola') for name in ('mine', 'data/ours')]; "
        "print(os.getuid())"
    )
    assert run_code(lab, "work", write) == "1000"
    assert run_code(
        lab, "work", "import shutil; print(shutil.disk_usage('/dev/shm').total)"
    ) == str(2**30)

    his = lab.share(ben)
    his.run("read", volumes=[{"name": "data", "read_only": True}], **SMALL)
    assert run_code(his, "read", "print(open('data/ours').read())") == "hola"
    assert run_code(his, "read", "open('data/more', 'w')") == "OSError"

    # A start does not walk the volume to change its ownership again.
    ours = lab.folder_of("data") / "ours"
    ours.chmod(0o600)
    lab.stop("work")
    lab.run("work")
    assert (run_code(lab, "work", "print(open('mine').read())"), ours.stat().st_mode & 0o777) == (
        "hola",
        0o600,
    )


def test_a_real_out_of_memory_kill_is_explained(hub, lab):
    lab.run("work", cpu=1, memory="400Mi")
    # The server itself must grow: under cgroup v1, a kernel that does is killed alone.
    run_code(lab, "work", "open('huge', 'w').truncate(2**30)")
    url = f"{hub.url}{lab.notebook('work')['url']}api/contents/huge"
    assert not requests.get(url, headers={"Authorization": f"token {lab.client.token}"}).ok
    problem = eventually(lambda: lab.notebook("work")["problem"])
    assert (problem["code"], "its limit was 400 MiB" in problem["message"]) == (
        "out_of_memory",
        True,
    )
    lab.take("work", lab.stop("work")["problem"]["fixes"][0])
    assert lab.used["memory"] == 800


def test_a_workspace_that_is_really_full_still_starts(lab):
    lab.run("work", **SMALL)
    lab.stop("work")
    folder = lab.folder_of(lab.workspace()["name"])
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=1m,mode=755", "tmpfs", folder], check=True)
    with suppress(OSError):
        (folder / "everything").write_bytes(bytes(2**21))
    lab.run("work")
    assert run_code(lab, "work", "import os; os.remove('everything'); print('freed')") == "freed"


@pytest.mark.parametrize(
    ("profile", "code", "details"),
    [
        ("bad-image", "bad_image", "ErrImageNeverPull"),
        ("crash", "crashed", "No module named 'absent'"),
        ("no-command", "bad_configuration", "executable file not found"),
        ("secret-file", "missing_secret", "MountVolume.SetUp failed"),
        ("secret-variable", "missing_secret", "CreateContainerConfigError"),
    ],
)
def test_a_real_kubelets_failures_are_understood(lab, profile, code, details):
    lab.launch("work", profile=profile, **SMALL).expect(202)
    problem = lab.until_notebook("work", "stopped")["problem"]
    assert (problem["code"], details in problem["details"]) == (code, True), problem


def test_a_job_runs_in_a_real_container_and_leaves_its_result_and_its_log(lab):
    lab.create_volume("data").expect(201)
    script = "import os; open('data/result', 'w').write('done'); print('uid', os.getuid())"
    lab.submit("train", script, volumes=[{"name": "data"}], gpus=1, **SMALL).expect(202)
    assert lab.until_job("train", "succeeded")["exit_code"] == 0
    assert lab.log("train") == "uid 1000\n"
    assert (lab.folder_of("data") / "result").read_text() == "done"


def test_a_job_gets_its_checkpoint_signal_before_its_time_limit(lab):
    lab.submit("train", CHECKPOINTS, minutes=0.2, grace_seconds=5, **SMALL).expect(202)
    assert lab.until_job("train", "failed")["exit_code"] == 3
    assert lab.log("train") == "run 0\ncheckpoint\n"


def test_an_evicted_job_gets_its_checkpoint_signal_and_runs_again(hub, lab):
    lab.submit("train", CHECKPOINTS, requeue=True, **SMALL).expect(202)
    lab.until_logged("train", "run 0")
    hub.kube.evict(lab.pod())
    assert lab.until_job("train", "succeeded")["requeues"] == 1
    assert lab.log("train") == "run 0\ncheckpoint\nrun 1\n"
