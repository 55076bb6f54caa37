"""A page's poll is answered with 304 only while nothing on the page has changed."""

import re

import pytest

from tests.rig.browsing import signed_in
from tests.rig.waiting import eventually


class OpenPage:
    def __init__(self, hub, person, address):
        self._session, self._url = signed_in(hub, person.name), f"{hub.url}/hub/{address}&part=live"
        self._tag, self.text = None, ""

    def poll(self, **headers):
        """Whether it was unchanged."""
        answer = self._session.get(self._url, headers={"If-None-Match": self._tag, **headers})
        assert answer.status_code in (200, 304)
        if answer.status_code == 200:
            self._tag, self.text = answer.headers["ETag"], answer.text
        return answer.status_code == 304

    def fresh(self):
        return self._session.get(self._url).text

    def comes_to_show(self, words, *, is_there=True):
        """As soon as a fresh load shows it, so does a poll. Then the page comes to rest."""
        assert (words in self.text) != is_there
        eventually(lambda: (words in self.fresh()) == is_there, words)
        self.poll()
        assert (words in self.text) == is_there
        eventually(self.poll)


@pytest.mark.parametrize("address", ["labs?", "labs/{lab}?"])
def test_a_poll_misses_no_change_by_someone_else(hub, ana, ben, lab, address):
    his = lab.share(ben)
    page = OpenPage(hub, ana, address.format(lab=lab.name))
    eventually(page.poll)

    his.run("work", cpu=3)
    page.comes_to_show('data-state="running"')
    ben.put(f"{his.notebook_path('work')}/share").expect(200)
    page.comes_to_show("open to the lab")
    his.wait("next", cpu=3)
    page.comes_to_show("Place 1")
    his.cancel("next").expect(202)
    page.comes_to_show("Place 1", is_there=False)
    ana.patch(lab.path, {"size": "L"}).expect(200)
    page.comes_to_show("Size L")
    his.stop("work")
    page.comes_to_show('data-state="running"', is_there=False)

    assert not page.poll(**{"Accept-Language": "es"})
    assert ">Eliminar<" in page.text


def test_what_is_free_is_polled_apart_so_that_other_labs_work_redraws_no_card(hub, ana, ben, lab):
    free = OpenPage(hub, ben, "lab-availability?")
    eventually(free.poll)
    lab.run("work", gpus=1)
    free.comes_to_show("RTX 3090: 10 of 11 free")
    assert ana.name not in free.text
    assert "of 11 free" not in OpenPage(hub, ana, "labs?").fresh()


def test_a_change_that_only_the_hubs_database_knows_is_shown(hub, ana, lab):
    lab.run("work")
    lab.stop("work")
    page = OpenPage(hub, ana, f"{lab.path}?")
    eventually(page.poll)
    ana.hub_stop("work", remove=True)
    page.comes_to_show('data-notebook="work"', is_there=False)


def test_someone_who_was_removed_is_not_told_that_nothing_changed(hub, ben, lab):
    lab.share(ben)
    page = OpenPage(hub, ben, f"{lab.path}?")
    eventually(page.poll)
    lab.unshare(ben).expect(200, 204)
    page.comes_to_show("You have no lab named")


def test_a_long_list_of_notebooks_is_paged_with_the_readers_own_first(hub, ana, ben, lab):
    his = lab.share(ben)
    his.run("first", cpu=4)
    for number in range(51):
        his.wait(f"next-{number}")
    lab.wait("mine")
    session = signed_in(hub, ana.name)
    first, second = (
        re.findall(r'data-notebook="(.*?)"', session.get(f"{hub.url}/hub/{lab.path}?page={n}").text)
        for n in (1, 2)
    )
    assert (first[0], len(first), len({*first, *second})) == ("mine", 50, 53)
    ana.delete(f"{lab.path}?confirm={lab.name}").expect(202)


def test_a_labs_defaults_are_written_as_every_other_amount_is(hub, ana, lab):
    ana.put(f"{lab.path}/defaults", {"memory": "2Gi"}).expect(200)
    assert "Memory: 2 GiB" in OpenPage(hub, ana, f"{lab.path}?tab=settings").fresh()
