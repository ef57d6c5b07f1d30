from decimal import Decimal

import pytest

from costledger.spreadsheets import cells


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("0,125", "0.125"),
        ("1,234.50", "1234.5"),
        ("1.234.567,5", "1234567.5"),
        ("12,34,567.89", "1234567.89"),
        ("1\N{NARROW NO-BREAK SPACE}234,5 €", "1234.5"),
        ("+1,234,567", "1234567"),
        ("-1,250.", "-1250"),
        ("1,5E-3", "0.0015"),
        (".5", "0.5"),
        ("123,456,789,012,345,678,901,234,567,890.25", "123456789012345678901234567890.25"),
    ],
)
def test_a_number_that_shows_its_own_convention(text, value):
    assert cells.number(text, None) == Decimal(value)


@pytest.mark.parametrize(
    "text", ["NaN", "inf", "1_000", "1,2,3", "1.234,567.8", "10.0.12.123", "."]
)
def test_what_is_no_number(text):
    with pytest.raises(ValueError, match="is not a number"):
        cells.number(text, ".")


def test_one_group_takes_its_meaning_from_the_file_or_is_refused():
    assert [cells.number("1,250", mark) for mark in ".,"] == [1250, Decimal("1.25")]
    assert cells.number("1.250", cells.POINT_BY_DEFAULT) == Decimal("1.25")
    with pytest.raises(ValueError, match=r"is ambiguous\. Write 1250, or 1,2500 for a decimal"):
        cells.number("1,250", cells.POINT_BY_DEFAULT)
