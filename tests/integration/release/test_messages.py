"""A message that a release stored is found by its English text."""

import pytest

from tests.integration.release.releases import RELEASES
from tools import catalogues


@pytest.mark.parametrize("release", RELEASES, ids=str)
def test_what_a_release_may_have_stored_is_still_translated(release, tmp_path):
    then = catalogues.read(release.unpack(tmp_path / "tree") / "labspawner/locales/labspawner.pot")
    # The words of pages are never stored.
    stored = {each.id for each in then if any(path.endswith(".py") for path, _ in each.locations)}
    assert len(stored) > 300
    lost = stored - {each.id for each in catalogues.read(catalogues.TEMPLATE)}
    assert lost == set(), "Add them to labspawner/locales/retired.py"
