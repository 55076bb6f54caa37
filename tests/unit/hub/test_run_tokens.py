from dataclasses import replace
from datetime import date, timedelta

import pytest

from labspawner.core.base.refusals import Kind
from labspawner.hub.run_tokens import RunId, RunTokens

RUN = RunId(Kind.NOTEBOOK, "lab-id", "josé.o'neil@example.org", "", "launch")
TOKENS, TODAY = RunTokens(b"the hub's secret"), date(2030, 1, 1)


def test_a_token_names_its_run_to_the_hub_that_signed_it_and_no_other():
    token = TOKENS.token(RUN)
    assert RunTokens(b"the hub's secret").read_token(token) == RUN
    assert RunTokens(b"another secret").read_token(token) is None


def test_ones_own_signature_does_not_fit_another_persons_claim():
    claim = TOKENS.token(replace(RUN, user="ana")).partition(".")[0]
    assert TOKENS.read_token(f"{claim}.{TOKENS.token(RUN).partition('.')[2]}") is None


@pytest.mark.parametrize("given", ["", ".", "labrun-", "labrun-é.é", "labrun-e30.", "\ud800.x"])
def test_nonsense_is_no_token(given):
    assert (TOKENS.read_token(given), TOKENS.read_ticket(given, TODAY)) == (None, None)


def test_a_ticket_lasts_two_weeks_and_is_no_token():
    ticket = TOKENS.ticket(RUN, TODAY)
    assert TOKENS.read_ticket(ticket, TODAY + timedelta(13)) == RUN
    assert TOKENS.read_ticket(ticket, TODAY + timedelta(14)) is None
    assert TOKENS.read_token(f"labrun-{ticket}") is None
