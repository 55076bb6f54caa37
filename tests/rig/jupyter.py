"""Running code in a notebook's kernel, with no browser."""

import json
from contextlib import closing
from uuid import uuid4

import requests
import websocket

from tests.rig.waiting import DEADLINE_SECONDS


def run_code(lab, notebook, code, *, wait=True):
    """What it prints, or the name of its error. Without `wait`, returns once it has begun."""
    url = lab.client.sandbox.url + lab.notebook(notebook)["url"] + "api/kernels"
    headers = {"Authorization": f"token {lab.client.token}"}
    kernel = requests.post(url, json={}, headers=headers).json()["id"]
    header = {
        "msg_id": uuid4().hex,
        "msg_type": "execute_request",
        "session": "test",
        "username": "",
        "version": "5.3",
    }
    request = {
        "header": header,
        "parent_header": {},
        "metadata": {},
        "channel": "shell",
        "content": {"code": code, "silent": False},
    }
    address, printed = f"{url}/{kernel}/channels".replace("http", "ws", 1), ""
    with closing(
        websocket.create_connection(address, header=headers, timeout=DEADLINE_SECONDS)
    ) as socket:
        socket.send(json.dumps(request))
        while True:
            message = json.loads(socket.recv())
            if message["parent_header"].get("msg_id") != header["msg_id"]:
                continue
            if message["channel"] == "iopub":
                printed += message["content"].get("text") or message["content"].get("ename", "")
            if message["content"].get("execution_state") == ("idle" if wait else "busy"):
                return printed.strip()
