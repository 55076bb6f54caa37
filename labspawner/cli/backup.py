"""Read a cluster's objects from kubectl, and print this hub's in a form that restores them."""

import argparse
import json
import sys
from collections import Counter

NAME = "backup"
_SOURCE = "kubectl get namespaces,pv,pvc,labs --all-namespaces --output json"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = f"example: {_SOURCE} | labspawner backup > objects.json"
    parser.add_argument(
        "-n", "--namespace", default="jupyterhub", help="the hub's namespace (default: %(default)s)"
    )


def run(given: argparse.Namespace) -> int:
    from labspawner.cluster.client.labelling import Site
    from labspawner.cluster.install.backup import objects_to_save

    try:
        items = json.loads(b"" if sys.stdin.isatty() else sys.stdin.buffer.read())["items"]
        saved = objects_to_save(items, Site(given.namespace))
    except (KeyError, TypeError, ValueError):
        print(f"Its input must be what this prints: {_SOURCE}", file=sys.stderr)
        return 1
    counts = Counter(each["kind"] for each in saved)
    backed = sum("volumeName" in each["spec"] for each in saved)
    # A backup that is silently empty, or has claims without their volumes, is worse than none.
    if not counts["Namespace"]:
        print(f"There is no lab of a hub in the namespace {given.namespace}.", file=sys.stderr)
        return 1
    if backed > counts["PersistentVolume"]:
        print(f"Its input lacks persistent volumes. Give it all of: {_SOURCE}", file=sys.stderr)
        return 1
    print(json.dumps({"apiVersion": "v1", "kind": "List", "items": saved}, indent=1))
    print(", ".join(f"{kind}: {count}" for kind, count in counts.items()), file=sys.stderr)
    return 0
