"""The helper pod's script, as a process on loopback, through the hub's own calls."""

import asyncio
import io
import os
import random
import socket
import subprocess
import sys
import tarfile
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import unquote

import aiohttp
import pytest

from labspawner.cluster.scripts import file_server
from labspawner.cluster.transfer.file_calls import FileCalls
from labspawner.core.base.refusals import Code, Kind, Refusal
from labspawner.core.base.resources import MIB
from labspawner.core.model.files import Listing, href, read_path
from labspawner.core.model.holdings import Volume
from tests.rig.waiting import eventually


class Served:
    def __init__(self, folder):
        self.root, self.outside = folder / "volume", folder / "outside"
        self.root.mkdir()
        self.outside.mkdir()
        (self.outside / "secret").write_text("secret")
        # The port is fixed, and each test has an address of its own, as a pod has.
        address = "127.251." + ".".join(str(random.SystemRandom().randint(1, 254)) for _ in "xy")
        env = {"POD_IP": address, "HELPER_TOKEN": "token", "MOUNTED_AT": "/home/jovyan"}
        command = [sys.executable, "-I", "-c", Path(file_server.__file__).read_text()]
        self.process = subprocess.Popen(command, cwd=self.root, env=env)
        helper = SimpleNamespace(headers={"Authorization": "token"})
        self.server = SimpleNamespace(url=f"http://{address}:{file_server.PORT}/", helper=helper)
        eventually(lambda: _listens(address))

    def calls(self, path):
        return FileCalls(self.server, Volume("data", "lab", Kind.DATA, MIB), read_path(path))

    async def read(self, path="", **query):
        async with self.calls(path).read(**{"offset": 0, "limit": 100, **query}) as found:
            if isinstance(found, Listing):
                return found
            return b"".join([chunk async for chunk in found.chunks])

    async def names(self, path="", **query):
        return [each.name for each in (await self.read(path, **query)).entries]

    async def write(self, path, *chunks, offset=0, **query):
        async def body():
            for chunk in chunks:
                if callable(chunk):
                    await asyncio.to_thread(chunk)
                else:
                    yield chunk

        return await self.calls(path).write(body(), upload="id", offset=offset, **query)

    def on_disk(self):
        return sorted(str(each.relative_to(self.root)) for each in self.root.rglob("*"))


def _listens(address):
    with socket.socket() as probe:
        return probe.connect_ex((address, file_server.PORT)) == 0


@pytest.fixture
def served(tmp_path):
    served = Served(tmp_path)
    yield served
    served.process.kill()
    served.process.wait()


async def refusal_of(call):
    with pytest.raises(Refusal) as refused:
        await call
    return refused.value.code


async def test_a_folder_is_listed_in_pages_with_folders_first(served):
    for name, size in (("b.txt", 3), ("A.txt", 5), (os.fsdecode(b"caf\xe9 &?#.txt"), 1)):
        (served.root / name).write_bytes(b"x" * size)
    (served.root / "z").mkdir()
    (served.root / "lost+found").mkdir()
    assert await served.names() == ["z", "A.txt", "b.txt", "caf\udce9 &?#.txt"]
    assert await served.names(sort="-size", offset=1, limit=2) == ["A.txt", "b.txt"]
    assert await served.names(search="a.T") == ["A.txt"]
    assert await served.read("caf\udce9 &?#.txt") == b"x"
    listing = await served.read(limit=0)
    assert (listing.total, listing.used + listing.free) == (4, MIB)
    assert listing.used > 0


async def test_only_the_hub_is_served(served):
    served.server.helper.headers["Authorization"] = "wrong"
    with pytest.raises(aiohttp.ClientResponseError, match="403"):
        await served.read()


async def test_links_are_followed_inside_the_volume_and_never_out_of_it(served):
    (served.root / "blobs").mkdir()
    (served.root / "blobs" / "model").write_text("weights")
    links = {
        "relative": "blobs/../blobs/model",
        "absolute": "/home/jovyan/blobs/model",
        "out": str(served.outside),
        "up": "../outside",
        "beside": "/home/jovyan-other",
        "round": "/home/jovyan/../jovyan/blobs",
        "loop": "loop",
    }
    for name, target in links.items():
        (served.root / name).symlink_to(target)
    os.mkfifo(served.root / "pipe")
    assert await served.read("relative") == await served.read("absolute") == b"weights"
    for name in ("out", "up", "beside", "round"):
        assert await refusal_of(served.read(f"{name}/secret")) is Code.NOT_ALLOWED
        assert await refusal_of(served.read(name, archive="x")) is Code.NOT_ALLOWED
        assert await refusal_of(served.write(f"{name}/new", b"x")) is Code.NOT_ALLOWED
    assert await refusal_of(served.read("loop")) is Code.NOT_FOUND
    assert await refusal_of(served.read("pipe")) is Code.NOT_ALLOWED

    with tarfile.open(fileobj=io.BytesIO(await served.read(archive="data"))) as archive:
        assert [each.name for each in archive if each.isfile()] == ["data/blobs/model"]
        assert {each.name[5:]: each.linkname for each in archive if each.issym()} == links
    (served.root / "file").symlink_to(served.outside / "secret")
    await served.write("file", b"mine", overwrite=1)
    assert [each.read_text() for each in served.outside.iterdir()] == ["secret"]


async def test_an_archive_keeps_hard_links_and_a_folder_named_like_the_disks_own(served):
    (served.root / "old" / "lost+found").mkdir(parents=True)
    (served.root / "a").write_text("once")
    (served.root / "old" / "lost+found" / "b").hardlink_to(served.root / "a")
    with tarfile.open(fileobj=io.BytesIO(await served.read(archive="data"))) as archive:
        assert archive.getmember("data/old/lost+found/b").linkname == "data/a"
    assert await refusal_of(served.write(".labspawner-upload-x", b"x")) is Code.INVALID_OPTION


@pytest.mark.parametrize("path", ["..", "a/../../b", "a\0b", "a/" * 3000])
def test_a_path_that_could_lead_elsewhere_is_refused(path):
    with pytest.raises(Refusal, match=Code.INVALID_OPTION):
        read_path(path)


@pytest.mark.parametrize("name", ["café %2F?#", "caf\udce9", "\uefe9"])
def test_any_name_has_an_address_in_utf_8_that_leads_back_to_it(name):
    (back,) = read_path(unquote(href((name,)), errors="strict"))
    assert os.fsencode(back) == os.fsencode(name)


async def test_an_upload_makes_its_folders_and_overwrites_only_when_asked(served):
    _count, entry = await served.write("a/b/run.sh", b"one", b"two")
    assert (entry.name, entry.size) == ("run.sh", 6)
    (served.root / "a/b/run.sh").chmod(0o750)
    for path in ("a/b/run.sh", "a/b", "a/b/run.sh/c"):
        assert await refusal_of(served.write(path, b"other")) is Code.NAME_TAKEN
    assert await refusal_of(served.write("a/b", b"x", overwrite=1)) is Code.NAME_TAKEN
    assert await refusal_of(served.write("x" * 300, b"x")) is Code.INVALID_OPTION
    assert await served.read("a/b/run.sh") == b"onetwo"
    await served.write("a/b/run.sh", overwrite=1)
    status = (served.root / "a/b/run.sh").stat()
    assert (status.st_size, status.st_mode & 0o777) == (0, 0o750)
    assert served.on_disk() == ["a", "a/b", "a/b/run.sh"]


async def test_a_file_that_appears_during_an_upload_is_not_overwritten(served):
    def come_between():
        eventually(served.on_disk)
        (served.root / "notes").write_text("theirs")

    assert await refusal_of(served.write("notes", b"mi", come_between, b"ne")) is Code.NAME_TAKEN
    assert (served.on_disk(), await served.read("notes")) == (["notes"], b"theirs")


async def test_an_upload_that_breaks_or_does_not_fit_leaves_nothing(served):
    (served.root / "old").write_text("old")

    def break_off():
        eventually(lambda: len(served.on_disk()) == 2)
        raise ConnectionResetError

    for path in ("old", "new/folder/file"):
        with pytest.raises((aiohttp.ClientError, ConnectionResetError)):
            await served.write(path, b"half", break_off, overwrite=1)
        eventually(lambda: served.on_disk() == ["old"], served.on_disk)
    assert await refusal_of(served.calls("big").check_upload(size=2 * MIB)) is Code.VOLUME_FULL
    assert await refusal_of(served.write("big", *[bytes(MIB // 2)] * 4)) is Code.VOLUME_FULL
    assert (served.on_disk(), await served.read("old")) == (["old"], b"old")


async def test_pieces_make_one_file_that_nobody_sees_before_it_is_whole(served):
    assert await served.write("f", b"abc", size=5) == (3, None)
    assert await served.names() == []
    await served.write("f", b"de", size=5, offset=3)
    assert await served.read("f") == b"abcde"

    await served.write("g", b"abc", size=9)
    assert await refusal_of(served.write("g", b"ghi", size=9, offset=6)) is Code.NOT_FOUND
    assert served.on_disk() == ["f"]
    await served.write("h", b"abc", size=9)
    served.process.terminate()
    served.process.wait()
    assert served.on_disk() == ["f"]
