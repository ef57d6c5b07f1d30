"""Numbers and dates as spreadsheets and people write them.

Babel and dateutil do the reading. This adds the rule that a value with two meanings is refused
unless the rest of its file settles it. Errors are worded to follow the value: "'x' is not a date."
"""

import re
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from decimal import Decimal, localcontext
from functools import lru_cache

from dateutil import parser

from costledger.spreadsheets.answers import Question

# In a comma-separated file with no other clue, a point is the decimal mark. A comma stays unclear.
POINT_BY_DEFAULT = "point by default"
MAX_CHARACTERS = 80
MAX_DIGITS = 30

# The conventions that use each decimal mark. India groups digits as 12,34,567.
_LOCALES = {".": ("en_US", "en_IN"), ",": ("de_DE",)}
# Currency signs, and the separators of thousands that can never be a decimal mark.
_DECORATION = re.compile(r"^[$€£¥]|[$€£¥]$|(?<=\d)['\N{RIGHT SINGLE QUOTATION MARK}](?=\d{3})")
_SPACES = re.compile(r"(?<=\d)\s(?=\d{3}(?!\d))|(?<!\d)\s+|\s+(?!\d)")
# Babel alone would take NaN and 1_000, and would refuse +1,000 and 1,000e3.
_SIGN_DIGITS_EXPONENT = re.compile(r"([+-]?)([.,]?\d[\d.,]*)([eE][+-]?\d{1,4})?", re.ASCII)
# Such as 1,250, which is either a thousand and more or one and a quarter.
_ONE_GROUP = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}", re.ASCII)
# A date whose year comes last, so that its first two numbers could be in either order.
_YEAR_LAST = re.compile(r"(?<![\d:./-])(\d{1,2})([/. -]) ?(\d{1,2})\2 ?\d{2,4}(?![\d:])")
# dateutil takes UTC+2 to be two hours behind UTC, as POSIX does.
_ZONE_BEFORE_OFFSET = re.compile(r"(?:UTC|GMT)(?=[+-]\d)", re.IGNORECASE)
# Excel counts days, with the time as a fraction. These are from 1982 to 2091.
_SERIAL = re.compile(r"[3-6]\d{4}([.,]\d+)?", re.ASCII)
_SERIAL_ZERO = datetime(1899, 12, 30, tzinfo=UTC)


class Unclear(ValueError):
    """The value has two meanings. `question` says which answer would settle it."""

    def __init__(self, problem: str, question: Question) -> None:
        super().__init__(problem)
        self.question = question


class StoredNumber(str):
    """From a workbook's numeric cell, so its point is a decimal point in any language."""


def _bare(text: str) -> str:
    return _DECORATION.sub("", _SPACES.sub("", text[:MAX_CHARACTERS]))


def _readings(bare: str) -> dict[str, Decimal]:
    """The value under each decimal mark that the text could have been written with."""
    if not (parts := _SIGN_DIGITS_EXPONENT.fullmatch(bare)):
        return {}
    sign, digits, exponent = parts.groups("")
    return {
        mark: Decimal(f"{sign}{value:f}{exponent}")
        for mark in _LOCALES
        if (value := _parse_digits(digits, mark)) is not None
    }


def _parse_digits(digits: str, mark: str) -> Decimal | None:
    # Babel is slow, and is needed only where there may be groups of thousands.
    if digits.replace(mark, "", 1).isdigit():
        return Decimal(digits.replace(mark, "."))
    if not re.search(r"[.,]\d{3}(?!\d)", digits):
        return None
    from babel.numbers import NumberFormatError, parse_decimal  # Keeps an idle server small.

    whole = f"{digits}0" if digits.endswith(mark) else digits  # Excel can write "1,250."
    for locale in _LOCALES[mark]:
        with suppress(NumberFormatError), localcontext(prec=2 * MAX_CHARACTERS):
            return parse_decimal(whole, locale, strict=True)
    return None


def decimal_mark_in(text: str) -> str | None:
    """The decimal mark, if this number can be read with only one."""
    marks = list(_readings(_bare(text)))
    return marks[0] if len(marks) == 1 else None


def is_number(text: str) -> bool:
    return bool(_readings(_bare(text)))


def number(text: str, file_mark: str | None) -> Decimal:
    bare = _bare(text)
    readings = _readings(bare)
    if not readings or len(text) > MAX_CHARACTERS:
        raise ValueError("is not a number.")
    is_ambiguous = _ONE_GROUP.fullmatch(bare) and not isinstance(text, StoredNumber)
    value = readings[_chosen_mark(bare, file_mark) if is_ambiguous else next(iter(readings))]
    if value and value.adjusted() > MAX_DIGITS:
        raise ValueError("is too large.")
    return value


def _chosen_mark(ambiguous: str, file_mark: str | None) -> str:
    if file_mark in _LOCALES:
        return file_mark
    if file_mark == POINT_BY_DEFAULT and "." in ambiguous:
        return "."
    plain = re.sub("[.,]", "", ambiguous)
    point, comma = (f"{_readings(ambiguous)[mark].normalize():f}" for mark in ".,")
    choices = {"point": f"A point: it is {point}", "comma": f"A comma: it is {comma}"}
    raise Unclear(
        f"is ambiguous. Write {plain}, or {ambiguous}0 for a decimal.",
        Question("decimal_mark", f"What is the decimal mark, for {ambiguous}?", choices),
    )


def count(text: str, file_mark: str | None) -> int:
    bare = _bare(text)
    if _ONE_GROUP.fullmatch(bare) and not bare.endswith("000"):
        file_mark = "." if "," in bare else ","  # A count has no fraction, so these are thousands.
    elif file_mark == POINT_BY_DEFAULT:
        file_mark = "." if "," in bare else None  # 1.000 as a count is too likely a thousand.
    value = number(text, file_mark)
    if "e" in bare.lower() and value and int(value.as_tuple().exponent) > 0:
        raise ValueError("was rounded by a spreadsheet. Format the column as a plain number.")
    if value < 0 or value != value.to_integral_value():
        raise ValueError("is not a whole number of 0 or more.")
    return int(value)


def day_first_in(text: str) -> bool | None:
    """Whether a date such as 31/01/2027 shows its order by itself."""
    if not (found := _YEAR_LAST.search(text[:MAX_CHARACTERS])):
        return None
    first, second = int(found[1]), int(found[3])
    if second > 12:
        return False
    return True if first > 12 or found[2] == "." else None  # Dotted dates are always day-first.


def time(text: str, file_day_first: Callable[[], bool | None]) -> datetime:
    """UTC, unless the text has an offset."""
    if _SERIAL.fullmatch(text):
        days = Decimal(text.replace(",", "."))
        return _SERIAL_ZERO + timedelta(seconds=round(days * 86_400))
    day_first = day_first_in(text)
    found = _YEAR_LAST.search(text[:MAX_CHARACTERS])
    if found and day_first is None and int(found[1]) != int(found[3]):
        day_first = file_day_first()
        if day_first is None:
            raise _unclear_order(text)
    return _parse_time(text[:MAX_CHARACTERS], bool(day_first))


def _unclear_order(text: str) -> Unclear:
    def meaning(day_first: bool) -> str:
        moment = _parse_time(text[:MAX_CHARACTERS], day_first)
        return f"{moment.day} {moment:%B %Y}"

    choices = {"day-first": meaning(True), "month-first": meaning(False)}
    return Unclear(
        "could be day-first or month-first. Write it as YYYY-MM-DD.",
        Question("date_order", f"Which day is {text[:40]}?", choices),
    )


@lru_cache(maxsize=4096)
def _parse_time(text: str, day_first: bool) -> datetime:
    def zone(name: str | None, offset: int | None) -> int:
        if offset is None and name:
            raise ValueError  # Such as CST, which has several meanings.
        return offset or 0

    text = _ZONE_BEFORE_OFFSET.sub("", text)
    with suppress(ValueError, OverflowError):
        # Two defaults, so that a date with a part missing is caught and not filled in.
        one, other = (
            parser.parse(text, default=default, dayfirst=day_first, tzinfos=zone)
            for default in (datetime(2000, 1, 1, tzinfo=UTC), datetime(2004, 3, 2, tzinfo=UTC))
        )
        if one == other and one.year >= 1970 and not re.fullmatch(r"[\d.,]{1,7}", text):
            return one.astimezone(UTC)
    raise ValueError("is not a date. Write it as YYYY-MM-DD.")
