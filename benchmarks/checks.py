"""The time that a check takes, between calls of the hub's own cheapest route."""

import json
import time
from collections import Counter, defaultdict
from http.client import HTTPConnection
from random import Random
from statistics import median

from benchmarks.figures import note, p95

CHECKS = 1000
_CHECKS_FOR_A_CHANGE = 25


def measure(hub, people, seed):
    """Milliseconds, straight to the hub. The amounts are random, so no answer can be kept."""
    random, connection = Random(seed), HTTPConnection("127.0.0.1", hub.hub_port)
    times, verdicts = defaultdict(list), Counter()

    def timed(key, person, method, path, body=None):
        headers, began = {"Authorization": f"token {person.token}"}, time.perf_counter()
        connection.request(method, f"/hub/api/{path}", body and json.dumps(body), headers)
        answer = connection.getresponse()
        text = answer.read()
        times[key].append(1000 * (time.perf_counter() - began))
        assert answer.status == 200, text
        return json.loads(text)

    # The hub writes a token's first use to its database, which would flatter the comparison.
    for person in people:
        timed("warming up", person, "GET", "user")
    for number in range(CHECKS):
        if number % _CHECKS_FOR_A_CHANGE == 0:
            _change_a_pod(hub, random.choice(random.choice(list(people.values()))))
        person, labs = random.choice(list(people.items()))
        timed("user", person, "GET", "user")
        answer = timed("check", person, "POST", f"labs/{random.choice(labs)}/check", _ask(random))
        verdict = answer["reasons"][0]["code"] if answer["reasons"] else "fits"
        verdicts[verdict] += 1
        verdicts["fixes"] += len(answer["fixes"])
        times[verdict].append(times["check"][-1])
    note(f"Checks: {dict(verdicts)}")
    note(
        ", ".join(
            f"{key} {median(ms):.1f} (p95 {p95(ms):.1f}) ms" for key, ms in times.items() if ms[1:]
        )
    )
    return times


def _change_a_pod(hub, lab):
    """Which outdates what the hub has worked out for its node."""
    changes = {"metadata": {"annotations": {"changed": str(time.time())}}}
    hub.kube.patch("pods", f"{hub.name}-lab-{lab}", f"jupyter-{lab}-0", changes)


def _ask(random):
    """In equal parts: no GPU, a part of a card, more than the lab has, and more than any card."""
    gpu = {"gpus": 1, "vram": random.randint(1024, 16_000)}
    return random.choice(
        [
            {"cpu": random.randint(1, 40) / 10},
            gpu,
            {**gpu, "cpu": random.randint(160, 240) / 10},
            {
                "gpus": 1,
                "vram": random.randint(23_000, 24_576),
                "gpu_model": "NVIDIA GeForce RTX 3090",
            },
        ]
    )
