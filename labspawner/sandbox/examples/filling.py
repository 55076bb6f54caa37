"""Taking the story's steps on a hub, as the people whose steps they are."""

import asyncio
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from labspawner.client.hub import HubClient, HubError
from labspawner.sandbox import SandboxError
from labspawner.sandbox.examples import story
from labspawner.sandbox.examples.hardware import Hardware, spare_node
from labspawner.sandbox.examples.progress import Progress
from labspawner.sandbox.examples.steps import ADMIN, Step

Json = dict[str, Any]

_START_SECONDS = 120
# Work that fits leaves the waitlist at once, so what stays there has no room.
_TURN_SECONDS = 10
_POLL_SECONDS = 0.5
_TOKEN = {"note": "The sandbox's examples", "expires_in": 3600}
_ENDED = ("succeeded", "failed", "cancelled", "stopped", "gone")


class _LeftOutError(Exception):
    """A step that cannot be taken on this hub. The message says why."""


async def add_examples(url: str, admin_token: str, record: Path) -> Progress:
    """Take the steps that `record` does not have yet. What the hub refuses is left out."""
    progress = Progress.load(record)
    if not progress.is_finished:
        print("Adding the examples, which takes up to a minute…", flush=True)
        try:
            await _Filler(url, admin_token, progress, record).fill()
        except* HubError as errors:
            raise SandboxError(
                f"The examples are not all in. {errors.exceptions[0]} "
                "The next start with --examples goes on with them."
            ) from errors
        finally:
            progress.save(record)
    return progress


class _Filler:
    def __init__(self, url: str, admin_token: str, progress: Progress, record: Path) -> None:
        self._url = url
        self._record = record
        self._progress = progress
        self._clients = {ADMIN: HubClient(url, admin_token, direct=True)}
        self._signing_up = asyncio.Lock()
        self._has_gpus = True

    async def fill(self) -> None:
        capacity = await self._capacity()
        hardware = Hardware.of(capacity["nodes"])
        tenant = next((each["name"] for each in capacity["tenants"]), None)
        self._has_gpus = hardware.has_gpus
        for act in story.acts(hardware, tenant):
            async with asyncio.TaskGroup() as scenes:
                for scene in act:
                    scenes.create_task(self._play(scene))
        if node := spare_node((await self._capacity())["nodes"]):
            await self._play([story.maintenance(node)])
        else:
            self._progress.left_out[story.maintenance("").what] = "No node can be spared."
        if await self._takes_bookings():
            await self._play([story.booking(hardware)])
        self._progress.is_finished = True

    async def _takes_bookings(self) -> bool:
        lab = story.VISION.name
        return lab in self._progress.labs and bool(
            (await self._get(f"labs/{lab}/bookings"))["most_hours"]
        )

    async def _play(self, scene: story.Scene) -> None:
        for step in scene:
            if step.needs_gpu and not self._has_gpus:
                self._progress.left_out["all work on GPUs"] = "The cluster has none."
            elif self._is_due(step):
                await self._try(step)

    def _is_due(self, step: Step) -> bool:
        """What depends on something that was left out is passed over without another word."""
        progress = self._progress
        has_lab = step.is_new_lab or step.lab is None or step.lab in progress.labs
        has_cause = step.after is None or progress.went_well(step.after.what)
        return has_lab and has_cause and step.what not in progress.left_out

    async def _try(self, step: Step) -> None:
        try:
            if step.is_new_lab and step.lab in self._progress.labs:
                await self._wait_for(step)
            elif step.what not in self._progress.taken:
                await self._check_name_is_free(step)
                await self._take(step)
                await self._wait_for(step)
        except (HubError, _LeftOutError) as error:
            if isinstance(error, HubError) and not _is_refusal(error):
                raise
            if step.otherwise and step.what not in self._progress.taken:
                await self._try(step.otherwise)
                if not self._progress.went_well(step.otherwise.what):
                    return
            self._progress.left_out[step.what] = _first_sentence(str(error))

    async def _check_name_is_free(self, step: Step) -> None:
        """A launch under the name of someone's own stopped notebook would replace its options."""
        if step.path.endswith("/notebooks"):
            await self._client(step.who)
            user = await self._get(f"users/{step.who}", include_stopped_servers=1)
            server = user["servers"].get(step.body["name"])
            if server and (server.get("user_options") or {}).get("lab") != step.lab:
                raise _LeftOutError("They have a notebook of that name already.")

    async def _take(self, step: Step) -> None:
        for user in step.needs_users:
            await self._client(user)
        call = asyncio.create_task(self._call_and_record(await self._client(step.who), step))
        try:
            await asyncio.shield(call)
        except asyncio.CancelledError:
            # The hub goes through with it, so it has to be on record.
            with suppress(HubError, TimeoutError):
                await asyncio.wait_for(call, 5)
            raise

    async def _call_and_record(self, client: HubClient, step: Step) -> None:
        try:
            await asyncio.to_thread(_send, client, step)
        except HubError as error:
            if not (step.to_be_refused and _is_refusal(error)):
                raise
        self._progress.taken.append(step.what)
        if step.is_new_lab and step.lab:
            self._progress.labs.append(step.lab)
        self._progress.save(self._record)

    async def _wait_for(self, step: Step) -> None:
        if not (step.subject and step.until):
            return
        began = time.monotonic()
        while (found := await self._read(step.subject)).get("state") not in step.until:
            state = found.get("state", "gone")
            patience = _TURN_SECONDS if state == "waiting" else _START_SECONDS
            if state in _ENDED or time.monotonic() - began > patience:
                raise _LeftOutError(_why_not(found))
            await asyncio.sleep(_POLL_SECONDS)

    async def _read(self, subject: str) -> Json:
        lab, is_notebook, whose = subject.partition("/notebooks/")
        if not is_notebook:
            return await self._get(subject)
        notebooks = (await self._get(f"{lab}/notebooks"))["items"]
        return next((each for each in notebooks if f"{each['user']}/{each['name']}" == whose), {})

    async def _capacity(self) -> Json:
        return await self._get("lab-admin/capacity")

    async def _get(self, path: str, **query: int) -> Json:
        admin = self._clients[ADMIN]
        return await asyncio.to_thread(lambda: admin.call("GET", *path.split("/"), **query))

    async def _client(self, user: str) -> HubClient:
        async with self._signing_up:
            if user not in self._clients:
                self._clients[user] = await asyncio.to_thread(self._sign_up, user)
        return self._clients[user]

    def _sign_up(self, user: str) -> HubClient:
        admin = self._clients[ADMIN]
        try:
            admin.call("POST", "users", user)
        except HubError as error:
            if error.answer.get("status") != 409:
                raise
        token = admin.call("POST", "users", user, "tokens", body=_TOKEN)["token"]
        return HubClient(self._url, token, direct=True)


def _send(client: HubClient, step: Step) -> None:
    path, body = step.path.split("/"), dict(step.body)
    try:
        client.call(step.method, *path, body=body or None)
    except HubError as error:
        if not any(each.get("field") == "profile" for each in error.answer.get("reasons", ())):
            raise
        # A site with environments of its own: its default will do.
        body.pop("profile", None)
        client.call(step.method, *path, body=body)


def _why_not(work: Json) -> str:
    """Why a lab, a notebook or a job has not reached the state that its step wants."""
    if work.get("waiting"):
        return "There is no room, so the waitlist has it."
    return str((work.get("problem") or {}).get("message") or f"It is {work.get('state', 'gone')}.")


def _first_sentence(message: str) -> str:
    """The cause alone: the rest of a refusal is advice to the person who was refused."""
    return message.partition(". ")[0].removesuffix(".") + "."


def _is_refusal(error: HubError) -> bool:
    """Whether the hub said no, as opposed to being away. An operator's broken hook is a 500."""
    return bool(400 <= error.answer.get("status", 0) <= 500)
