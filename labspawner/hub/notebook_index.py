"""Finding a lab's servers without reading every row of the hub's database each time."""

from collections import defaultdict
from typing import Any

from jupyterhub import orm

from labspawner.hub.spawner.saved_state import SavedState


class NotebookIndex:
    """Only a hint of where to look: each row is checked when it is read."""

    def __init__(self) -> None:
        self._rows: defaultdict[str, set[int]] = defaultdict(set)
        self._loaded = False

    def add(self, lab_id: str, row: int) -> None:
        self._rows[lab_id].add(row)

    def rows(self, db: Any, lab_id: str) -> list[Any]:
        if not self._loaded:
            for row, state in db.query(orm.Spawner.id, orm.Spawner.state):
                if found := SavedState.read(state).lab_id:
                    self.add(found, row)
            self._loaded = True
        if not self._rows.get(lab_id):
            return []
        candidates = db.query(orm.Spawner).filter(orm.Spawner.id.in_(self._rows[lab_id]))
        rows = [
            row for row in candidates if row.user and SavedState.read(row.state).lab_id == lab_id
        ]
        self._rows[lab_id] = {row.id for row in rows}
        return rows
