"""A history that an earlier revision wrote opens whole."""

from pathlib import Path

import sqlalchemy as sa
from alembic import command
from alembic.config import Config

from labspawner import history
from labspawner.core.model.spans import CardHolder, Charge, Total
from labspawner.history.database import stored
from labspawner.history.spans import SPANS, SpanStore
from labspawner.history.usage_sums import Breakdown, UsageSums
from tests.unit.history.builders import HOUR, START, span

OF_REVISION_3 = "pod lab_id tenant lab person kind name is_over reserved used"


def store_at_revision_3(url, spans):
    rows = [
        {key: getattr(each, key) for key in OF_REVISION_3.split()}
        | {"began": stored(each.began), "until": stored(each.until)}
        for each in spans
    ]
    with sa.create_engine(url, poolclass=sa.NullPool).begin() as connection:
        config = Config(attributes={"connection": connection})
        location = Path(history.__file__).with_name("migrations")
        config.set_main_option("script_location", str(location))
        command.upgrade(config, "3")
        connection.execute(sa.insert(SPANS), rows)


async def test_spans_from_before_models_are_of_an_unknown_one_and_never_idle(
    database_url, database
):
    with_gpus, without = (
        span("a", "ana", 0, 3, 2, used={"gpus": [1, 0.5]}),
        span("b", "ana", 0, 1, 0),
    )
    store_at_revision_3(database_url, [with_gpus, without])

    assert await SpanStore(database).among(["a"]) == [with_gpus]
    sums, end = UsageSums(database), START + 5 * HOUR
    totals, _days = await sums.totals_and_days(
        "model", START, end, None, Breakdown(prices={"L4": 1})
    )
    assert list(totals) == [("",), ("unknown",)]
    assert totals["unknown",]["gpus"] == Total(reserved=6, peak=2, used=1, used_peak=0.5)
    assert totals["unknown",].charge == Charge(card_hours=6, cost=0, unpriced_card_hours=6)
    assert await sums.holders(START, end, None) == [CardHolder("ana", 6, 0, None, None)]
