"""Deciding when usage is written, the cards are sampled and the waitlist's GPU hours summed."""

from datetime import timedelta
from typing import Literal

from labspawner.cluster.cache.cluster import ClusterCache
from labspawner.controllers.runner import Controller
from labspawner.core.model.events import Clock
from labspawner.operations.activity.accounting import SAVE_EVERY, Accounting
from labspawner.operations.activity.card_sampling import CardSampling

Step = Literal["starts and ends", "all pods", "GPU hours", "cards"]

# Pods that change within this time of each other share one write.
_GATHER_FOR = timedelta(seconds=1)
# A new order of the waitlist calls for a new forecast, which takes a second of CPU or more.
_SUM_EVERY = timedelta(minutes=10)


class AccountingController(Controller[Step]):
    """Keyed by the step to take.

    It needs no Lease: the pods that were seen to go, and the GPU hours, are in this process's
    memory, and a span that two hubs write still counts once. Their samples of the cards make one
    mean.
    """

    name = "accounting"
    needs_lease = False

    def __init__(
        self, cache: ClusterCache, accounting: Accounting, sampling: CardSampling, clock: Clock
    ) -> None:
        super().__init__(clock)
        self._accounting = accounting
        self._sampling = sampling
        self._is_summing = False
        cache.pod_listeners.append(self._notice_change)
        # Only this tells that a pod has gone.
        cache.changes.follow("pod", self._notice_change)
        self.queue.add("all pods")
        self.queue.add("cards")

    async def reconcile(self, step: Step) -> timedelta | None:
        match step:
            case "starts and ends":
                await self._accounting.save_starts_and_ends()
            case "all pods":
                await self._accounting.save()
                await self._accounting.close_unseen()
                await self._accounting.forget_old()
                if not self._is_summing:
                    self._is_summing = True
                    self.queue.add("GPU hours")
                return SAVE_EVERY
            case "GPU hours":
                await self._accounting.sum_gpu_hours()
                return _SUM_EVERY
            case "cards":
                await self._sampling.take()
                return SAVE_EVERY
        return None

    def _notice_change(self, _pod: object) -> None:
        self.queue.add("starts and ends", _GATHER_FOR)
