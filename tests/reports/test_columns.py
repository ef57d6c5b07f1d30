from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from reports.columns import Column


@pytest.mark.parametrize(
    ("amounts", "written"),
    [
        ([1_372_000_000, 477_000, 84, -84, 0, None], "1,372.00 0.48 <0.01 <0.01 0.00 unknown"),
        ([477_120, 20_000], "0.4771 0.0200"),
        ([500_000, -20_000], "0.50 -0.02"),
        ([1300, 84], "0.001300 0.000084"),
    ],
)
def test_a_column_has_one_number_of_decimals(amounts, written):
    assert list(map(Column(amounts).write, amounts)) == written.split()


@given(st.lists(st.integers(-(10**8), 10**8) | st.sampled_from([5000, -5000]), max_size=9))
def test_parts_add_up_as_written(parts):
    def value(text):
        return Decimal(0 if text[0] in "<" else text.replace(",", ""))

    column = Column([*parts, sum(parts)])
    written = list(map(value, column.write_parts(parts)))
    assert sum(written) == value(column.write(sum(parts)))
    kept = column.write_parts(parts, keep_first=True)
    assert (sum(map(value, kept)), kept[:1]) == (sum(written), list(map(column.write, parts[:1])))
    assert all(abs(text * 10**6 - part) < 10_000 for text, part in zip(written, parts, strict=True))


@given(st.integers(10**6, 10**8), st.tuples(*[st.integers(-(10**5), 10**5)] * 3))
def test_a_change_and_its_parts_add_up_as_written(before, parts):
    def value(text):
        return Decimal(text.replace("\N{MINUS SIGN}", "-").lstrip("\N{ALMOST EQUAL TO}"))

    after = before + sum(parts)
    column = Column([before, after])
    change, *written = map(value, column.write_change(before, after, parts))
    assert change == sum(written) == value(column.write(after)) - value(column.write(before))
    assert all(text * part >= 0 for text, part in zip(written, parts, strict=True))
