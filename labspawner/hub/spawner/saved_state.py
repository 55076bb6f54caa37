"""Our part of a spawner's state. docs/formats.md describes it."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

from labspawner.core.base.refusals import Problem

STATE_KEY = "labspawner"
VERSION = 1


@dataclass(frozen=True)
class Placement:
    lab: str
    lab_id: str
    namespace: str


@dataclass(frozen=True)
class Run:
    """A pod that was sent to Kubernetes, or is about to be."""

    launch: str
    pod: str


@dataclass(frozen=True)
class SavedState:
    """What the hub stores for us with a server. With no `placement`, it is outside every lab."""

    placement: Placement | None = None
    run: Run | None = None
    options: Mapping[str, Any] | None = None
    """The last options that were admitted."""
    problem: Problem | None = None
    shared_with: tuple[int, ...] | None = None
    """While the notebook is open to its lab, the ids of the users whose shares we made."""
    groups: tuple[str, ...] = ()
    """The lab's groups that its user was in at the launch."""

    @property
    def lab_id(self) -> str | None:
        return self.placement.lab_id if self.placement else None

    @classmethod
    def read(cls, state: Mapping[str, Any] | None) -> "SavedState":
        saved = (state or {}).get(STATE_KEY, {})
        run, problem = saved.get("run"), saved.get("problem")
        return cls(
            placement_in(state),
            run and Run(run["launch"], run["pod"]),
            saved.get("options"),
            problem and Problem.from_json(problem),
            None if saved.get("shared_with") is None else tuple(saved["shared_with"]),
            tuple(saved.get("groups", ())),
        )

    def to_json(self) -> dict[str, Any]:
        return {
            "version": VERSION,
            "placement": self.placement and asdict(self.placement),
            "run": self.run and asdict(self.run),
            "options": self.options,
            "problem": self.problem and self.problem.to_json(),
            "shared_with": None if self.shared_with is None else list(self.shared_with),
            "groups": list(self.groups),
        }


def placement_in(state: Mapping[str, Any] | None) -> Placement | None:
    """A spawner's `SavedState.placement`, without reading the rest."""
    saved = (state or {}).get(STATE_KEY, {}).get("placement")
    return Placement(saved["lab"], saved["lab_id"], saved["namespace"]) if saved else None


def lab_id_in(state: Mapping[str, Any] | None) -> str | None:
    """A spawner's `SavedState.lab_id`, without reading the rest."""
    placement = (state or {}).get(STATE_KEY, {}).get("placement")
    return placement["lab_id"] if placement else None
