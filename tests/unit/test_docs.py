import re
from pathlib import Path

from labspawner.core.refusals import Code
from tests import settings_page

ROOT = Path(__file__).parents[2]


def test_the_settings_page_is_current():
    assert settings_page.PATH.read_text() == settings_page.page(), "make docs"


def test_every_refusal_code_is_documented():
    page = (ROOT / "docs" / "api.md").read_text()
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
    links = [(page, link) for page in pages for link in re.findall(r"]\((.+?)\)", page.read_text())]
    assert [link for page, link in links if not leads_somewhere(page, link)] == []
