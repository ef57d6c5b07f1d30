from datetime import datetime, timedelta

from django.conf import settings


def call_deadline_before(now: datetime) -> datetime:
    """An attempt that began before this and is still pending will not report back."""
    return now - timedelta(seconds=settings.CALL_DEADLINE_SECONDS)
