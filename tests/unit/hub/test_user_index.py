import pytest
from jupyterhub import orm

from labspawner.hub.people import UserIndex


@pytest.fixture
def db():
    with orm.new_session_factory("sqlite:///:memory:")() as session:
        session.add(orm.User(name="ana"))
        session.commit()
        yield session


def test_a_renamed_user_is_found_by_the_new_name_alone(db):
    users = UserIndex()
    ana = users.find(db, "ana")
    ana.name = "anna"
    db.commit()
    assert users.find(db, "ana") is None
    assert users.find(db, "anna") is ana


def test_a_deleted_user_is_not_taken_for_a_new_one_of_that_name(db):
    users = UserIndex()
    old = users.find(db, "ana")
    db.delete(old)
    db.commit()
    assert users.find(db, "ana") is None
    db.add(new := orm.User(name="ana"))
    db.commit()
    assert users.find(db, "ana") is new
