"""Remembers which keys have signed receipts, so that old receipts can be checked after a rotation."""

from datetime import date

from reports.receipts import documents
from reports.receipts.models import SigningKey


def record_use(public_key: str, day: date) -> None:
    """Call this before storing the receipt, and outside its transaction: all guilds share the row."""
    SigningKey.objects.get_or_create(public_key=public_key, defaults={"last_day": day})
    SigningKey.objects.filter(public_key=public_key, last_day__lt=day).update(last_day=day)


def earlier_keys() -> list[SigningKey]:
    """Newest first."""
    others = SigningKey.objects.exclude(public_key=documents.public_key())
    return list(others.order_by("-last_day", "public_key"))
