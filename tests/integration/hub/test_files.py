"""A volume's files through the hub, with no notebook."""

import io
import socket
import tarfile
from hashlib import sha256
from urllib.parse import urlsplit

import psutil
import requests

from tests.rig.people import Client
from tests.rig.waiting import eventually

MIB = 2**20


def raw(lab, method, path, **more):
    url = f"{lab.client.sandbox.url}/hub/api/{lab.path}/volumes/{path}"
    headers = {"Authorization": f"token {lab.client.token}"}
    return requests.request(method, url, headers=headers, timeout=120, **more)


def test_files_go_in_and_out_of_a_volume_that_is_in_use_in_a_full_lab(lab):
    lab.create_volume("data", "40Gi", storage_class="standard").expect(201)
    assert lab.files("data").expect(200).body["items"] == lab.pods() == []
    lab.run("work", cpu=4, memory="16Gi", volumes=[{"name": "data"}])
    page = b"<script>alert(1)</script>"
    stored = lab.upload("data", "web/caf%C3%A9%22%0D%0A.html", page).expect(201).body["file"]
    assert (lab.folder_of("data") / 'web/café"\r\n.html').read_bytes() == page
    assert len({pod["spec"]["nodeName"] for pod in lab.pods()}) == 1

    listing = lab.files("data", "web").expect(200).body
    assert (listing["items"], listing["used_bytes"] > 0) == ([stored], True)
    answer = raw(lab, "GET", f"data/files/{stored['href']}")
    assert (answer.content, answer.headers["Content-Type"]) == (page, "application/octet-stream")
    assert answer.headers["Content-Disposition"] == (
        "attachment; filename=\"caf____.html\"; filename*=UTF-8''caf%C3%A9%22%0D%0A.html"
    )
    assert answer.headers["X-Content-Type-Options"] == "nosniff"
    packed = raw(lab, "GET", "data/files/web?archive=true").content
    with tarfile.open(fileobj=io.BytesIO(packed)) as archive:
        assert archive.getnames() == ['web/café"\r\n.html']

    refused = lab.upload("data", stored["href"], bytes(3 * MIB)).refused(409, "name_taken")
    assert refused.fix("overwrite")["options"] == {"overwrite": True}
    lab.upload("data", f"{stored['href']}?overwrite=true", b"new").expect(201)
    lab.files("data", "a%2F..%2F..%2Fetc").refused(400, "invalid_option")
    lab.files("data", "missing").refused(404, "not_found")
    (lab.folder_of("data") / "caf\udce9").write_text("latin")
    odd = next(each for each in lab.files("data").body["items"] if each["kind"] == "file")
    assert (odd["name"], lab.files("data", odd["href"]).text) == ("caf�", "latin")


def test_roles_locks_and_privacy_hold(hub, ana, ben, lab):
    his = lab.share(ben, "launcher")
    for name in ("open", "locked", "course"):
        lab.create_volume(name).expect(201)
    lab.change_volume("locked", read_only=True).expect(200)
    lab.put("defaults", volumes=[{"name": "course", "read_only": True}]).expect(200)
    his.upload("open", "f", b"x").expect(201)
    for who, volume in ((his, "locked"), (lab, "locked"), (his, "course")):
        who.upload(volume, "f", b"x").refused(403, "not_allowed")

    his.run("work")
    his.stop("work")
    name = lab.workspace(ben)["name"]
    his.upload(name, "diary", b"private").expect(201)
    narrow = Client(hub, ben.name, ben.token_for(ben.name, scopes=["servers!user"]))
    for other in (ana, hub.admin, narrow):
        lab.as_(other).files(name, "diary").refused(403, "not_allowed")
        lab.as_(other).upload(name, "f", b"x").refused(403, "not_allowed")
    lab.unshare(ben).expect(204)
    assert his.files(name, "diary").text == "private"
    his.upload(name, "f", b"x").refused(403, "not_allowed")
    his.files("open").refused(404, "not_found")


def test_a_look_at_the_files_is_in_the_way_of_no_launch_and_no_deletion(lab):
    disk = [{"name": "disk"}]
    lab.create_volume("disk", storage_class="standard").expect(201)
    lab.upload("disk", "f", b"x").expect(201)
    helper = lab.pod()
    assert lab.volumes()[0]["mounted_by"] == []
    is_there = helper["spec"]["nodeName"].startswith("rtx")
    model = "NVIDIA A100-SXM4-80GB" if is_there else "NVIDIA GeForce RTX 3090"
    lab.run("work", gpus=1, vram="1Gi", gpu_model=model, volumes=disk)
    assert lab.pod()["spec"]["nodeName"] != helper["spec"]["nodeName"]
    assert lab.files("disk", "f").text == "x"
    lab.stop("work")
    lab.delete_volume("disk").expect(204)
    assert lab.pods() == []


def test_a_broken_upload_leaves_nothing_and_holds_the_volume_only_while_it_lasts(hub, ana, lab):
    lab.create_volume("data").expect(201)
    lab.upload("data", "model", b"old").expect(201)
    folder, address = lab.folder_of("data"), urlsplit(hub.url)
    head = (
        f"PUT /hub/api/{lab.path}/volumes/data/files/model?overwrite=true HTTP/1.1\r\n"
        f"Host: {address.netloc}\r\nAuthorization: token {ana.token}\r\n"
        f"Content-Length: {10 * MIB}\r\n\r\n"
    )
    with socket.create_connection((address.hostname, address.port)) as connection:
        connection.sendall(head.encode() + bytes(MIB))
        eventually(lambda: len(list(folder.iterdir())) == 2)
        lab.delete_volume("data").refused(409, "volume_busy")
    eventually(lambda: [each.read_bytes() for each in folder.glob("model")] == [b"old"])
    eventually(lambda: len(list(folder.iterdir())) == 1)
    eventually(lambda: lab.delete_volume("data").status == 204)


def test_a_large_file_passes_through_without_staying_in_the_hubs_memory(hub, lab):
    lab.create_volume("data").expect(201)
    lab.upload("data", "first", b"").expect(201)
    process, block, count = psutil.Process(hub.hub_pid), bytes(range(256)) * 4096, 200
    sizes, sent, received = [process.memory_info().rss], sha256(), sha256()

    def body():
        for _each in range(count):
            sizes.append(process.memory_info().rss)
            sent.update(block)
            yield block

    assert raw(lab, "PUT", "data/files/large", data=body()).json()["received"] == count * MIB
    for chunk in raw(lab, "GET", "data/files/large", stream=True).iter_content(MIB):
        sizes.append(process.memory_info().rss)
        received.update(chunk)
    assert received.digest() == sent.digest()
    assert max(sizes) - sizes[0] < count * MIB / 4
    (lab.folder_of("data") / "large").unlink()
