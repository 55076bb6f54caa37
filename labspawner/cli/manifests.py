"""Print the CRDs and the hub's rights, for `kubectl apply -f -`."""

import argparse
import re
import sys

NAME = "manifests"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-n", "--namespace", default="jupyterhub", help="the hub's namespace (default: %(default)s)"
    )
    parser.add_argument(
        "--service-account",
        default="hub",
        metavar="NAME",
        help="the hub's ServiceAccount, as in Labs.service_account (default: %(default)s)",
    )
    parser.add_argument(
        "--prefix",
        default="",
        help="the start of labs' namespaces, as in Labs.namespace_prefix (default: NAMESPACE-lab-)",
    )
    parser.add_argument(
        "--allow-host-paths", action="store_true", help="let pods in labs mount hostPath volumes"
    )
    parser.add_argument(
        "--pod-security",
        choices=["baseline", "restricted"],
        default="",
        help="keep the hub from making a lab without this level, as in Labs.pod_security",
    )
    parser.add_argument(
        "--kubeflow-pipelines",
        action="store_true",
        help="let the hub give labs Kubeflow's pipelines role, for Labs.kubeflow_pipelines",
    )
    parser.add_argument(
        "--kueue",
        action="store_true",
        help="let the hub give each lab a LocalQueue, for Labs.kueue_cluster_queue",
    )
    parser.add_argument(
        "--cordon-nodes",
        action="store_true",
        help="let the hub cordon a node in maintenance, which also keeps others' pods off it",
    )
    parser.add_argument(
        "--hook-resource",
        action="append",
        default=[],
        type=_resource,
        metavar="RESOURCE",
        help="let your hooks read and write this resource in labs, such as services or "
        "ingresses.networking.k8s.io (can be repeated)",
    )


def _resource(text: str) -> str:
    if not re.fullmatch(r"[a-z0-9]+(/[a-z]+)?(\.[-a-z0-9]+)*", text):
        raise argparse.ArgumentTypeError(
            f"{text!r} is not one resource's plural name, with its API group after a dot"
        )
    return text


def run(given: argparse.Namespace) -> int:
    import yaml

    from labspawner.cluster.client.labelling import Site
    from labspawner.cluster.install.manifests import manifests

    site = Site(given.namespace, given.service_account, given.prefix)
    flags = {
        "namespace": "--namespace",
        "service_account": "--service-account",
        "prefix": "--prefix",
    }
    if faults := site.faults():
        for field, fault in faults.items():
            print(f"labspawner manifests: {flags[field]}: {fault}", file=sys.stderr)
        return 2
    documents = manifests(
        site,
        allow_host_paths=given.allow_host_paths,
        pod_security=given.pod_security,
        pipelines=given.kubeflow_pipelines,
        kueue=given.kueue,
        cordon=given.cordon_nodes,
        hook_resources=given.hook_resource,
    )
    yaml.safe_dump_all(documents, sys.stdout, sort_keys=False, width=1000)
    return 0
