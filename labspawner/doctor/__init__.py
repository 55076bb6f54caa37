"""The checks of `labspawner doctor`. Only the GPU test writes anything."""

from collections.abc import AsyncIterator, Callable
from functools import partial
from os import environ

import yaml
from kubernetes_asyncio import config
from kubernetes_asyncio.client import ApiClient

from labspawner.cluster.client.api import KubeApi, KubeError
from labspawner.cluster.client.labelling import Site
from labspawner.doctor import (
    gpu_chain,
    gpu_test,
    hami_settings,
    installation,
    neighbours,
    network,
    prices,
    promises,
    storage,
)
from labspawner.doctor.findings import Finding, failed, ok
from labspawner.doctor.subject import Subject
from labspawner.hub.config.settings import SettingsError

Check = Callable[[Subject], AsyncIterator[Finding]]

_CHECKS: dict[str, Check] = {
    "crd": installation.crd,
    "rights": installation.rights,
    "policy": installation.policy,
    "hub": installation.hub,
    "pod-settings": installation.pod_settings,
    "network": network.policies,
    "storage": storage.classes,
    "gpu-nodes": gpu_chain.nodes,
    "device-plugin": gpu_chain.device_plugin,
    "gpu-labels": gpu_chain.labels,
    "hami": hami_settings.check,
    "dra": gpu_chain.dra,
    "runtime-class": gpu_chain.runtime_class,
    "gpu-scheduler": gpu_chain.scheduler,
    "exporter": gpu_chain.exporter,
    "metrics-server": installation.metrics_server,
    "no-lab": installation.no_lab,
    "guarantees": promises.check,
    "prices": prices.check,
    "kueue": neighbours.kueue,
    "karpenter": neighbours.karpenter,
    "openshift": neighbours.openshift,
}
_AS_AN_ADMIN = "Run this with a cluster admin's kubeconfig, or name one with --kubeconfig."


async def examine(
    namespace: str, kubeconfig: str | None, context: str | None, gpu_test_image: str | None
) -> list[Finding]:
    if fault := Site(namespace).faults().get("namespace"):
        return [failed("cluster", fault, "Give the hub's namespace with --namespace.")]
    try:
        api = await _connect(kubeconfig, context)
    except (config.ConfigException, OSError, TypeError, ValueError, yaml.YAMLError) as error:
        # A parser's own text quotes the file, and so perhaps a token.
        cause = type(error).__name__ if isinstance(error, yaml.YAMLError) else error
        return [failed("cluster", f"There is no usable kubeconfig: {cause}", _AS_AN_ADMIN)]
    try:
        version = (await api.get("/version"))["gitVersion"]
        subject = await Subject.read(api, namespace)
        checks = dict(_CHECKS)
        if gpu_test_image:
            checks["gpu-test"] = partial(gpu_test.run, image=gpu_test_image)
        findings = [ok("cluster", f"Kubernetes {version} answers.")]
        for name, check in checks.items():
            findings += await _run(name, check, subject)
    except KubeError as error:
        return [failed("cluster", f"Cannot read the cluster: {error}", _AS_AN_ADMIN)]
    except SettingsError as error:
        return [
            failed(
                "hub",
                f"Cannot read the hub's settings: {error}",
                "Use the hub's version of labspawner.",
            )
        ]
    finally:
        await api.close()
    return findings


async def _run(name: str, check: Check, subject: Subject) -> list[Finding]:
    try:
        return [finding async for finding in check(subject)]
    except KubeError as error:
        return [failed(name, f"Cannot check this: {error}", _AS_AN_ADMIN)]


async def _connect(kubeconfig: str | None, context: str | None) -> KubeApi:
    kubeconfig = kubeconfig or environ.get("KUBECONFIG")
    if not (kubeconfig or context) and "KUBERNETES_SERVICE_HOST" in environ:
        config.load_incluster_config()
        return KubeApi(ApiClient())
    return KubeApi(await config.new_client_from_config(kubeconfig, context, persist_config=False))
