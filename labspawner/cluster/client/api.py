"""Plain JSON to and from the API server.

The client's model classes are skipped: on large lists they cost several times the time and memory.
"""

import asyncio
import json
from collections.abc import AsyncIterator, Mapping
from dataclasses import dataclass
from itertools import islice
from typing import Any

import aiohttp
from kubernetes_asyncio.client import ApiClient

from labspawner.cluster.client.backoff import pauses

Json = dict[str, Any]

REQUEST_SECONDS = 10
"""The timeout that the API server is given, so that no write can land much later."""

_CLIENT_MARGIN_SECONDS = 2
_LONG_ANSWER_SECONDS = 60
_MOST_RETRIES = 3
_TRANSPORT_ERRORS = (aiohttp.ClientError, OSError, TimeoutError, json.JSONDecodeError)


@dataclass(frozen=True)
class Collection:
    """One kind of object, such as pods."""

    version: str
    plural: str

    def path(self, namespace: str | None = None, name: str | None = None) -> str:
        root = "apis" if "/" in self.version else "api"
        scope = f"/namespaces/{namespace}" if namespace else ""
        return f"/{root}/{self.version}{scope}/{self.plural}" + (f"/{name}" if name else "")


def collection_of(manifest: Json) -> Collection:
    kind = manifest["kind"].lower()
    return Collection(
        manifest["apiVersion"], f"{kind[:-1]}ies" if kind.endswith("y") else f"{kind}s"
    )


CLAIMS = Collection("v1", "persistentvolumeclaims")
CONFIG_MAPS = Collection("v1", "configmaps")
DEVICE_CLASSES = Collection("resource.k8s.io/v1", "deviceclasses")
ENDPOINT_SLICES = Collection("discovery.k8s.io/v1", "endpointslices")
EVENTS = Collection("v1", "events")
JOBS = Collection("batch/v1", "jobs")
LABS = Collection("labspawner.io/v1", "labs")
LEASES = Collection("coordination.k8s.io/v1", "leases")
LIMIT_RANGES = Collection("v1", "limitranges")
LOCAL_QUEUES = Collection("kueue.x-k8s.io/v1beta2", "localqueues")
MAINTENANCES = Collection("labspawner.io/v1", "maintenances")
NAMESPACES = Collection("v1", "namespaces")
NETWORK_POLICIES = Collection("networking.k8s.io/v1", "networkpolicies")
NODES = Collection("v1", "nodes")
PERSISTENT_VOLUMES = Collection("v1", "persistentvolumes")
POD_METRICS = Collection("metrics.k8s.io/v1beta1", "pods")
PODS = Collection("v1", "pods")
PRIORITY_CLASSES = Collection("scheduling.k8s.io/v1", "priorityclasses")
QUOTAS = Collection("v1", "resourcequotas")
RESOURCE_CLAIMS = Collection("resource.k8s.io/v1", "resourceclaims")
RESOURCE_CLAIM_TEMPLATES = Collection("resource.k8s.io/v1", "resourceclaimtemplates")
RESOURCE_SLICES = Collection("resource.k8s.io/v1", "resourceslices")
ROLE_BINDINGS = Collection("rbac.authorization.k8s.io/v1", "rolebindings")
SECRETS = Collection("v1", "secrets")
SERVICE_ACCOUNTS = Collection("v1", "serviceaccounts")
STORAGE_CLASSES = Collection("storage.k8s.io/v1", "storageclasses")
WAITERS = Collection("labspawner.io/v1", "waiters")


class KubeError(Exception):
    """A failed request to the API server. `status` is 0 when no answer came."""

    def __init__(self, status: int, reason: str, message: str) -> None:
        super().__init__(f"{status} {reason}: {message}" if status else message)
        self.status = status
        self.reason = reason
        self.message = message

    @classmethod
    def from_status(cls, status: Mapping[str, Any]) -> "KubeError":
        return cls(status.get("code", 500), status.get("reason", ""), status.get("message", ""))

    @property
    def in_doubt(self) -> bool:
        """Whether the write may have happened all the same."""
        return self.status == 0 or self.status >= 500

    @property
    def is_transient(self) -> bool:
        """Whether a retry may succeed."""
        return self.in_doubt or self.status == 429 or self.reason == "Conflict"


class KubeApi:
    def __init__(self, client: ApiClient) -> None:
        self._client = client
        self._is_closed = False

    async def close(self) -> None:
        self._is_closed = True
        await self._client.close()

    async def get(self, path: str, **query: str | int) -> Json:
        return await self._call("GET", path, query=query)

    async def end_of_text(self, path: str, most_bytes: int, **query: str | int) -> str:
        """The end of a plain answer of any length, of which little more is ever in memory."""
        kept = bytearray()
        now = asyncio.get_running_loop().time
        try:
            # A long answer gets more time than other requests, but only while it keeps coming.
            async with asyncio.timeout(REQUEST_SECONDS) as silence:
                response = await self._open("GET", path, query, _LONG_ANSWER_SECONDS)
                try:
                    async for chunk in response.content.iter_any():
                        kept += chunk
                        del kept[:-most_bytes]
                        silence.reschedule(now() + REQUEST_SECONDS)
                finally:
                    response.release()
            return kept.decode(errors="replace")
        except _TRANSPORT_ERRORS as error:
            raise _no_answer(error) from error

    async def find(self, path: str) -> Json | None:
        try:
            return await self.get(path)
        except KubeError as error:
            if error.status != 404:
                raise
        return None

    async def create(self, path: str, body: Json) -> Json:
        return await self._call("POST", path, body)

    async def put(self, collection: Collection, namespace: str, manifest: Json) -> None:
        """Replace the object, or create it if it does not exist."""
        path = collection.path(namespace, manifest["metadata"]["name"])
        try:
            await self._call("PUT", path, manifest)
            return
        except KubeError as error:
            # A quota's scopes, a binding's role and a Secret's type change only by starting over.
            if "immutable" in error.message or "cannot change" in error.message:
                await self.delete(path)
            elif error.status != 404:
                raise
        try:
            await self.create(collection.path(namespace), manifest)
        except KubeError as error:
            if error.reason != "AlreadyExists":
                raise

    async def patch(self, path: str, changes: Json) -> Json:
        return await self._call("PATCH", path, changes, "application/merge-patch+json")

    async def delete(self, path: str, *, uid: str | None = None, grace: int | None = None) -> None:
        """Delete an object, if it is there. With `uid`, a successor of the same name is spared."""
        options = {
            "preconditions": {"uid": uid},
            "gracePeriodSeconds": grace,
            "propagationPolicy": "Background",
        }
        try:
            await self._call("DELETE", path, options)
        except KubeError as error:
            if error.status != 404 and "Precondition failed" not in error.message:
                raise

    async def watch(self, path: str, seconds: int, **query: str | int) -> AsyncIterator[Json]:
        """Yields an event of type OPENED once connected, then the server's own."""
        query = {**query, "watch": "true", "allowWatchBookmarks": "true", "timeoutSeconds": seconds}
        try:
            response = await self._open("GET", path, query, seconds + REQUEST_SECONDS)
            try:
                yield {"type": "OPENED"}
                async for line in response.content:
                    yield json.loads(line)
            finally:
                response.close()
        except _TRANSPORT_ERRORS as error:
            raise _no_answer(error) from error

    async def _call(
        self,
        method: str,
        path: str,
        body: Json | None = None,
        content_type: str = "application/json",
        query: Mapping[str, str | int] | None = None,
    ) -> Json:
        query = {**(query or {}), "timeout": f"{REQUEST_SECONDS}s"}
        seconds = REQUEST_SECONDS + _CLIENT_MARGIN_SECONDS
        waits = islice(pauses(0.1), _MOST_RETRIES)
        while True:
            try:
                response = await self._open(method, path, query, seconds, body, content_type)
                answer: Json = json.loads(await response.read())
                return answer
            except _TRANSPORT_ERRORS as error:
                raise _no_answer(error) from error
            except KubeError as error:
                # A throttled request has done nothing, so it is always safe to send again.
                if error.status != 429 or (pause := next(waits, None)) is None:
                    raise
            await asyncio.sleep(pause)

    async def _open(
        self,
        method: str,
        path: str,
        query: Mapping[str, str | int],
        seconds: int,
        body: Json | None = None,
        content_type: str = "application/json",
    ) -> aiohttp.ClientResponse:
        if self._is_closed:
            # The hub is exiting. What it began since it cancelled its tasks ends as they did.
            raise asyncio.CancelledError
        client: Any = self._client
        try:
            response: aiohttp.ClientResponse = await client.call_api(
                path,
                method,
                query_params=list(query.items()),
                header_params={"Accept": "application/json", "Content-Type": content_type},
                body=body,
                auth_settings=["BearerToken"],
                _preload_content=False,
                _request_timeout=seconds,
            )
        except (AssertionError, RuntimeError) as error:
            # aiohttp sends a GET, PUT or DELETE again when its connection closes, even if that
            # was because the whole session did.
            if self._is_closed:
                raise _no_answer(error) from error
            raise
        if response.status < 300:
            return response
        text = await response.text(errors="replace")
        try:
            status = json.loads(text)
        except json.JSONDecodeError:
            # A 404 in plain text is about the kind of object, as when a CRD is missing.
            is_unserved = response.status == 404
            status = {"message": f"nothing serves {path}" if is_unserved else text.strip()[:200]}
        raise KubeError.from_status({**status, "code": response.status})


def _no_answer(error: Exception) -> KubeError:
    # Not repr(): aiohttp's errors can carry the request's headers, and so its token.
    return KubeError(0, "", f"no answer from the API server ({type(error).__name__})")
