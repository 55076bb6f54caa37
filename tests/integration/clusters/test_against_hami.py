"""Bursts of launches on random clusters, decided by the hub and then by the scheduler and HAMi."""

import random
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from tests.integration.clusters.rig import cards_of, in_pool
from tests.rig.waiting import eventually

CLUSTERS, IN_A_BURST, SEED = 8, 7, 20261226


def random_cluster(dice, pools, *, is_crowded):
    """Its pool, and for each card of a crowded one, the GiB and the name of the stranger on it."""
    nodes = [(dice.randint(1, 2), 24) for _node in range(dice.randint(1, 3))]
    pool, strangers = pools.add(*nodes), {}
    cards = [
        f"GPU-{pool}-{node}-{n}" for node, (count, _) in enumerate(nodes) for n in range(count)
    ]
    if is_crowded:
        for card, gib in zip(cards, dice.sample(range(1, 13), len(cards)), strict=True):
            strangers[card] = gib, pools.seize(card, gib)
    else:
        for _stranger in range(dice.randint(0, len(cards))):
            pools.ask(pool, dice.choice([2, 6, 12]), cores=dice.choice([0, 50, 100]))
    return pool, strangers


def test_every_admitted_launch_gets_its_card_and_no_waiter_loses_its_own(hub, pools, lab):
    dice = random.Random(SEED)
    clusters = dict(random_cluster(dice, pools, is_crowded=n % 2) for n in range(CLUSTERS))
    waiters = {pool: lab.share(hub.user()) for pool, strangers in clusters.items() if strangers}
    for pool, his in waiters.items():
        his.wait("whole", **in_pool(pool, gpus=1, vram="24Gi"))
    requests = [
        (
            lab.share(hub.user()),
            pool,
            {"gib": dice.choice([2, 4, 8, 12, 16, 24]), "cards": dice.choice([1, 1, 1, 2])}
            | {"cores": dice.choice([0, 0, 30])},
        )
        for _launch in range(IN_A_BURST)
        for pool in clusters
    ]

    def launch(request):
        his, pool, asked = request
        options = {"gpus": asked["cards"], "vram": f"{asked['gib']}Gi"}
        return his.launch("work", **in_pool(pool, "cores" if asked["cores"] else "pool", **options))

    with ThreadPoolExecutor(16) as threads:
        admitted = [each.expect(202, 409).status == 202 for each in threads.map(launch, requests)]
    expected = {"running": sum(admitted), "waiting": len(waiters)}
    eventually(lambda: Counter(lab.states().values()) == expected, lab.notebooks)

    pods = lab.pods()
    for pod in pods:
        promised = pod["metadata"]["annotations"]["nvidia.com/use-gpuuuid"].split(",")
        assert sorted(cards_of(pod)) == sorted(promised)
    events = hub.kube.list("events", lab.namespace)
    assert [each["message"] for each in events if each["reason"] == "FailedScheduling"] == []
    refused = [
        (pool, asked)
        for (_his, pool, asked), was_admitted in zip(requests, admitted, strict=True)
        if not (was_admitted or pool in waiters)
    ]
    assert [each for each in refused if cards_of(pools.ask(each[0], **each[1]))] == []
    taken = {card for pod in pods for card in cards_of(pod)}
    for pool, his in waiters.items():
        card, (_gib, stranger) = min(clusters[pool].items(), key=lambda each: each[1])
        assert card not in taken
        pools.release(stranger)
        his.until_notebook("whole", "running")
    print(
        f"Of {len(requests)} launches, {sum(admitted)} were admitted and ran on their cards. HAMi "
        f"also refused all {len(refused)} that were refused with nobody waiting."
    )
    assert min(sum(admitted), len(refused)) >= CLUSTERS
