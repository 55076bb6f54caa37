"""A request that is changed and checked again."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from labspawner.core.admission.decision import Decision, decide
from labspawner.core.base.refusals import Fix, FixKind
from labspawner.core.base.text import Text
from labspawner.core.ledger.snapshot import Snapshot
from labspawner.core.model.request import Request

MOST_OF_A_KIND = 2


@dataclass(frozen=True)
class Trial:
    snapshot: Snapshot
    request: Request

    def changing(self, **options: Any) -> "Trial":
        changed = self.request.options.model_copy(update=options)
        return Trial(self.snapshot, replace(self.request, options=changed))

    def decide(self) -> Decision:
        return decide(self.snapshot, self.request)

    def fits(self) -> bool:
        return not self.decide().reasons

    def offer(self, kind: FixKind, label: Text, advice: Text, **steps: Any) -> Iterator[Fix]:
        written, choices = self.request.options.to_json(), self.request.choices
        # An environment can have an option of its own named "cpu", and ours then cannot be sent.
        if written.keys().isdisjoint(choices):
            yield Fix(label, advice, {**written, **choices, **steps}, kind)
