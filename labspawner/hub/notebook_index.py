"""Finding a lab's servers without reading every row of the hub's database each time."""

from collections import defaultdict
from collections.abc import Collection, Mapping

from jupyterhub import orm
from sqlalchemy.orm import Session, selectinload

from labspawner.hub.spawner.saved_state import Placement, lab_id_in, placement_in


class NotebookIndex:
    """Each lab's rows. It is only a hint of where to look: each row is checked when it is read."""

    def __init__(self) -> None:
        self._rows: defaultdict[str, dict[int, orm.Spawner | None]] = defaultdict(dict)
        """By id. The session reads a row only once for as long as something refers to it."""
        self._lab_ids: dict[str, set[str]] = {}
        self._loaded = False

    def add(self, placement: Placement, row: int) -> None:
        self._rows[placement.lab_id].setdefault(row)
        self._lab_ids.setdefault(placement.lab, set()).add(placement.lab_id)

    def lab_ids(self, db: Session) -> Mapping[str, Collection[str]]:
        """By name, the ids of the labs that have had servers. A name can be used again."""
        self._load(db)
        return self._lab_ids

    def rows(self, db: Session, lab_id: str) -> list[orm.Spawner]:
        self._load(db)
        known = self._rows[lab_id]
        rows = [row for row in known.values() if row is not None and row in db]
        if unread := known.keys() - {row.id for row in rows}:
            query = db.query(orm.Spawner).filter(orm.Spawner.id.in_(unread))
            rows += query.options(selectinload(orm.Spawner.user))
        rows = [row for row in rows if row.user and lab_id_in(row.state) == lab_id]
        self._rows[lab_id] = {row.id: row for row in rows}
        return rows

    def _load(self, db: Session) -> None:
        if self._loaded:
            return
        for id, state in db.query(orm.Spawner.id, orm.Spawner.state):
            if placement := placement_in(state):
                self.add(placement, id)
        self._loaded = True
