"""Check an installation, and say how to fix what is wrong."""

import argparse
import asyncio
import json
import textwrap
from dataclasses import asdict

NAME = "doctor"
_WIDTH = 100


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-n", "--namespace", default="jupyterhub", help="the hub's namespace (default: %(default)s)"
    )
    parser.add_argument(
        "--kubeconfig", metavar="FILE", help="by default, the one that kubectl uses"
    )
    parser.add_argument("--context", help="a context of the kubeconfig")
    parser.add_argument(
        "--gpu-test", action="store_true", help="run a short CUDA pod on each kind of NVIDIA card"
    )
    parser.add_argument(
        "--gpu-test-image",
        default="python:3.12-slim",
        metavar="IMAGE",
        help="any image with python3 and glibc (default: %(default)s)",
    )
    parser.add_argument("--json", action="store_true", help="print the findings as JSON")


def run(given: argparse.Namespace) -> int:
    from labspawner.doctor import examine
    from labspawner.doctor.findings import Status

    image = given.gpu_test_image if given.gpu_test else None
    try:
        findings = asyncio.run(examine(given.namespace, given.kubeconfig, given.context, image))
    except KeyboardInterrupt:
        return 130
    is_sound = all(each.status is not Status.FAILED for each in findings)
    if given.json:
        print(json.dumps({"ok": is_sound, "findings": list(map(asdict, findings))}, indent=2))
    else:
        for each in findings:
            head = f"{each.status:<8}{each.check:<15}"
            indent = " " * len(head)
            print(
                textwrap.fill(each.message, _WIDTH, initial_indent=head, subsequent_indent=indent)
            )
            if each.remedy:
                # Not wrapped, so that a command in it can be copied.
                print(textwrap.indent(each.remedy, indent))
    return 0 if is_sound else 1
