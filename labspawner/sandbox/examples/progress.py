"""How far the examples have got, kept in a file so that a later start goes on from there."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path

from labspawner.sandbox import SandboxError
from labspawner.sandbox.examples.story import MAIN_PERSON
from labspawner.sandbox.folder import write_private


@dataclass
class Progress:
    labs: list[str] = field(default_factory=list)
    """The labs that the examples made. No other is ever touched."""
    taken: list[str] = field(default_factory=list)
    left_out: dict[str, str] = field(default_factory=dict)
    """What could not be done, and why."""
    is_finished: bool = False

    @classmethod
    def load(cls, path: Path) -> "Progress":
        try:
            return cls(**json.loads(path.read_text()))
        except FileNotFoundError:
            return cls()
        except (OSError, TypeError, ValueError) as error:
            raise SandboxError(
                f"No examples were added, since {path} cannot be read. Delete it, and start again."
            ) from error

    def save(self, path: Path) -> None:
        write_private(path, asdict(self))

    def went_well(self, what: str) -> bool:
        return what in self.taken and what not in self.left_out

    def summary(self) -> str:
        lines = [
            f'The examples are in. Sign in as "{MAIN_PERSON}", or as "admin" to see the cluster.',
            "The labs named example-…, their members and their work are all example data.",
        ]
        if not self.labs:
            lines = ["No example lab could be made."]
        if self.left_out:
            lines.append("Left out:")
            lines += [f"  {what}: {why}" for what, why in self.left_out.items()]
        return "\n".join(lines)
