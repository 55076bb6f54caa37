"""What every page is held to."""

from axe_playwright_python.sync_playwright import Axe


def expect_sound(page):
    """It has no serious finding of axe, does not scroll sideways, and shows no user's markup."""
    found = Axe().run(page, context=".labs").response["violations"]
    serious = [each for each in found if each["impact"] in ("serious", "critical")]
    assert [(each["id"], each["nodes"][0]["html"]) for each in serious] == [], page.url
    width = page.evaluate("document.documentElement.scrollWidth")
    assert width <= page.viewport_size["width"], page.url
    assert page.locator(".labs img").count() == 0, page.url
