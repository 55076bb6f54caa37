import pytest


@pytest.fixture
def no_bookings_left(hub):
    """Cancels a test's bookings, which would keep the next tests' notebooks off their cards."""
    yield
    for each in hub.admin.get("lab-admin/bookings").expect(200).body["items"]:
        hub.admin.delete(f"labs/{each['lab']}/bookings/{each['id']}").expect(204)
