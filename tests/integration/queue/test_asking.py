"""Asking for what is held when the cluster is full and the lab is not."""

A100 = {"gpus": 1, "gpu_model": "A100"}


def test_a_member_who_holds_the_only_card_is_asked_and_releases_it(ana, ben, lab):
    lab.share(ben).run("train", **A100)
    refusal = lab.launch("work", **A100).refused(409, "cluster_full")
    assert [offer["kind"] for offer in refusal.body["offers"]] == ["wait", "ask"]
    assert ana.post(f"{lab.path}/ask", A100).expect(202).body["told"] == [ben.name]
    asked = ben.until_notice(f"{ana.name} is waiting for what train holds")
    ben.post(f"lab-notices/{asked['id']}", {"answer": "release"}).expect(204)
    ana.until_notice(f"{ben.name} has released what you asked for.")


def test_a_holder_in_another_lab_is_asked_and_stays_unknown_to_the_asker(hub, ana, ben, lab, his):
    carla = hub.user()
    his.share(carla).run("train", **A100)
    answer = ana.post(f"{lab.path}/ask", A100).expect(202)
    assert answer.body["told"] == [ben.name]
    asked = carla.until_notice(f"{ana.name} is waiting for what train holds")
    carla.post(f"lab-notices/{asked['id']}", {"answer": "release"}).expect(204)
    reply = ana.until_notice("has released what you asked for.")
    assert carla.name not in answer.text + str(reply)
    assert his.name not in str(reply)
    his.as_(carla).until_notebook("train", "stopped")
