"""Numbers and dates as spreadsheets and people write them. Each error ends a sentence."""

import re
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from decimal import Decimal
from functools import lru_cache

from dateutil import parser

# In a comma-separated file with no other clue, a point is the decimal mark. A comma stays unclear.
POINT_BY_DEFAULT = "point by default"
MAX_DIGITS = 30

_DECORATION = re.compile(r"^[$€£¥]|[$€£¥]$|(?<=\d)['\N{RIGHT SINGLE QUOTATION MARK}](?=\d{3})")
_SPACES = re.compile(r"(?<=\d)\s(?=\d{3}(?!\d))|(?<!\d)\s+|\s+(?!\d)")
_ONE_GROUP = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}", re.ASCII)
_WRITTEN_WITH = {
    mark: re.compile(
        rf"[+-]?(?=[{mark}]?\d)(\d*|[1-9]\d{{0,2}}([{group}]\d{{2,3}})*[{group}]\d{{3}})"
        rf"([{mark}]\d*)?([eE][+-]?\d{{1,4}})?",
        re.ASCII,
    )
    for mark, group in (".,", ",.")
}
_NUMERIC_DATE = re.compile(r"(?<![\d:./-])(\d{1,2})([/. -]) ?(\d{1,2})\2 ?\d{2,4}(?![\d:])")
# dateutil takes UTC+2 to be two hours behind UTC, as POSIX does.
_ZONE_BEFORE_OFFSET = re.compile(r"(?:UTC|GMT)(?=[+-]\d)", re.IGNORECASE)


def _bare(text: str) -> str:
    return _DECORATION.sub("", _SPACES.sub("", text[:80]))


def _possible_marks(bare: str) -> list[str]:
    return [mark for mark, pattern in _WRITTEN_WITH.items() if pattern.fullmatch(bare)]


def decimal_mark_in(text: str) -> str | None:
    marks = _possible_marks(_bare(text))
    return marks[0] if len(marks) == 1 else None


def number(text: str, file_mark: str | None) -> Decimal:
    bare = _bare(text)
    marks = _possible_marks(bare)
    if not marks or len(text) > 80:
        raise ValueError("is not a number.")
    mark = marks[0]
    if _ONE_GROUP.fullmatch(bare):
        if file_mark not in (".", ",") and not (file_mark == POINT_BY_DEFAULT and "." in bare):
            plain = re.sub("[.,]", "", bare)
            raise ValueError(f"is ambiguous. Write {plain}, or {bare}0 for a decimal.")
        mark = "," if file_mark == "," else "."
    value = Decimal(bare.replace("." if mark == "," else ",", "").replace(",", "."))
    if value and value.adjusted() > MAX_DIGITS:
        raise ValueError("is too large.")
    return value


def count(text: str, file_mark: str | None) -> int:
    bare = _bare(text)
    if _ONE_GROUP.fullmatch(bare) and not bare.endswith("000"):
        file_mark = "." if "," in bare else ","  # A count has no fraction, so these are thousands.
    elif file_mark == POINT_BY_DEFAULT:
        file_mark = "." if "," in bare else None
    value = number(text, file_mark)
    if "e" in bare.lower() and value and int(value.as_tuple().exponent) > 0:
        raise ValueError("was rounded by a spreadsheet. Format the column as a plain number.")
    if value < 0 or value != value.to_integral_value():
        raise ValueError("is not a whole number of 0 or more.")
    return int(value)


def day_first_in(text: str) -> bool | None:
    """Whether a date such as 31/01/2027 shows its order by itself."""
    if not (found := _NUMERIC_DATE.search(text[:80])):
        return None
    first, second = int(found[1]), int(found[3])
    return False if second > 12 else True if first > 12 or found[2] == "." else None


def time(text: str, file_day_first: Callable[[], bool | None]) -> datetime:
    """UTC, unless the text has an offset."""
    day_first = day_first_in(text)
    found = _NUMERIC_DATE.search(text[:80])
    if found and day_first is None and int(found[1]) != int(found[3]):
        day_first = file_day_first()
        if day_first is None:
            raise ValueError("could be day-first or month-first. Write it as YYYY-MM-DD.")
    return _parse_time(_ZONE_BEFORE_OFFSET.sub("", text[:80]), bool(day_first))


@lru_cache(maxsize=4096)
def _parse_time(text: str, day_first: bool) -> datetime:
    def zone(name: str | None, offset: int | None) -> int:
        if offset is None and name:
            raise ValueError  # Such as CST, which has several meanings.
        return offset or 0

    with suppress(ValueError, OverflowError):
        # Two defaults, so that a date with a part missing is caught and not filled in.
        one, other = (
            parser.parse(text, default=default, dayfirst=day_first, tzinfos=zone)
            for default in (datetime(2000, 1, 1, tzinfo=UTC), datetime(2004, 3, 2, tzinfo=UTC))
        )
        if one == other and one.year >= 1970 and not re.fullmatch(r"[\d.,]{1,7}", text):
            return one.astimezone(UTC)
    raise ValueError("is not a date. Write it as YYYY-MM-DD.")
