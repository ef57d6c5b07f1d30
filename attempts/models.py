"""Django finds the app's tables here. Each sub-package defines its own."""

from attempts.evaluations.models import Evaluation
from attempts.hosting.models import Deduction, GpuInterval, Hosting, RequestHour, SettledRequest
from attempts.ledger.models import Attempt, LegacyDay, QuotaDay, Total, Tracking
from attempts.limits.models import AlertChannel, Event, Limit, Meter
from attempts.limits.scans import Scan

__all__ = [
    "AlertChannel",
    "Attempt",
    "Deduction",
    "Evaluation",
    "Event",
    "GpuInterval",
    "Hosting",
    "LegacyDay",
    "Limit",
    "Meter",
    "QuotaDay",
    "RequestHour",
    "Scan",
    "SettledRequest",
    "Total",
    "Tracking",
]
