import pytest

from pilotfish.storage.tables import Write, ordered_key
from pilotfish.storage.values import LimitError


@pytest.mark.parametrize("key", ["http://a.test/it's?x#y", "a\\b", "a\n", "a\x85", "k" * 513])
def test_forbidden_keys_are_refused_before_any_call(key):
    with pytest.raises(LimitError):
        Write("put", key)


@pytest.mark.parametrize(
    "values",
    [
        {"Title": "🐟" * 20_000},
        {"Data": bytes(64_001)},
        {"Number": 2**63},
        {f"C{number}": 1 for number in range(253)},
        {f"C{number}": "x" * 30_000 for number in range(17)},
        {f"C{number}": "🐟" * 16_000 for number in range(6)},
    ],
)
def test_values_that_storage_would_refuse_are_refused_here(values):
    with pytest.raises(LimitError):
        Write("put", "row", values)


def test_ordered_keys_keep_their_order_on_a_coarse_clock(monkeypatch):
    monkeypatch.setattr("time.time_ns", lambda: 1_700_000_000 * 10**9)
    made = [ordered_key("~") for _ in range(50)]
    assert made == sorted(set(made))
