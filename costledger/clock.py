"""Time as the ledger keeps it: UTC, in whole milliseconds, because cursors print no more."""

from datetime import UTC, date, datetime, time, timedelta

from costledger.errors import Invalid

DAY = timedelta(days=1)
WINDOW_DAYS = 90


def _to_milliseconds(moment: datetime) -> datetime:
    return moment.replace(microsecond=moment.microsecond // 1000 * 1000)


def now() -> datetime:
    return _to_milliseconds(datetime.now(UTC))


def today() -> date:
    return datetime.now(UTC).date()


def window_start() -> date:
    """The first day that reports cover."""
    return today() - (WINDOW_DAYS - 1) * DAY


def midnight(day: date) -> datetime:
    return datetime.combine(day, time.min, UTC)


def next_month(day: date) -> date:
    return (day.replace(day=28) + 4 * DAY).replace(day=1)


def days(start: date, end: date) -> list[date]:
    return [start + offset * DAY for offset in range((end - start).days)]


def format_time(moment: datetime) -> str:
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")


def parse_time(text: str, field: str) -> datetime:
    """Read an ISO 8601 time. A bare date is 00:00Z, and a time with no offset is UTC."""
    try:
        moment = datetime.fromisoformat(text)
        moment = moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    except (ValueError, OverflowError):
        raise Invalid(
            f"{field} must be a time such as 2027-01-31T09:30:00Z, not {text[:40]!r}."
        ) from None
    if moment.year < 1970:
        raise Invalid(f"{field} must be in 1970 or later.")
    return _to_milliseconds(moment)


def hour_of(moment: datetime) -> datetime:
    return moment.replace(minute=0, second=0, microsecond=0)
