from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st
from kubernetes.utils import parse_quantity

from labspawner.cluster.client.quantities import exact
from labspawner.core.base.amounts import BadInput, parse_amount
from labspawner.core.base.names import is_name, nearest_name
from labspawner.core.base.resources import GIB, MIB, Resource

CPU, MEMORY = Resource.CPU, Resource.MEMORY


@pytest.mark.parametrize(
    ("resource", "written", "amount"),
    [
        (CPU, 2, 2000),
        (CPU, 0.1, 100),
        (CPU, "500m", 500),
        (CPU, "1,5", 1500),
        (CPU, " 2 cores ", 2000),
        (CPU, ".5", 500),
        (MEMORY, 4096, 4 * GIB),
        (MEMORY, "4096", 4 * GIB),
        (MEMORY, "4Gi", 4 * GIB),
        (MEMORY, "4 GiB", 4 * GIB),
        (MEMORY, "4\N{NO-BREAK SPACE}gb", 4 * GIB),
        (MEMORY, "4G", 4 * GIB),
        (MEMORY, "1,5G", 1536 * MIB),
        (MEMORY, "512M", 512 * MIB),
        (MEMORY, "1Ti", 1024 * GIB),
        (MEMORY, 64, 64 * MIB),
        (MEMORY, 0, 0),
    ],
)
def test_amounts_are_read_as_people_write_them(resource, written, amount):
    assert parse_amount(resource, written) == amount


@pytest.mark.parametrize(
    ("resource", "written", "words"),
    [
        (MEMORY, 4, "Did you mean 4Gi?"),
        (MEMORY, "12", "Did you mean 12Gi?"),
        (MEMORY, "512m", "Did you mean 512Mi?"),
        (MEMORY, "1,024", "Write 1024 or 1.024."),
        (MEMORY, "4 apples", "is not a size"),
        (MEMORY, float("inf"), "is not a size"),
        (MEMORY, None, "is not a size"),
        (MEMORY, "9999Pi", "too large"),
        (CPU, "-1", "is negative"),
        (CPU, "1Gi", "is not a number of CPUs"),
        (CPU, True, "is not a number of CPUs"),
        (CPU, 0.0001, "smallest step"),
        pytest.param(CPU, 10**5000, "too large", id="5000 digits"),
    ],
)
def test_a_doubtful_amount_is_refused_with_advice(resource, written, words):
    with pytest.raises(BadInput) as refused:
        parse_amount(resource, written)
    assert words in str(refused.value)


@given(st.sampled_from(Resource), st.integers(64, 10**7))
def test_what_we_write_reads_back_the_same_here_and_in_kubernetes(resource, steps):
    amount, unit = (steps, 1000) if resource is CPU else (steps * MIB, 1)
    assert parse_amount(resource, resource.public(amount)) == amount
    assert parse_amount(resource, resource.compact(amount)) == amount
    assert parse_quantity(resource.compact(amount)) * unit == amount


@given(
    st.sampled_from(Resource),
    st.text() | st.text("0123456789.,-+e mMgGiIbB") | st.floats() | st.integers(),
)
def test_any_input_is_an_amount_or_is_explained(resource, written):
    try:
        outcome = parse_amount(resource, written)
    except BadInput as error:
        outcome = str(error)
    assert outcome >= 0 if isinstance(outcome, int) else outcome.isprintable()


@pytest.mark.parametrize("quantity", ["12k", "12288", "500m", "1M", "1Mi", "1.5Gi", "1e3", "250n"])
def test_quantities_mean_what_they_mean_to_kubernetes(quantity):
    assert exact(quantity) == Fraction(parse_quantity(quantity))


@pytest.mark.parametrize(
    ("text", "name"),
    [("TF 1.14", "tf-1-14"), ("Visión_", "vision"), ("3d", "x-3d"), ("李雷", None), ("--", None)],
)
def test_the_suggested_name_keeps_what_it_can(text, name):
    assert nearest_name(text) == name


@given(st.text())
def test_a_suggested_name_is_always_valid(text):
    assert is_name(nearest_name(text) or "none")
