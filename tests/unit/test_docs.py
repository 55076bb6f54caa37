import re
from itertools import product
from pathlib import Path

import pytest
import yaml
from openapi_spec_validator import validate
from traitlets.config import Config

from labspawner.core.base.refusals import Code
from labspawner.core.model.options import LaunchOptions
from labspawner.hub.config.settings import Labs
from labspawner.hub.web.api import ROUTES
from tests.rig.openapi import DOCUMENT
from tools import openapi, settings_page

ROOT = Path(__file__).parents[2]


def test_the_settings_page_is_current():
    assert settings_page.PATH.read_text() == settings_page.page(), "make docs"


def test_the_openapi_file_is_current():
    assert openapi.PATH.read_text() == openapi.text(), "make docs"


def test_every_refusal_code_is_documented():
    page = (ROOT / "docs" / "troubleshooting.md").read_text()
    assert [code for code in Code if f"`{code}`" not in page] == []


def test_every_link_leads_somewhere():
    def leads_somewhere(page, link):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        if not (anchor and target.exists()):
            return target.exists()
        headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
        return anchor in [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings]

    pages = [ROOT / "README.md", *ROOT.glob("docs/*.md")]
    within_the_project = re.compile(r"]\((?!https://)(.+?)\)")
    links = [
        (page, link) for page in pages for link in within_the_project.findall(page.read_text())
    ]
    assert [link for page, link in links if not leads_somewhere(page, link)] == []


def test_the_openapi_file_is_valid_and_has_every_route_and_no_other():
    validate(DOCUMENT)
    documented = {
        ("/api" + re.sub(r"{\w+}", "x", path), method)
        for path, item in DOCUMENT["paths"].items()
        for method in item.keys() - {"parameters"}
    }
    served = set()
    for pattern, handler in ROUTES:
        paths = {path for path, _method in documented if re.fullmatch(pattern, path)} or {pattern}
        methods = [
            name
            for name in ("get", "post", "put", "patch", "delete")
            if getattr(handler, name).__module__.startswith("labspawner")
        ]
        served |= set(product(paths, methods))
    assert documented == served


def test_the_openapi_file_has_every_launch_option_and_code():
    schemas = DOCUMENT["components"]["schemas"]
    assert schemas["LaunchOptions"]["properties"].keys() == LaunchOptions.model_fields.keys()
    assert schemas["Code"]["enum"] == list(Code)


@pytest.mark.parametrize(
    "path", sorted(ROOT.glob("helm-values/*.yaml")), ids=lambda path: path.stem
)
def test_the_settings_in_each_values_file_are_sound(path):
    settings = Labs.load(Config(yaml.safe_load(path.read_text())["hub"].get("config", {})))
    assert settings.policy().default_size in settings.sizes
    settings.providers()
    settings.namespace_settings({})
