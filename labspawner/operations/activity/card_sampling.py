"""Takes samples of how each model's cards are used, spare, idle and asked for."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass

from labspawner.cluster.cache.cluster import ClusterCache
from labspawner.cluster.client.pacing import yielding
from labspawner.core.admission.decision import Decision
from labspawner.core.ledger.card_shares import use_of_cards, whole_vram
from labspawner.core.ledger.snapshot import Snapshot
from labspawner.core.model.card_states import CardStates
from labspawner.core.model.cards import CardKind, model_key
from labspawner.core.model.events import Clock
from labspawner.core.queue.places import models_for
from labspawner.history.card_samples import CardSamples
from labspawner.operations.queue.manager import QueueManager


@dataclass(frozen=True)
class CardSampling:
    cache: ClusterCache
    waitlist: QueueManager
    samples: CardSamples
    clock: Clock

    async def take(self) -> None:
        """Record the present. Refuses while the cluster is unknown, which leaves a gap."""
        snapshot = self.cache.snapshot()
        if not snapshot.has_gpus:
            return
        ledger = snapshot.ledger
        uses: defaultdict[str, CardStates] = defaultdict(CardStates)
        wholes: dict[CardKind, int] = {}
        async for node in yielding(each for each in ledger.fleet.candidates() if each.cards):
            of_node = whole_vram(node)
            wholes |= {kind: of_node[cards[0].id] for kind, cards in node.cards_by_kind}
            if not node.future:
                for model, use in use_of_cards(ledger, node):
                    uses[model].used += use.used
                    uses[model].spare += use.spare
                    uses[model].idle += use.idle
        for model, cards in (await self._asked_for(snapshot, wholes)).items():
            uses[model].asked = cards
        await self.samples.add(self.clock(), uses)

    async def _asked_for(
        self, snapshot: Snapshot, wholes: Mapping[CardKind, int]
    ) -> dict[str, float]:
        """The whole cards of each model that those who wait for room ask for."""
        asked: defaultdict[str, float] = defaultdict(float)
        if self.cache.workloads.entries:
            await self.waitlist.catch_up(is_a_poll=True)
            async for turn in yielding(self.waitlist.current().turns()):
                if not turn.deferral and (found := _lacked(snapshot, turn.decision, wholes)):
                    model, cards = found
                    asked[model] += cards
        return asked


def _lacked(
    snapshot: Snapshot, decision: Decision, wholes: Mapping[CardKind, int]
) -> tuple[str, float] | None:
    """The smallest model that would serve a waiter, and how many whole cards of it."""
    if not (models := models_for(snapshot, decision)):
        return None
    planned = (each.plan.workload for each in decision.tried or [decision] if each.plan)
    asks = [each.needs.gpu for each in planned if each.needs.gpu and not each.is_spare]
    serving = (
        (kind.model, ask.count * ask.takes_of(kind) / whole)
        for kind, whole in wholes.items()
        if model_key(kind.model) == models[0]
        for ask in asks
        if ask.accepts(kind) and ask.vram <= kind.vram
    )
    return min(serving, key=lambda pair: pair[1], default=None)
