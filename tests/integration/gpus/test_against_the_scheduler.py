"""Random clusters and requests, decided by the hub and then by the real kube-scheduler.

The clusters exist side by side, each under a label of its own that its request selects.
"""

import random
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.rig.kube import bare_pod
from tests.rig.sandbox import Sandbox
from tests.rig.waiting import eventually

CASES, SEED = 300, 20240229
GPU = "nvidia.com/gpu"
TAINTS = [
    {"key": "team", "value": "a", "effect": "NoSchedule"},
    {"key": "team", "value": "b", "effect": "NoExecute"},
    {"key": "spot", "effect": "PreferNoSchedule"},
    {"key": GPU, "effect": "NoSchedule"},
]
TOLERATIONS = {
    "none": [],
    "a": [{"key": "team", "operator": "Equal", "value": "a", "effect": "NoSchedule"}],
    "teams": [{"key": "team", "operator": "Exists"}],
}
SELECTORS = {"any": {}, "east": {"zone": "east"}}
CONFIG = f"""
def choices(trait, values):
    entries = {{key: {{"kubespawner_override": {{trait: values[key]}}}} for key in values}}
    return {{"choices": entries}}

selector = {{"node_selector": {{"case": "{{value}}"}}}}
own_cluster = {{"enabled": True, "kubespawner_override": selector}}
options = {{
    "case": {{"unlisted_choice": own_cluster}},
    "tolerates": choices("tolerations", {TOLERATIONS}),
    "selects": choices("node_selector", {SELECTORS}),
}}
c.KubeSpawner.profile_list = [{{"slug": "any", "display_name": "Any", "profile_options": options}}]
"""


def amounts(cpu, memory, gpus):
    return {
        "cpu": f"{round(cpu * 1000)}m",
        "memory": f"{memory}Gi",
        **({GPU: str(gpus)} if gpus else {}),
    }


def random_node(dice, case, name):
    """A node, and the pods that are on it."""
    cpu, memory, gpus = (
        dice.choice([4, 8, 16]),
        dice.choice([16, 32, 64]),
        dice.choice([0, 1, 2, 4, 4]),
    )
    healthy = gpus - (gpus > 0 and dice.random() < 0.15)
    is_ready = dice.random() > 0.08
    taints = [taint for taint in TAINTS if dice.random() < 0.12]
    taints += [] if is_ready else [{"key": "node.kubernetes.io/not-ready", "effect": "NoSchedule"}]
    labels = {
        "case": case,
        "zone": dice.choice(["east", "west"]),
        f"{GPU}.memory": dice.choice(["15360", "24576", "81920"]),
    }
    slots = {"pods": dice.choice(["2", "110", "110", "110"])}
    node = {
        "metadata": {"name": name, "labels": labels},
        "spec": {"taints": taints, "unschedulable": dice.random() < 0.08},
        "status": {
            "capacity": amounts(cpu, memory, gpus) | slots,
            "allocatable": amounts(cpu, memory, 0) | {GPU: str(healthy)} | slots,
            "conditions": [{"type": "Ready", "status": str(is_ready)}],
        },
    }
    pods = []
    for number in range(dice.randint(0, 2)):
        taken = dice.randint(0, gpus)
        gpus -= taken
        pod = bare_pod(
            f"{name}-{number}",
            amounts(dice.randint(1, cpu) / 2, dice.randint(1, memory // 2), taken),
            nodeName=name,
        )
        if dice.random() < 0.2:
            pod["spec"]["priorityClassName"] = "placeholder"
        pods.append(pod)
    return node, pods


def random_request(dice, case):
    return {
        "cpu": dice.randint(1, 12) / 2,
        "memory": dice.randint(1, 24) * 1024,
        "gpus": dice.choice([0, 1, 1, 2, 3]),
        "case--unlisted-choice": case,
        "tolerates": dice.choice(list(TOLERATIONS)),
        "selects": dice.choice(["any", "any", "east"]),
    }


def as_plain_pod(case, request):
    tolerations = TOLERATIONS[request["tolerates"]] + [{"key": GPU, "operator": "Exists"}] * bool(
        request["gpus"]
    )
    limits = amounts(request["cpu"], request["memory"] // 1024, request["gpus"])
    return bare_pod(
        case,
        limits,
        tolerations=tolerations,
        nodeSelector={"case": case, **SELECTORS[request["selects"]]},
    )


def verdicts(kube):
    """Whether each pod was placed, of those that the scheduler has looked at."""
    return {
        pod["metadata"]["name"]: "nodeName" in pod["spec"] or "nominatedNodeName" in pod["status"]
        for pod in kube.list("pods", "kube-public")
        if pod["status"].get("conditions")
    }


@pytest.mark.long
def test_nothing_is_refused_that_the_scheduler_would_place(tmp_path):
    dice, cases = random.Random(SEED), [f"case-{number}" for number in range(CASES)]
    clusters = [
        random_node(dice, case, f"{case}-{n}") for case in cases for n in range(dice.randint(1, 3))
    ]
    requests = {case: random_request(dice, case) for case in cases}
    with (
        Sandbox(tmp_path, config=CONFIG, cluster="nodes: []") as sandbox,
        ThreadPoolExecutor(4) as pool,
    ):
        kube = sandbox.kube
        kube.create("priorityclasses", None, {"metadata": {"name": "placeholder"}, "value": -10})
        list(pool.map(lambda each: kube.create("nodes", None, each[0]), clusters))
        pods = [pod for _node, pods in clusters for pod in pods]
        list(pool.map(lambda pod: kube.create("pods", "default", pod), pods))
        lab = sandbox.user().create_lab(
            resources={"cpu": 99, "memory": "1Ti", "vram": "240Gi", "disk": "1Ti"}
        )

        def counts():
            pages = (
                sandbox.admin.get(f"lab-admin/capacity?offset={at}&limit=200")
                for at in range(0, len(clusters), 200)
            )
            nodes = [node for page in pages for node in page.body["nodes"]]
            return len(nodes), sum(len(node["holders"]) for node in nodes)

        eventually(lambda: counts() == (len(clusters), len(pods)), counts)
        admitted = {case: lab.check(**requests[case]).expect(200).body["fits"] for case in cases}
        list(
            pool.map(
                lambda case: kube.create("pods", "kube-public", as_plain_pod(case, requests[case])),
                cases,
            )
        )
        placed = eventually(lambda: len(found := verdicts(kube)) == CASES and found)

    tally = Counter((admitted[case], placed[case]) for case in cases)
    print(
        f"Both admit {tally[True, True]}, both refuse {tally[False, False]}; only the hub "
        f"admits {tally[True, False]}, only the scheduler {tally[False, True]}."
    )
    assert [requests[case] for case in cases if placed[case] and not admitted[case]] == []
    assert tally[True, False] <= CASES // 50
    assert min(tally[True, True], tally[False, False]) >= CASES // 4
