"""How far the examples have got, kept in a file so that a later start goes on from there."""

from pathlib import Path

from pydantic import BaseModel, ValidationError

from labspawner.sandbox import SandboxError
from labspawner.sandbox.examples.story import MAIN_PERSON
from labspawner.sandbox.folder import write_private


class Progress(BaseModel):
    labs: list[str] = []
    """The labs that the examples made. No other is ever touched."""
    taken: list[str] = []
    """The steps that the hub has answered."""
    left_out: dict[str, str] = {}
    """What could not be done, and why."""
    is_finished: bool = False

    @classmethod
    def load(cls, path: Path) -> "Progress":
        try:
            return cls.model_validate_json(path.read_bytes())
        except FileNotFoundError:
            return cls()
        except (OSError, ValidationError) as error:
            raise SandboxError(
                f"No examples were added, since {path} cannot be read. Delete it, and start again."
            ) from error

    def save(self, path: Path) -> None:
        write_private(path, self.model_dump())

    def went_well(self, what: str) -> bool:
        return what in self.taken and what not in self.left_out

    def summary(self) -> str:
        lines = [
            f'The examples are in. Sign in as "{MAIN_PERSON}", or as "admin" to see the cluster.',
            "The labs named example-…, their members and their work are all example data.",
        ]
        if not self.labs:
            lines = ["No example lab could be made."]
        by_reason: dict[str, list[str]] = {}
        for what, why in self.left_out.items():
            by_reason.setdefault(why, []).append(what)
        lines += [f"Left out: {', '.join(whats)}. {why}" for why, whats in by_reason.items()]
        return "\n".join(lines)
