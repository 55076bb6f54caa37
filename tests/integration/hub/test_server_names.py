"""JupyterHub gives li's "wei-train" and li-wei's "train" one OAuth client."""

from tests.rig.people import unique


def test_a_name_that_would_take_anothers_oauth_client_is_refused_with_a_free_one(hub):
    li = hub.user(unique("li"))
    hers = li.create_lab()
    hers.run("wei-train")
    pod = hers.pod()["metadata"]["uid"]
    li_wei = hub.user(f"{li.name}-wei")
    his = li_wei.create_lab()

    refusal = his.launch("train").refused(409, "name_taken").message
    assert refusal.endswith("Name it train-2.")
    assert his.check(name="train").message == refusal
    assert "train" not in li_wei.servers()
    for options in ({"lab": his.name}, {"profile": "plain"}):
        assert li_wei.hub_start("train", options).expect(409).message == refusal
    # His default server has the client that hers would have as "wei".
    hers.launch("wei").refused(409, "name_taken")

    his.run("train-2")
    assert (hers.notebook("wei-train")["state"], hers.pod()["metadata"]["uid"]) == ("running", pod)
    hers.stop("wei-train")
    his.run("train")
    hers.launch("wei-train").refused(409, "name_taken")
