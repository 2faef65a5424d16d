from decimal import Decimal

import pytest

from pilotfish.model.conditions import parse_condition
from pilotfish.runtime.errors import InputError


@pytest.mark.parametrize(
    ("written", "amount"),
    [
        ("1.299", "1.299"),
        ("€1.299", "1299"),
        ("1,299", "1299"),
        ("0,299", "0.299"),
        ("19,99 €", "19.99"),
        ("1.234.567", "1234567"),
        ("1 234,5 SEK", "1234.5"),
        ("CHF 1'234.50", "1234.5"),
        ("-$.5", "-0.5"),
        ("$-5", "-5"),
    ],
)
def test_amounts(written, amount):
    assert parse_condition(f"price < {written}").amount == Decimal(amount)


@pytest.mark.parametrize(
    "text",
    [
        "",
        "price",
        "price plummeted",
        "price < cheap",
        "price < 1.2.3",
        "price fell by lots",
        "price fell by -5",
        'contains ""',
    ],
)
def test_nonsense_is_refused(text):
    with pytest.raises(InputError):
        parse_condition(text)
