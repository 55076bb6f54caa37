"""The hub's image has all that the hub can be set to import."""

import re
import sys
from importlib.metadata import packages_distributions, requires
from pathlib import Path

import grimp
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

DOCKERFILE = (Path(__file__).parents[2] / "helm-values" / "Dockerfile").read_text()


def with_dependencies(name):
    needed = [each for each in map(Requirement, requires(name) or ()) if not each.marker]
    return {canonicalize_name(name)}.union(*(with_dependencies(each.name) for each in needed))


def test_the_dockerfile_installs_what_the_charts_image_lacks():
    graph = grimp.build_graph("labspawner", include_external_packages=True, cache_dir=None)
    imported = graph.find_upstream_modules("labspawner.hub", as_package=True)
    others = {name.partition(".")[0] for name in imported} - {
        *sys.stdlib_module_names,
        "labspawner",
    }
    providers = packages_distributions()
    needed = {canonicalize_name(providers[name][0]) for name in others}
    lacking = needed - with_dependencies("jupyterhub-kubespawner")
    assert lacking == set(re.findall(r"pip install --no-cache-dir '([\w-]+)", DOCKERFILE))
