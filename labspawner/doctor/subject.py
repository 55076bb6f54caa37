"""The installation that is examined, with the settings that its hub has reported."""

from dataclasses import dataclass

from traitlets.config import Config

from labspawner.cluster.client.api import NODES, RESOURCE_SLICES, Json, KubeApi
from labspawner.cluster.client.labelling import Site
from labspawner.cluster.gpus import Providers
from labspawner.cluster.install.hub_report import read_report
from labspawner.cluster.objects.nodes import read_cards, read_node
from labspawner.core.ledger.fleet import Fleet
from labspawner.core.model.policy import Policy
from labspawner.hub.config.settings import Labs


@dataclass(frozen=True)
class Subject:
    """What the checks examine. With no `report`, the settings are the defaults."""

    api: KubeApi
    report: Json | None
    settings: Labs
    site: Site
    policy: Policy
    gpus: Providers
    nodes: list[Json]
    fleet: Fleet

    @classmethod
    async def read(cls, api: KubeApi, namespace: str) -> "Subject":
        report = await read_report(api, namespace)
        reported = (report or {}).get("settings", {})
        known = Labs.class_trait_names(config=True)
        # The hub may be of a later version than this command.
        settings = Labs.load(Config(Labs={key: reported[key] for key in known if key in reported}))
        policy = settings.policy((report or {}).get("home_storage_class"))
        gpus = settings.providers()
        fleet = Fleet(policy.pools)
        nodes = (await api.get(NODES.path()))["items"]
        for each in (await api.find(RESOURCE_SLICES.path()) or {}).get("items", ()):
            gpus.dra.put_slice(each)
        for node in nodes:
            fleet.put(read_node(node, read_cards(node, gpus) or (), policy.passing_taints))
        return cls(api, report, settings, settings.site(namespace), policy, gpus, nodes, fleet)

    @property
    def apply_manifests(self) -> str:
        site = self.site
        flags = ""
        if site.service_account != Site.service_account:
            flags += f" --service-account {site.service_account}"
        if site.custom_prefix:
            flags += f" --prefix {site.custom_prefix}"
        if self.settings.pod_security:
            flags += f" --pod-security {self.settings.pod_security}"
        if self.settings.kubeflow_pipelines:
            flags += " --kubeflow-pipelines"
        if self.settings.kueue_cluster_queue:
            flags += " --kueue"
        return f"labspawner manifests --namespace {site.namespace}{flags} | kubectl apply -f -"
