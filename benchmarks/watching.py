"""When the API server tells of each change, by the benchmark's own clock."""

import json
import time
from collections import deque
from contextlib import contextmanager, suppress
from threading import Thread

import requests


@contextmanager
def watching(kube, path):
    """A queue that grows by (time, type, object) with each change to a collection from now on."""
    events, url = deque(), f"{kube.server}/{path}"
    more = {"headers": {"Authorization": f"Bearer {kube.token}"}, "verify": kube.certificate}
    version = requests.get(url, {"limit": 1}, **more).json()["metadata"]["resourceVersion"]
    stream = requests.get(url, {"watch": 1, "resourceVersion": version}, stream=True, **more)

    def read():
        # Shutting the socket leaves a broken last line.
        with suppress(requests.RequestException, ValueError):
            for line in stream.iter_lines(chunk_size=None):
                now, event = time.perf_counter(), json.loads(line)
                events.append((now, event["type"], event["object"]))

    reader = Thread(target=read)
    reader.start()
    try:
        yield events
    finally:
        stream.raw.shutdown()
        reader.join()
        stream.close()
