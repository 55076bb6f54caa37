"""Admission over the real cache, which reads objects with the standard GPU providers."""

from traitlets.config import Config

from labspawner.cluster.cache.cluster import ClusterCache
from labspawner.cluster.client.api import NODES, PODS
from labspawner.cluster.objects.namespace_settings import NamespaceSettings
from labspawner.hub.config.settings import Labs
from tests.controllers.rig import SITE, Api, Time, log
from tests.unit.builders import World, lab


class CachedWorld(World):
    """A hub with these `Labs` settings, and a lab that is large enough for anything."""

    def __init__(self, *nodes, **settings):
        labs, self.clock = Labs.load(Config({"Labs": settings})), Time()
        self.api, self.gpus = Api(self.clock), labs.providers()
        self.cache = ClusterCache(
            self.api, SITE, labs.policy(), self.gpus, NamespaceSettings(), self.clock, log
        )
        self.api.watches = self.cache.watches
        for watch in self.cache.watches:
            watch.fresh = True
        super().__init__([], [lab(size="XXL")], self.cache.ledger)
        for each in nodes:
            self.put_node(each)

    def put_node(self, item):
        self.api.put_as_other(NODES.path(name=item["metadata"]["name"]), item)

    def put_pod(self, item, name="stranger", namespace="others"):
        """Returns its id in the ledger."""
        return self.api.put_as_other(PODS.path(namespace, name), item)["metadata"]["uid"]

    @property
    def node(self):
        (only,) = self.ledger.nodes.values()
        return only

    @property
    def free(self):
        """The free VRAM of each card of the one node."""
        self.ledger.place_pending()
        room = self.ledger.node_usage.room(self.node)
        return [room.vram(card) for card in self.node.cards]
