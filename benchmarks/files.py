"""A large file and a large folder through the hub, and what they add to its memory."""

import time
from contextlib import contextmanager
from threading import Event, Thread

import psutil
import requests

from benchmarks.figures import Figure, spread
from benchmarks.hubs import LabsHub
from benchmarks.launches import BUDGET

MIB = 2**20
FILE_MIB = 5 * 1024
ENTRIES = 100_000


def measure(sandbox, folder, runs):
    with LabsHub(sandbox, folder) as hub:
        hub.start()
        lab = hub.admin.create_lab(resources=BUDGET)
        lab.create_volume("data", "20Gi").expect(201)
        lab.upload("data", "many/0", b"").expect(201)
        claim = sandbox.kube.get("persistentvolumeclaims", lab.namespace, "data")
        root = sandbox.directory / "volumes" / claim["spec"]["volumeName"]
        for number in range(ENTRIES):
            (root / "many" / str(number)).touch()
        url = f"{hub.url}/hub/api/{lab.path}/volumes/data/files"
        session = requests.Session()
        session.headers["Authorization"] = f"token {hub.admin.token}"

        def upload():
            blocks = (bytes(MIB) for _block in range(FILE_MIB))
            assert session.put(f"{url}/large?overwrite=true", blocks).json()["received"]

        def read(path):
            with session.get(f"{url}/{path}", stream=True) as answer:
                answer.raise_for_status()
                assert sum(map(len, answer.iter_content(MIB)))

        cases = {
            f"Uploading {FILE_MIB // 1024} GiB": upload,
            "Downloading it": lambda: read("large"),
            f"Listing 1,000 of {ENTRIES:,} entries": lambda: read("many?offset=50000"),
            "Downloading that folder": lambda: read("many?archive=true"),
        }
        return [_figure(title, hub, case, runs) for title, case in cases.items()]


def _figure(title, hub, case, runs):
    seconds, added = [], []
    for _run in range(runs):
        began = time.monotonic()
        with _sampling_memory(psutil.Process(hub.process.pid)) as sizes:
            case()
        seconds.append(time.monotonic() - began)
        added.append((max(sizes) - sizes[0]) / 1e6)
    return Figure(title, f"{spread(seconds, 's')}, adding {spread(added, 'MB')}")


@contextmanager
def _sampling_memory(process):
    sizes, is_over = [process.memory_info().rss], Event()

    def sample():
        while not is_over.wait(0.02):
            sizes.append(process.memory_info().rss)

    sampler = Thread(target=sample)
    sampler.start()
    try:
        yield sizes
    finally:
        is_over.set()
        sampler.join()
