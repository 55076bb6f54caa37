"""DRA's slices, claims and templates. They and the pods that use them arrive in any order."""

from collections import defaultdict
from collections.abc import Callable, Iterable

from labspawner.cluster.client import api as kube
from labspawner.cluster.client.api import Json
from labspawner.cluster.client.watch import Ref, Watch
from labspawner.cluster.gpus.dra import DRIVER, Dra, Name, claims_named_by
from labspawner.cluster.objects.pods import has_ended


class DeviceCache:
    """Keeps the DRA provider current, and has the nodes and pods of each change read again."""

    def __init__(
        self, dra: Dra, read_node: Callable[[str], None], read_pod: Callable[[Json], None]
    ) -> None:
        self._dra = dra
        self._read_node = read_node
        self._read_pod = read_pod
        self._pods: dict[str, Json] = {}
        """The pods that have claims and have not ended, by uid."""
        self._users: defaultdict[Name, dict[str, None]] = defaultdict(dict)
        """The pods that name each claim, the earliest first."""

    def watches(self, make: Callable[..., Watch]) -> list[Watch]:
        ours = f"spec.driver={DRIVER}"
        return [
            make(
                kube.RESOURCE_SLICES.path(),
                self._put_slice,
                self._drop_slice,
                fields=ours,
                is_optional=True,
            ),
            make(kube.RESOURCE_CLAIMS.path(), self._put_claim, self._drop_claim, is_optional=True),
            make(
                kube.RESOURCE_CLAIM_TEMPLATES.path(),
                self._put_template,
                self._drop_template,
                is_optional=True,
            ),
        ]

    def note_pod(self, pod: Json) -> None:
        """Call this before a pod is read, which then knows whether it pays for its claims."""
        uid = pod["metadata"]["uid"]
        if has_ended(pod):
            self.forget_pod(uid)
        elif named := claims_named_by(pod):
            self._pods[uid] = pod
            for claim in (claim for claim, _template in named if claim):
                self._users[claim][uid] = None
                self._choose_payer(claim, uid)

    def forget_pod(self, uid: str) -> None:
        """The next pod that shares each of its claims pays from now on."""
        if (pod := self._pods.pop(uid, None)) is None:
            return
        for claim in (claim for claim, _template in claims_named_by(pod) if claim):
            self._users[claim].pop(uid, None)
            self._choose_payer(claim, uid)

    def _choose_payer(self, claim: Name, changed: str) -> None:
        """The earliest pod that has a node, since only such a one holds the devices."""
        users, payers = self._users[claim], self._dra.payers
        earlier = payers.pop(claim, None)
        if not users:
            del self._users[claim]
            return
        payer = payers[claim] = min(
            users, key=lambda uid: "nodeName" not in self._pods[uid]["spec"]
        )
        if payer != earlier:
            self._read_again(uid for uid in (earlier, payer) if uid and uid != changed)

    def _put_slice(self, item: Json) -> None:
        self._slice_changed(self._dra.put_slice(item))

    def _drop_slice(self, ref: Ref) -> None:
        self._slice_changed(self._dra.drop_slice(ref.name))

    def _slice_changed(self, node: str | None) -> None:
        if node:
            self._read_node(node)
            pods = self._pods.items()
            self._read_again(uid for uid, pod in pods if pod["spec"].get("nodeName") == node)

    def _put_claim(self, item: Json) -> None:
        self._dra.put_claim(item)
        self._read_again(self._users.get(Ref.of(item)[:2], ()))

    def _drop_claim(self, ref: Ref) -> None:
        self._dra.drop_claim(ref[:2])
        self._read_again(self._users.get(ref[:2], ()))

    def _put_template(self, item: Json) -> None:
        self._dra.put_template(item)
        namespace, pods = item["metadata"]["namespace"], self._pods.items()
        self._read_again(uid for uid, pod in pods if pod["metadata"]["namespace"] == namespace)

    def _drop_template(self, ref: Ref) -> None:
        self._dra.templates.pop(ref[:2], None)

    def _read_again(self, uids: Iterable[str]) -> None:
        for pod in [self._pods[uid] for uid in uids]:
            self._read_pod(pod)
