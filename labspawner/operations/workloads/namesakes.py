"""Keeping a notebook that is meant to be new from taking over one that exists."""

from dataclasses import dataclass

from labspawner.cluster.cache.cluster import ClusterCache
from labspawner.cluster.objects.waiters import object_name
from labspawner.core.base.names import free_name
from labspawner.core.base.refusals import Code, Objection, Refusal
from labspawner.core.base.text import Text, _
from labspawner.core.model.holdings import DEFAULT_NOTEBOOK
from labspawner.core.model.labs import Lab
from labspawner.operations.servers import Servers


@dataclass(frozen=True)
class Namesake:
    """Why a name will not do for a new notebook. `lab` has the notebook of that name, if any."""

    text: Text
    free_name: str
    lab: Lab | None = None

    def refusal(self) -> Refusal:
        return Refusal([Objection(Code.NAME_TAKEN, self.text, "name")])


@dataclass(frozen=True)
class Namesakes:
    cache: ClusterCache
    servers: Servers

    def of(self, lab: Lab, user: str, given: str) -> Namesake | None:
        """`given` is as it was typed. With no name, the default notebook may restart in its lab."""
        home = self._lab_of(user, "" if given == DEFAULT_NOTEBOOK else given)
        if given == DEFAULT_NOTEBOOK or (given == "default" and home is None):
            text = _(
                "That stands for the notebook without a name. Leave it empty, or choose another."
            )
            return Namesake(text, self._free_name(lab, user, lab.name))
        if home is None or (not given and home.id == lab.id):
            return None
        free = self._free_name(lab, user, given or lab.name)
        if given:
            text = _(
                "You already have this one, in lab {lab}. For a new one, choose a name such "
                "as {free}.",
                lab=home.name,
                free=free,
            )
        else:
            text = _(
                "Your default notebook is in lab {lab}. For one here, choose a name such "
                "as {free}.",
                lab=home.name,
                free=free,
            )
        return Namesake(text, free, home)

    def _lab_of(self, user: str, name: str) -> Lab | None:
        """The lab in which someone's notebook waits or last ran, if that lab still exists."""
        labs = self.cache.snapshot().labs
        if entry := self.cache.workloads.notebooks.get(object_name(user, name)):
            return labs.get(entry.lab)
        notebook = self.servers.find(user, name)
        lab = labs.get(notebook.lab_name or "") if notebook else None
        return lab if notebook and lab and lab.id == notebook.lab_id else None

    def _free_name(self, lab: Lab, user: str, like: str) -> str:
        def is_taken(name: str) -> object:
            notebook = self.servers.find(user, name) or self._lab_of(user, name)
            return notebook or name == "default" or self.cache.snapshot().workspace(lab, user, name)

        return free_name(like, is_taken)
