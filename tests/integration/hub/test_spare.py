"""Spare jobs on cards that HAMi shares, whose scheduler reads the lab's quota too."""

RUNS = """
import signal, sys, time
signal.signal(signal.SIGUSR1, lambda *_: sys.exit(3))
print("begun")
time.sleep(3600)
"""


def test_a_waiting_job_takes_up_the_offer_of_spare_gpus_and_passes_the_quota(ana, lab):
    lab.run("work", gpus=1, vram="12Gi")
    job = lab.submit("scan", RUNS, gpus=1, vram="12Gi").expect(202).body
    assert [each["kind"] for each in job["offers"]] == ["spare"]
    ana.patch(f"{lab.path}/jobs/scan", {"spare": True}).expect(200)
    lab.until_logged("scan", "begun")
    assert (lab.used["vram"], lab.read()["spare"]["vram"]) == (12288, 12288)

    lab.launch("more", gpus=1, vram="1Gi").refused(409, "lab_full")
    lab.stop("work")
    lab.run("work", gpus=1, vram="12Gi")
    assert lab.job("scan")["state"] == "running"
    ana.delete(f"{lab.path}/jobs/scan").expect(202)
