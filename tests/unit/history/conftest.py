"""An empty history database of each kind."""

import pytest
import sqlalchemy as sa

from labspawner.history.database import Database
from tests.rig.postgres import postgres


@pytest.fixture(scope="package")
def postgres_url(tmp_path_factory):
    with postgres(tmp_path_factory.mktemp("postgres")) as url:
        yield url


@pytest.fixture(params=["sqlite", "postgresql"])
def database_url(request, tmp_path):
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path}/history"
    url = request.getfixturevalue("postgres_url")
    with sa.create_engine(url, poolclass=sa.NullPool).begin() as connection:
        connection.execute(sa.text("DROP SCHEMA public CASCADE; CREATE SCHEMA public"))
    return url


@pytest.fixture
def database(database_url):
    return Database(database_url)
