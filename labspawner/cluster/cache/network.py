"""The rules of every lab's network policy, kept current with what they are made from."""

from collections.abc import Callable

from labspawner.cluster.client.api import ENDPOINT_SLICES, NETWORK_POLICIES, Json
from labspawner.cluster.client.labelling import Site
from labspawner.cluster.client.watch import Ref, Watch
from labspawner.cluster.objects import kubeflow
from labspawner.cluster.objects.namespace_settings import NamespaceSettings
from labspawner.cluster.objects.network import network_policy_spec


class NetworkRules:
    def __init__(
        self, site: Site, settings: NamespaceSettings, on_change: Callable[[], None]
    ) -> None:
        self._site = site
        self._settings = settings
        self._on_change = on_change
        self._at_home: dict[str, Json] = {}
        """The specs of the policies in the hub's namespace."""
        self._api_server: Json = {}
        self.spec = self._work_out()

    def watches(self, make: Callable[..., Watch]) -> list[Watch]:
        watches = [make(NETWORK_POLICIES.path(self._site.namespace), self._put, self._drop)]
        if self._settings.pipelines:
            namespace, name = kubeflow.API_SERVER
            watches.append(
                make(
                    ENDPOINT_SLICES.path(namespace),
                    self._put_api_server,
                    lambda _ref: self._put_api_server({}),
                    fields=f"metadata.name={name}",
                    is_optional=True,
                )
            )
        return watches

    def _put(self, policy: Json) -> None:
        self._at_home[policy["metadata"]["name"]] = policy["spec"]
        self._follow()

    def _drop(self, ref: Ref) -> None:
        self._at_home.pop(ref.name, None)
        self._follow()

    def _put_api_server(self, endpoints: Json) -> None:
        self._api_server = endpoints
        self._follow()

    def _follow(self) -> None:
        if (spec := self._work_out()) != self.spec:
            self.spec = spec
            self._on_change()

    def _work_out(self) -> Json:
        at_home = [spec for _name, spec in sorted(self._at_home.items())]
        spec = network_policy_spec(self._site, at_home, self._settings.notebook_labels)
        if self._settings.pipelines:
            spec["egress"] = [*spec.get("egress", ()), *kubeflow.egress(self._api_server)]
        return spec
