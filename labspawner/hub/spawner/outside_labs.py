"""A server outside every lab: stock KubeSpawner, fed by our watch and held to `Labs.no_lab`."""

from functools import cached_property
from typing import Any

from kubernetes_asyncio.client import V1EnvVar

from labspawner.cluster.client.api import Json
from labspawner.cluster.client.scheduling import keep_off_nodes
from labspawner.cluster.objects.pods import measure
from labspawner.cluster.pods.cards import NO_CARDS
from labspawner.core.base.refusals import Refusal
from labspawner.core.base.resources import NOTHING
from labspawner.core.model.hardware import Needs
from labspawner.core.model.policy import NoLab
from labspawner.core.model.request import Footprint
from labspawner.hub.compat.spawner import HookedKubeSpawner, SharedReflector, to_json
from labspawner.hub.errors import SpawnError, language_of
from labspawner.hub.runtime import Runtime, get_runtime
from labspawner.hub.spawner.launch_request import refuse_gpus_outside_labs, wants_a_lab

_NOT_BUILT_YET = Footprint(NOTHING, Needs(0, 0))
_ANY_TAINT = [{"operator": "Exists"}]


class SpawnerOutsideLabs(HookedKubeSpawner):
    @property
    def lab_runtime(self) -> Runtime:
        return get_runtime(self.config, type(self))

    @cached_property
    def runtime(self) -> Runtime:
        """The released name of `lab_runtime`.

        A site's class is free to use it for something else.
        """
        return self.lab_runtime

    def shared_reflector(self) -> SharedReflector | None:
        # Without our cluster-wide rights, or in a profile's own namespace, stock's still works.
        cache = self.lab_runtime.cache
        if cache.pod_watch.has_synced and self.namespace == cache.site.namespace:
            return SharedReflector(cache.pods)
        return None

    async def poll(self) -> int | None:
        await self.lab_runtime.first_sync()
        if self.shared_reflector() and not self.lab_runtime.cache.pod_watch.fresh:
            return None
        status: int | None = await super().poll()
        return status

    async def get_pod_manifest(self) -> Any:
        pod = await super().get_pod_manifest()
        cache = self.lab_runtime.cache
        if wants_a_lab(self.user_options):
            return pod
        if closed := cache.nodes.closed:
            # A hook may yet give it any toleration.
            spec = {"affinity": to_json(pod.spec.affinity) or {}, "tolerations": _ANY_TAINT}
            keep_off_nodes(spec, closed, cache.ledger.fleet)
            pod.spec.affinity = spec["affinity"] or None
        if cache.policy.no_lab is not NoLab.CPU_ONLY:
            return pod
        for container in (*pod.spec.containers, *(pod.spec.init_containers or ())):
            # Of two variables with one name, the last counts.
            container.env = [*(container.env or ()), V1EnvVar(**NO_CARDS)]
        return pod

    def check_finished_pod(self, pod: Json) -> None:
        cache = self.lab_runtime.cache
        try:
            pod = {**pod, "metadata": {"namespace": self.namespace, **pod["metadata"]}}
            footprint = measure(pod, cache.gpus, cache.priority_classes)
            refuse_gpus_outside_labs(cache, footprint.needs.gpu)
            self._reserve_outside_labs(footprint)
        except Refusal as refusal:
            raise SpawnError(refusal, language_of(self.handler)) from None

    def _reserve_outside_labs(self, footprint: Footprint = _NOT_BUILT_YET) -> None:
        runtime = self.lab_runtime
        if self.namespace == runtime.cache.site.namespace:
            runtime.launcher.reserve_outside_labs(self.user.name, self.pod_name, footprint)
