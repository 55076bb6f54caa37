"""The operator's settings, `c.Labs`."""

import re
from collections.abc import Callable, Collection, Iterable, Mapping
from datetime import timedelta
from difflib import get_close_matches
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import urlsplit

from pydantic import TypeAdapter, ValidationError
from sqlalchemy.exc import ArgumentError
from traitlets import Bool, Dict, Enum, Float, Int, List, TraitError, Unicode
from traitlets.config import Config, Configurable

from labspawner.cluster.client.labelling import Site
from labspawner.cluster.gpus import Providers, hami
from labspawner.cluster.metrics.prometheus import Prometheus
from labspawner.cluster.objects import kubeflow, kueue, references
from labspawner.cluster.objects.namespace_settings import NamespaceSettings
from labspawner.core.base.fields import Budget, Name, ShortText, findings
from labspawner.core.base.resources import Resources
from labspawner.core.model.policy import (
    DEFAULT_SIZES,
    DEFAULT_TENANT,
    Configuration,
    NoLab,
    Partition,
    Policy,
)
from labspawner.core.model.site_storage import SiteVolume
from labspawner.history.database import Database, default_url
from labspawner.history.notices import Notice
from labspawner.hub.config import shapes
from labspawner.hub.config.channels import deliverer
from labspawner.locales import languages

Parsed = TypeVar("Parsed")

COPY_SETTINGS = {
    references.SECRET: "copied_secrets",
    references.CONFIG_MAP: "copied_config_maps",
    references.SERVICE_ACCOUNT: "copied_service_accounts",
}
_LONGEST_DAYS = 36_500
_OBJECT_NAME = re.compile(r"[a-z0-9]([-.a-z0-9]{0,251}[a-z0-9])?")


class SettingsError(Exception):
    """A setting that the hub cannot start with. The message names it."""


class Labs(Configurable):
    sizes = Dict(
        default_value={name: budget.compact() for name, budget in DEFAULT_SIZES.items()},
        help="The sizes on offer, each with `cpu`, `memory`, `disk` and optionally `vram`. "
        "Existing labs keep their budgets when this changes.",
    ).tag(config=True)

    default_size = Unicode(
        help="The size that is preselected. By default M, or else the first."
    ).tag(config=True)

    tenants = Dict(
        help="Organisations, each with its hub `groups` and an optional `limit` over all its labs. "
        "Optional too: `creators`, the groups that may create labs; `sizes`, those they may "
        "choose; `custom_resources`, which is true unless `sizes` is given; "
        "`labs_per_person`, 10 by default; a [`guarantee`](guarantees.md) of cards by model; and "
        "`spare_jobs`, false to turn those off. "
        "With none there is one, `default`, that holds everyone and has no limit."
    ).tag(config=True)

    allow_anyway = Bool(
        True, help="Whether a lab may be created or grown beyond what is free at that moment."
    ).tag(config=True)

    no_lab = Enum(
        [choice.value for choice in NoLab],
        default_value=NoLab.ON.value,
        help="Whether servers may start outside every lab, as with stock KubeSpawner: "
        "`on`, `cpu-only` or `off`.",
    ).tag(config=True)

    launch_defaults = Dict(
        help="`cpu`, `memory` and `workspace` for a launch whose options and environment give "
        "none. By default 1, 4Gi and 10Gi."
    ).tag(config=True)

    sidecar_defaults = Dict(
        help="`cpu` and `memory` for a container that declares none. By default 100m and 128Mi."
    ).tag(config=True)

    storage_classes = List(
        Unicode(),
        help="The storage classes that labs may use. By default, the cluster's default class and "
        "`KubeSpawner.storage_class`.",
    ).tag(config=True)

    shared_storage_classes = List(
        Unicode(),
        help="Storage classes that serve ReadWriteMany, for data volumes. Labs may use them. "
        "Allowed classes of well-known NFS, CephFS and cloud file provisioners count without this.",
    ).tag(config=True)

    site_volumes = Dict(
        help="[The site's own storage](site-storage.md), by name: each has `nfs` or `csi` and "
        "a `mount_path`, and optionally `sub_path`, `read_only`, `tenants` and `labs`."
    ).tag(config=True)
    site_claims = Dict(
        help="[What labs mount in place of a claim](site-storage.md#static-claims) of the hub's "
        "namespace, by its name: `nfs` or `csi`. A claim that is bound to NFS needs no entry."
    ).tag(config=True)
    keep_site_homes = Bool(
        True,
        help="Whether a home on a static claim that labs can mount is also the home in a lab. "
        "With false, each notebook gets a workspace.",
    ).tag(config=True)
    site_options = Dict(
        help="[Keys of `user_options` for your own code](existing-hubs.md#your-own-options), "
        "by name: each has `choices` or a `pattern`, and optionally `title` and `default`."
    ).tag(config=True)
    end_warning_days = Float(
        7,
        min=0,
        max=_LONGEST_DAYS,
        help="How long before a lab or a membership ends its members are told.",
    ).tag(config=True)
    group_grace_hours = Float(
        72,
        min=0,
        max=_LONGEST_DAYS * 24,
        help="How long running work goes on after its user drops out of the group that let "
        "them launch it. New launches are refused at once.",
    ).tag(config=True)

    former_member_days = Float(
        30,
        min=0,
        max=_LONGEST_DAYS,
        help="How long a former member's workspace is safe from deletion by the lab's owners.",
    ).tag(config=True)

    trash_days = Float(
        7,
        min=0,
        max=_LONGEST_DAYS,
        help="How long a deleted volume, workspace or lab can be brought back. With 0 a deletion "
        "is for good at once.",
    ).tag(config=True)

    history_url = Unicode(
        help="The SQLAlchemy URL of the history database. By default `labspawner.sqlite` beside "
        "the hub's SQLite file, or in the hub's working folder. It may be the hub's own PostgreSQL."
    ).tag(config=True)

    history_days = Float(
        365,
        min=0,
        max=_LONGEST_DAYS,
        help="How long events and usage stay in the history database.",
    ).tag(config=True)

    gpu_prices = Dict(
        help="What an hour of one whole card costs, by model, for "
        "[charge-back](usage-reports.md#charge-back)."
    ).tag(config=True)
    currency = Unicode(help="What reports write beside a cost, such as `EUR`.").tag(config=True)

    partitions = Dict(
        help="[Classes of launch](limits.md#partitions), by name. Each can have "
        "the most `cpu`, `memory`, `vram` and `gpus` of one launch, a time limit in `hours`, "
        "and a `priority` in the waitlist."
    ).tag(config=True)
    default_partition = Unicode(
        help="The partition of a launch that names none. By default the first."
    ).tag(config=True)
    person_limit = Dict(
        help="The most `cpu`, `memory`, `vram`, `gpus` and `running` notebooks and jobs that "
        "one person can have at a time, over all labs and their servers outside labs."
    ).tag(config=True)
    spare_jobs = Bool(
        True, help="Whether [spare jobs](spare-jobs.md) may use what is idle, beyond the caps."
    ).tag(config=True)
    spare_grace_seconds = Int(
        60,
        min=0,
        max=600,
        help="The most `grace_seconds` of a spare job, and so about how long other work waits for "
        "one to give way.",
    ).tag(config=True)
    booking_hours = Float(
        0,
        min=0,
        max=1_000_000,
        help="The card-hours that one lab may have [booked](bookings.md) ahead. 0 is none.",
    ).tag(config=True)
    booking_days = Float(30, min=0, max=3650, help="How far ahead a booking may begin.").tag(
        config=True
    )
    booking_unused_minutes = Float(
        30,
        min=0,
        max=_LONGEST_DAYS,
        help="A booking that nothing has used this long after its start is given back. 0 is never.",
    ).tag(config=True)
    wait_hours = Float(
        72, min=0, max=_LONGEST_DAYS, help="How long a notebook stays in the waitlist."
    ).tag(config=True)
    lease_hours = Float(
        0,
        min=0,
        max=_LONGEST_DAYS,
        help="The [lease](limits.md#leases) of a GPU notebook, which renews while nobody waits. "
        "0 is none.",
    ).tag(config=True)
    idle_gpu_minutes = Float(
        0,
        min=0,
        max=_LONGEST_DAYS,
        help="A notebook whose GPU is known to be idle for this long is stopped. 0 is never. "
        "It needs `prometheus_url`.",
    ).tag(config=True)
    warning_minutes = Float(
        30,
        min=0,
        max=_LONGEST_DAYS,
        help="How long before a lease or a limit stops a notebook its user is told.",
    ).tag(config=True)
    notify_urls = List(
        Unicode(),
        help="[Apprise addresses](operating.md#notices) to which notices also go, with `{user}` "
        "for the person's name. It needs the `apprise` extra.",
    ).tag(config=True)
    notify_language = Enum(
        list(languages()),
        default_value="en",
        help="The language of the notices sent to `notify_urls`: `en`, `es` or `pt`.",
    ).tag(config=True)
    configurations = Dict(
        help="[Bundles that users can tick](configurations.md), by name: each can have `title`, "
        "`description`, `environment`, `labels`, `volumes`, `volume_mounts` and `service_account`."
    ).tag(config=True)
    kubeflow_pipelines = Bool(
        False,
        help="Whether to offer the configuration "
        "[`kubeflow-pipelines`](configurations.md#kubeflow-pipelines).",
    ).tag(config=True)
    pipeline_defaults = Dict(
        help="With `kubeflow_pipelines`, `cpu` and `memory` for a container of a pipeline's step "
        "that declares none. By default 500m and 2Gi."
    ).tag(config=True)
    kueue_cluster_queue = Unicode(
        help="The ClusterQueue of [Kueue](kueue.md) that each lab's LocalQueue leads to. "
        "`{tenant}` is the lab's tenant. With none, labs get no queue."
    ).tag(config=True)
    pipelines_url = Unicode(
        help="The address of a Pipelines link in each lab's menu. `{namespace}` is the lab's."
    ).tag(config=True)
    gpu_nodes: List[Any] = List(
        help="The cards of [nodes that have no feature labels](gpus.md#nodes-without-labels): "
        "each entry has `vram`, and optionally `model`, `labels`, `resource` and `shares`."
    ).tag(config=True)

    autoscaled_pools = Dict(
        help="[Nodes that an autoscaler adds](clouds.md#autoscaled-pools), by name: each has "
        "`labels`, `cpu` and `memory`, and optionally `gpus`, `taints` and `max_nodes`."
    ).tag(config=True)

    bind_placement = Bool(
        True,
        help="Whether a pod is [held to the node and cards](placement.md) that the hub chose. With "
        "false the scheduler chooses, and may take a card that is kept for a waiter.",
    ).tag(config=True)

    passing_taints = List(
        Unicode(),
        help="The starts of the keys of more [taints that pass](clouds.md#nodes-that-are-away), so "
        "that work waits for such a node and is not refused for good.",
    ).tag(config=True)

    notebook_kit = Bool(
        True,
        help="Whether labs' pods get [the `lab` command, its token and the JupyterLab extension]"
        "(jupyterlab.md). Without them, only jobs can have variables and secrets.",
    ).tag(config=True)

    default_fs_group = Bool(
        True,
        help="Whether a pod with volumes gets `fsGroup: 100` if `KubeSpawner.fs_gid` is not set. "
        "False on [OpenShift](clouds.md#openshift), which chooses the group itself.",
    ).tag(config=True)

    gpu_runtime_class = Unicode(
        help="The RuntimeClass for pods with an NVIDIA GPU, where NVIDIA's runtime is not the "
        "nodes' default. Usually `nvidia`."
    ).tag(config=True)

    slow_start_minutes = Float(
        60,
        min=0,
        max=_LONGEST_DAYS,
        help="How long a start may spend fetching its image, waiting for a new node or a volume, "
        "or in a queue. That time does not count towards `Spawner.start_timeout`.",
    ).tag(config=True)

    prometheus_url = Unicode(
        help="A Prometheus that scrapes DCGM's exporter or HAMi's monitor, for real VRAM and GPU "
        "use. It may hold a user name and password."
    ).tag(config=True)

    prometheus_token_file = Unicode(
        help="A file with a bearer token for Prometheus. It is read for each query."
    ).tag(config=True)

    prometheus_ca_file = Unicode(
        help="A file with the certificates that Prometheus' own is checked against, in place of "
        "the system's."
    ).tag(config=True)

    prometheus_headers = Dict(
        help="More headers for each query of Prometheus, such as `X-Scope-OrgID`."
    ).tag(config=True)

    usage_seconds = Float(
        30, min=1, max=3600, help="How often metrics-server and Prometheus are asked."
    ).tag(config=True)

    copied_secrets = List(
        Unicode(),
        help="Secrets of the hub's namespace that notebooks need, such as pull secrets. Each lab "
        "gets a copy that is kept current. One that does not exist is skipped, and "
        "`doctor` fails if notebooks name it.",
    ).tag(config=True)

    copied_config_maps = List(Unicode(), help="As `copied_secrets`, for ConfigMaps.").tag(
        config=True
    )

    copied_service_accounts = List(
        Unicode(),
        help="As `copied_secrets`, for ServiceAccounts, with their annotations but not their "
        "role bindings.",
    ).tag(config=True)

    pod_security = Enum(
        ["", "baseline", "restricted"],
        default_value="",
        help="`baseline` or `restricted`: the Pod Security level that every lab enforces.",
    ).tag(config=True)

    hami_scheduler = Unicode(
        hami.DEFAULT_SCHEDULER, help="The name of HAMi's scheduler, which GPU pods are sent to."
    ).tag(config=True)

    hami_resources = Dict(
        help="[HAMi's resource names](gpus.md#hami), if they are not its defaults: `count`, "
        "`memory`, `percentage` and `cores`."
    ).tag(config=True)

    hami_memory_factor = Int(
        1, min=1, max=65536, help="HAMi's `memoryFactor`: the MiB in one unit of its memory."
    ).tag(config=True)

    hami_memory_scaling = Float(
        1,
        min=0.01,
        max=100,
        help="HAMi's `deviceMemoryScaling`, by which a card's real size is worked out where no "
        "label or model tells it.",
    ).tag(config=True)

    hami_oversubscribe = Bool(
        False, help="Whether a card counts as large as HAMi says, even beyond its real VRAM."
    ).tag(config=True)

    namespace_prefix = Unicode(
        help="The start of each lab's namespace. By default the hub's namespace and `-lab-`. "
        "Give the same to `labspawner manifests --prefix`."
    ).tag(config=True)

    service_account = Unicode(
        "hub",
        help="The hub's ServiceAccount. Give the same to `labspawner manifests --service-account`.",
    ).tag(config=True)

    @classmethod
    def load(cls, config: Config) -> "Labs":
        refuse_unknown_keys(config, cls.__name__, cls.class_trait_names(config=True))
        try:
            return cls(config=config)
        except TraitError as error:
            raise SettingsError(f"Labs: {error}") from error

    def policy(self, home_storage_class: str | None = None) -> Policy:
        sizes = self._parse("sizes", dict[ShortText, Budget])
        if not sizes:
            raise SettingsError("Labs.sizes: Give at least one size.")
        default_size = self.default_size or ("M" if "M" in sizes else next(iter(sizes)))
        if default_size not in sizes:
            raise SettingsError(
                f"Labs.default_size: There is no size {default_size!r}. "
                f"Labs.sizes has {', '.join(sizes)}."
            )
        tenants = self._parse("tenants", dict[Name, shapes.TenantShape]) or {
            DEFAULT_TENANT: shapes.TenantShape()
        }
        for name, tenant in tenants.items():
            if unknown := set(tenant.sizes or ()) - sizes.keys():
                raise SettingsError(
                    f"Labs.tenants.{name}.sizes: There is no size {min(unknown)!r}."
                )
        launch = self._parse("launch_defaults", shapes.LaunchDefaultsShape)
        sidecar = self._parse("sidecar_defaults", shapes.SidecarDefaultsShape)
        steps = self._parse("pipeline_defaults", shapes.PipelineDefaultsShape)
        return Policy(
            sizes={name: budget.resources() for name, budget in sizes.items()},
            default_size=default_size,
            tenants={name: tenant.named(name) for name, tenant in tenants.items()},
            allow_anyway=self.allow_anyway,
            no_lab=NoLab(self.no_lab),
            launch_defaults=Resources(launch.cpu, launch.memory, disk=launch.workspace),
            sidecar_defaults=Resources(sidecar.cpu, sidecar.memory),
            storage_classes=tuple(self.storage_classes),
            shared_storage_classes=tuple(self.shared_storage_classes),
            home_storage_class=home_storage_class,
            group_grace=timedelta(hours=self.group_grace_hours),
            former_member_period=timedelta(days=self.former_member_days),
            trash_period=timedelta(days=self.trash_days),
            pools=tuple(pool.named(name) for name, pool in self._pools.items()),
            slow_start=timedelta(minutes=self.slow_start_minutes),
            partitions=self._partitions(),
            person_limit=self._parse("person_limit", shapes.PersonLimitShape).limit(),
            configurations=self._configurations(),
            longest_wait=timedelta(hours=self.wait_hours),
            lease=timedelta(hours=self.lease_hours) or None,
            idle_limit=timedelta(minutes=self.idle_gpu_minutes) or None,
            warning=timedelta(minutes=self.warning_minutes),
            site_volumes=self._site_volumes(tenants),
            site_claims={
                name: each.source()
                for name, each in self._parse(
                    "site_claims", dict[ShortText, shapes.VolumeSourceShape]
                ).items()
            },
            keeps_site_homes=self.keep_site_homes,
            site_options={
                key: each.named(key)
                for key, each in self._parse(
                    "site_options", dict[shapes.SiteKey, shapes.SiteOptionShape]
                ).items()
            },
            end_warning=timedelta(days=self.end_warning_days),
            binds_placement=self.bind_placement,
            passing_taints=tuple(self._parse("passing_taints", list[ShortText])),
            fs_group=self.default_fs_group,
            has_kit=self.notebook_kit,
            pipeline_defaults=Resources(steps.cpu, steps.memory),
            pipelines_url=self.web_address("pipelines_url"),
            prices=shapes.by_model(self._parse("gpu_prices", dict[ShortText, shapes.Price])),
            currency=self.currency,
            spare_jobs=self.spare_jobs,
            spare_grace=timedelta(seconds=self.spare_grace_seconds),
            booking_hours=self.booking_hours,
            booking_horizon=timedelta(days=self.booking_days),
            booking_unused=timedelta(minutes=self.booking_unused_minutes) or None,
        )

    @property
    def retention(self) -> timedelta:
        return timedelta(days=self.history_days)

    def history(self, config: Config) -> Database:
        try:
            return Database(self.history_url or default_url(config.JupyterHub.get("db_url", "")))
        except ImportError as error:
            raise SettingsError(
                f"Labs.history_url: Its driver is not installed ({error})."
            ) from None
        except (ArgumentError, ValueError):
            # Without the error's text, which can repeat a password.
            raise SettingsError(
                "Labs.history_url: It is not a database URL that SQLAlchemy knows."
            ) from None

    def site(self, hub_namespace: str) -> Site:
        site = Site(hub_namespace, self.service_account, self.namespace_prefix)
        settings = {
            "namespace": "KubeSpawner.namespace",
            "service_account": "Labs.service_account",
            "prefix": "Labs.namespace_prefix",
        }
        if faults := site.faults():
            raise SettingsError(" ".join(f"{settings[key]}: {faults[key]}" for key in faults))
        return site

    def providers(self) -> Providers:
        names = self._parse("hami_resources", shapes.HamiResourcesShape)
        return Providers.standard(
            hami.Hami(
                self.hami_scheduler,
                hami.ResourceNames(**names.model_dump()),
                self.hami_memory_factor,
                self.hami_memory_scaling,
                self.hami_oversubscribe,
            ),
            [pool.gpus.on(pool.labels) for pool in self._pools.values() if pool.gpus],
            [each.on(each.labels) for each in self._parse("gpu_nodes", list[shapes.GpuNodesShape])],
            self.gpu_runtime_class,
        )

    def namespace_settings(self, notebook_labels: Mapping[str, str]) -> NamespaceSettings:
        copied = set()
        for kind, setting in COPY_SETTINGS.items():
            for name in getattr(self, setting):
                if not _OBJECT_NAME.fullmatch(name):
                    raise SettingsError(f"Labs.{setting}: {name!r} is not a Kubernetes name.")
                copied.add(references.Reference(kind, name))
        queue = self.kueue_cluster_queue
        if queue and not _OBJECT_NAME.fullmatch(queue.replace(kueue.TENANT, DEFAULT_TENANT)):
            raise SettingsError(
                f"Labs.kueue_cluster_queue: {queue!r} is not a Kubernetes name. "
                f"Only {kueue.TENANT} is filled in."
            )
        return NamespaceSettings(
            notebook_labels, frozenset(copied), self.pod_security, self.kubeflow_pipelines, queue
        )

    def prometheus(self) -> Prometheus | None:
        if not (url := self.web_address("prometheus_url")):
            if self.prometheus_token_file or self.prometheus_ca_file or self.prometheus_headers:
                raise SettingsError(
                    "Labs.prometheus_url: The other settings for Prometheus need it."
                )
            return None
        headers = self._parse("prometheus_headers", dict[shapes.HeaderName, Any])
        for name, value in headers.items():
            # Without the value, which may be a token.
            if not (isinstance(value, str) and value.isascii() and value.isprintable()):
                raise SettingsError(
                    f"Labs.prometheus_headers.{name}: It must be one line of text. "
                    "Put a number in quotes."
                )
        ways_in = [
            urlsplit(url).username,
            self.prometheus_token_file,
            "authorization" in map(str.lower, headers),
        ]
        if sum(map(bool, ways_in)) > 1:
            raise SettingsError(
                "Labs.prometheus_url: Give only one of a user name in it, "
                "Labs.prometheus_token_file and an Authorization header."
            )
        if self.prometheus_token_file and not Path(self.prometheus_token_file).is_file():
            # Without its name, in case the token itself was given.
            raise SettingsError("Labs.prometheus_token_file: There is no such file.")
        try:
            return Prometheus(url, self.prometheus_token_file, self.prometheus_ca_file, headers)
        except OSError as error:
            raise SettingsError(f"Labs.prometheus_ca_file: It cannot be used ({error}).") from None

    def web_address(self, setting: str) -> str:
        address: str = getattr(self, setting)
        if address and not address.startswith(("http://", "https://")):
            raise SettingsError(f"Labs.{setting}: It must start with http:// or https://.")
        try:
            urlsplit(address)
        except ValueError:
            raise SettingsError(f"Labs.{setting}: It is not a web address.") from None
        return address

    def deliverer(self) -> Callable[[Notice], bool] | None:
        try:
            return (
                deliverer(self.notify_urls, languages()[self.notify_language])
                if self.notify_urls
                else None
            )
        except ImportError:
            raise SettingsError("Labs.notify_urls: Install labspawner[apprise] for it.") from None
        except ValueError as error:
            raise SettingsError(f"Labs.notify_urls: {error}") from None

    def without_secrets(self) -> dict[str, Any]:
        # Addresses hold passwords, and so can the operator's pieces of manifests.
        secret = ("_url", "_urls", "_headers", "configurations", "site_volumes", "site_claims")
        names = (name for name in self.trait_names(config=True) if not name.endswith(secret))
        return {name: getattr(self, name) for name in names}

    def _site_volumes(self, tenants: Collection[str]) -> tuple[SiteVolume, ...]:
        given = self._parse("site_volumes", dict[Name, shapes.SiteVolumeShape])
        for name, each in given.items():
            if unknown := set(each.tenants) - set(tenants):
                raise SettingsError(
                    f"Labs.site_volumes.{name}.tenants: There is no tenant {min(unknown)!r}."
                )
        return tuple(each.named(name) for name, each in given.items())

    def _partitions(self) -> dict[str, Partition]:
        given = self._parse("partitions", dict[Name, shapes.PartitionShape])
        if self.default_partition not in ("", *given):
            raise SettingsError(
                f"Labs.default_partition: There is no partition {self.default_partition!r}."
            )
        names = sorted(given, key=lambda name: name != self.default_partition)
        return {name: given[name].named(name) for name in names}

    def _configurations(self) -> dict[str, Configuration]:
        given = self._parse("configurations", dict[Name, shapes.ConfigurationShape])
        if self.kubeflow_pipelines and not self.pod_security:
            raise SettingsError(
                "Labs.kubeflow_pipelines: It lets members create pods, so it needs "
                "Labs.pod_security = 'baseline'."
            )
        if self.pipeline_defaults and not self.kubeflow_pipelines:
            raise SettingsError("Labs.pipeline_defaults: It needs Labs.kubeflow_pipelines = True.")
        shipped = {kubeflow.NAME: kubeflow.CONFIGURATION} if self.kubeflow_pipelines else {}
        return shipped | {name: each.named(name) for name, each in given.items()}

    @property
    def _pools(self) -> dict[str, shapes.PoolShape]:
        return self._parse("autoscaled_pools", dict[Name, shapes.PoolShape])

    def _parse(self, setting: str, shape: type[Parsed]) -> Parsed:
        try:
            return TypeAdapter(shape).validate_python(getattr(self, setting))
        except ValidationError as error:
            faults = (f"Labs.{setting}.{path}: {text}" for path, text in findings(error))
            keys = ", ".join(getattr(shape, "model_fields", ()))
            hint = [f"Labs.{setting} takes {keys}."] if keys else []
            raise SettingsError(" ".join([*faults, *hint])) from None


def refuse_unknown_keys(config: Mapping[str, Any], section: str, known: Iterable[str]) -> None:
    """Raise for a misspelt key. traitlets only warns, and the hub would run without the setting."""
    known = list(known)
    for key in config.get(section, {}):
        if key not in known:
            hint = "".join(f" Did you mean {near}?" for near in get_close_matches(key, known, 1))
            raise SettingsError(f"{section}.{key}: There is no such setting.{hint}")
