"""The nearest range to what a link or the date boxes ask for."""

from collections.abc import Mapping
from datetime import date
from typing import NamedTuple

from costledger import clock

RANGES = {"today": "Today", "7d": "7 days", "30d": "30 days", "90d": "90 days", "mtd": "This month"}
_DEFAULT = {"range": "30d"}


class AskedRange(NamedTuple):
    parameters: dict[str, str]  # As the API takes them.
    note: str = ""  # Where it is not what was asked for.


def read_range(query: Mapping[str, str]) -> AskedRange:
    """A link's `end` is the day after its last. The date boxes send the `last` itself."""
    name, given = query.get("range", ""), [query.get(n, "") for n in ("start", "last", "end")]
    if name in RANGES:
        return AskedRange({"range": name})
    start, last, end = days = [_day(text) for text in given]
    if not any(days):
        was_asked = name or any(given)
        return AskedRange(
            _DEFAULT,
            "That range could not be read, so this is the last 30 days." if was_asked else "",
        )
    earliest, today = clock.window_start(), clock.today()
    if end and not last:
        last = end if start and end <= start else max(end, date.min + clock.DAY) - clock.DAY
    first, last = sorted(
        (start or min(earliest, last or today), last or max(today, start or today))
    )
    if last < earliest or first > today:
        return AskedRange(
            _DEFAULT, f"Reports cover {_words(earliest)} to today, so this is the last 30 days."
        )
    note = (
        f"Reports go back to {_words(earliest)}, so this range starts then."
        if first < earliest
        else ""
    )
    first, after = max(first, earliest), min(last, today) + clock.DAY
    return AskedRange({"range": "custom", "start": str(first), "end": str(after)}, note)


def _day(text: str) -> date | None:
    try:
        return date.fromisoformat(text.strip()[:10])
    except ValueError:
        return None


def _words(day: date) -> str:
    return f"{day.day} {day:%b %Y}"
