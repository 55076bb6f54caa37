"""What a spawner remembers of its lab, and the changes to that."""

import re
from collections.abc import Collection, Mapping
from contextvars import ContextVar
from dataclasses import replace
from typing import Any

from jupyterhub import orm

from labspawner.cluster.pods.startup_watch import StageLog
from labspawner.core.base.refusals import Problem, Refusal
from labspawner.core.base.text import ENGLISH
from labspawner.core.model.events import Action, problem_details
from labspawner.core.model.wording import as_problem
from labspawner.hub.compat.protocols import HubSpawner
from labspawner.hub.spawner.saved_state import Placement, SavedState
from labspawner.kit.tokens import TOKEN_PREFIX

# After a restart the hub no longer knows a server's token, but a log may still show it.
_TOKEN = re.compile(rf"{TOKEN_PREFIX}[\w.-]+|(?<=token=)(?!{TOKEN_PREFIX})\w+")
_remover: ContextVar[str | None] = ContextVar("remover", default=None)


def expect_removal(actor: str | None) -> None:
    """Record who is behind any removal of a server by this task, or by one that it starts."""
    _remover.set(actor)


class ServerRecord:
    def __init__(self, spawner: HubSpawner) -> None:
        self.saved = SavedState()
        self.restart_problem: Problem | None = None
        """Why its container was restarted, which is still worth showing after a plain stop."""
        self.is_admitted = False
        self.was_refused = False
        self.home_namespace: str | None = None
        """The spawner's own namespace, while it has a lab's in its place."""
        self.language = ENGLISH
        self.stage_log = StageLog()
        self._spawner = spawner
        self._earlier_options = spawner.user_options
        self._stop: tuple[str | None, Problem | None] | None = None

    def load(self, state: Mapping[str, Any]) -> None:
        self.saved = SavedState.read(state)
        if self.saved.options is not None:
            self._earlier_options = self.saved.options

    def commit(self) -> None:
        self._spawner.orm_spawner.state = self._spawner.get_state()
        self._spawner.user.db.commit()

    def place(
        self,
        placement: Placement | None,
        options: Mapping[str, Any] | None,
        groups: Collection[str] = (),
    ) -> None:
        """Record the server's lab, or None for no lab.

        A notebook that leaves a lab is closed to it.
        """
        if placement != self.saved.placement and self.saved.shared_with is not None:
            self.share(None)
        self._stop = None
        self.was_refused = False
        kept = None if options is None else dict(options)
        self.saved = SavedState(
            placement,
            options=kept,
            shared_with=self.saved.shared_with,
            groups=tuple(sorted(groups)),
        )

    def save_options(self, options: Mapping[str, Any]) -> None:
        self._earlier_options = dict(options)
        self._spawner.orm_spawner.user_options = dict(options)
        # During a run the spawner has them with their defaults, for the site's code.
        if self._spawner.lab_run is None:
            self._spawner.user_options = dict(options)
        self.saved = replace(self.saved, options=dict(options), problem=None)
        self.commit()

    def note_refusal(self, refusal: Refusal) -> None:
        self.was_refused = True
        # The hub saved the refused options before asking us.
        self._spawner.user_options = self._spawner.orm_spawner.user_options = self._earlier_options
        problem = as_problem(refusal) if self.saved.placement else None
        self.saved = replace(self.saved, options=self._earlier_options, problem=problem)
        self._spawner.user.db.commit()

    def note_failure(self, problem: Problem) -> Problem:
        problem = replace(problem, details=self.without_token(problem.details))
        self.saved = replace(self.saved, problem=problem)
        self._publish(Action.FAILED, None, problem)
        return problem

    def without_token(self, details: str) -> str:
        token = self._spawner.api_token
        return _TOKEN.sub("…", details.replace(token, "…") if token else details)

    def trouble(self) -> Problem | None:
        """The problem of a notebook that still runs: a silent node, or a restart."""
        run = self._spawner.lab_run
        return self._redacted(run.silent_node_problem() or run.why_restarted()) if run else None

    def expect_stop(self, actor: str | None, why: Problem | None) -> None:
        """Record who is about to stop it, and why. The first call counts."""
        self._stop = self._stop or (actor, why)

    @property
    def why_it_stops(self) -> Problem | None:
        """The reason for the stop that is under way, or else for the last one."""
        return self._stop[1] if self._stop else self.saved.problem

    def note_removal(self) -> None:
        self._publish(Action.NOTEBOOK_REMOVED, _remover.get(), None)

    def note_stop(self) -> None:
        actor, why = self._stop or (None, None)
        self._stop = None
        self.saved = replace(self.saved, problem=why or self._redacted(self.restart_problem))
        self.restart_problem = None
        only_names_the_actor = actor and why and why.code == "stopped_by_other"
        self._publish(Action.STOPPED, actor, None if only_names_the_actor else why)

    def share(self, users: Collection[str] | None) -> None:
        """Share it with exactly these users, or close it with None. The hub's own shares stay."""
        db = self._spawner.user.db
        row = self._spawner.orm_spawner
        found = (orm.User.find(db, name) for name in users or () if name != row.user.name)
        wanted = {user.id: user for user in found if user}
        ours = set(self.saved.shared_with or ())
        shares = db.query(orm.Share).filter_by(spawner_id=row.id)
        present = {share.user_id: share.user for share in shares if share.user}
        for id in (ours & present.keys()) - wanted.keys():
            orm.Share.revoke(db, row, present[id])
        ours &= wanted.keys()
        if ours and ours.isdisjoint(present):
            users, wanted = None, {}
        for id in wanted.keys() - present.keys() - ours:
            orm.Share.grant(db, row, wanted[id])
            ours.add(id)
        shared_with = None if users is None else tuple(sorted(ours))
        if shared_with != self.saved.shared_with:
            self.saved = replace(self.saved, shared_with=shared_with)
            self.commit()

    def _redacted(self, problem: Problem | None) -> Problem | None:
        return problem and replace(problem, details=self.without_token(problem.details))

    def _publish(self, action: Action, actor: str | None, problem: Problem | None) -> None:
        spawner = self._spawner
        if placement := self.saved.placement:
            details = {"user": spawner.user.name, "name": spawner.name, **problem_details(problem)}
            spawner.lab_runtime.events.publish(action, actor, placement.lab, **details)
