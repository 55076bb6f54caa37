import pytest

from tests.rig.browser import chromium, sign_in
from tests.rig.waiting import DEADLINE_SECONDS


# Not for the whole session: while Playwright runs, it owns this thread's event loop.
@pytest.fixture(scope="package")
def browser():
    with chromium() as launched:
        yield launched


@pytest.fixture
def visit(browser):
    """Signs someone in, in a browser of their own. A script error on our pages fails the test."""
    contexts, errors = [], []

    def visit(sandbox, name, **options):
        contexts.append(browser.new_context(**options))
        page = contexts[-1].new_page()
        page.set_default_timeout(DEADLINE_SECONDS * 1000)
        page.on("pageerror", lambda error: "/hub/" in page.url and errors.append(error))
        return sign_in(page, sandbox, name)

    yield visit
    for context in contexts:
        context.close()
    assert errors == []


@pytest.fixture
def page(visit, hub, ana):
    return visit(hub, ana.name)
