"""What the trash notes of a deleted volume or lab."""

from dataclasses import dataclass
from datetime import datetime


@dataclass(frozen=True, slots=True)
class Deletion:
    """Who put something in the trash and when, and until when it can be brought back."""

    time: datetime
    by: str | None
    until: datetime
    is_from_a_backup: bool = False
    """Whether the note was written on another object, of which this one is a copy."""
