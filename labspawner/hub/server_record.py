"""What a spawner remembers of its lab, and the changes to that."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

from jupyterhub import orm

from labspawner.core.events import Action, problem_details
from labspawner.core.refusals import Problem, Refusal
from labspawner.core.wording import as_problem
from labspawner.hub.saved_state import Placement, SavedState


class ServerRecord:
    def __init__(self, spawner: Any) -> None:
        self.saved = SavedState()
        self._spawner = spawner
        self._earlier_options = spawner.user_options
        self._stop: tuple[str | None, Problem | None] = None, None

    def load(self, state: Mapping[str, Any]) -> None:
        self.saved = SavedState.read(state)
        if self.saved.options is not None:
            self._earlier_options = self.saved.options

    def commit(self) -> None:
        self._spawner.orm_spawner.state = self._spawner.get_state()
        self._spawner.user.db.commit()

    def place(self, placement: Placement | None, options: Mapping[str, Any] | None) -> None:
        """With None, outside every lab. A notebook that leaves a lab is closed to it."""
        if placement != self.saved.placement and self.saved.shared_with is not None:
            self.share(None)
        kept = None if options is None else dict(options)
        self.saved = SavedState(placement, options=kept, shared_with=self.saved.shared_with)

    def save_options(self, options: Mapping[str, Any]) -> None:
        self._earlier_options = dict(options)
        self._spawner.user_options = self._spawner.orm_spawner.user_options = dict(options)
        self.saved = replace(self.saved, options=dict(options), problem=None)
        self.commit()

    def note_refusal(self, refusal: Refusal) -> None:
        # The hub saved the refused options before asking us.
        self._spawner.user_options = self._spawner.orm_spawner.user_options = self._earlier_options
        problem = as_problem(refusal) if self.saved.placement else None
        self.saved = replace(self.saved, options=self._earlier_options, problem=problem)
        self._spawner.user.db.commit()

    def note_failure(self, problem: Problem) -> None:
        if token := self._spawner.api_token:
            problem = replace(problem, details=problem.details.replace(token, "…"))
        self.saved = replace(self.saved, problem=problem)
        self._publish(Action.FAILED, None, problem)

    def expect_stop(self, actor: str | None, why: Problem | None) -> None:
        self._stop = actor, why

    def note_stop(self) -> None:
        """A stop through the hub's own routes, as the culler's is, has no known actor."""
        (actor, why), self._stop = self._stop, (None, None)
        self.saved = replace(self.saved, problem=why)
        self._publish(Action.STOPPED, actor, None if actor else why)

    def share(self, users: Collection[str] | None) -> None:
        """Shares that the person made through the hub itself are left as they are."""
        db, row = self._spawner.user.db, self._spawner.orm_spawner
        ours, wanted = set(self.saved.shared_with or ()), set(users or ()) - {row.user.name}
        for share in list(row.shares):
            if share.user and share.user_id in ours and share.user.name not in wanted:
                orm.Share.revoke(db, row, share.user)
        shares = db.query(orm.Share).filter_by(spawner_id=row.id).all()
        ours &= {share.user_id for share in shares}
        for name in wanted - {share.user.name for share in shares if share.user}:
            if user := orm.User.find(db, name):
                orm.Share.grant(db, row, user)
                ours.add(user.id)
        shared_with = None if users is None else tuple(sorted(ours))
        if shared_with != self.saved.shared_with:
            self.saved = replace(self.saved, shared_with=shared_with)
            self.commit()

    def _publish(self, action: Action, actor: str | None, problem: Problem | None) -> None:
        spawner = self._spawner
        if placement := self.saved.placement:
            details = {"user": spawner.user.name, "name": spawner.name, **problem_details(problem)}
            spawner.runtime.events.publish(action, actor, placement.lab, **details)
