"""Django finds the app's tables here. Each sub-package defines its own."""

from attempts.alerts.models import AlertChannel
from attempts.evaluations.models import Evaluation
from attempts.hosting.models import Deduction, GpuInterval, Hosting, RequestHour, SettledRequest
from attempts.ledger.models import Attempt, HourTotal, LegacyDay, LineTotal, Total, Tracking
from attempts.ledger.stored import AwaitedWork, StoredObject
from attempts.limits.models import Event, Limit, Meter, QuotaDay, RefusalCount, Scan

__all__ = [
    "AlertChannel",
    "Attempt",
    "AwaitedWork",
    "Deduction",
    "Evaluation",
    "Event",
    "GpuInterval",
    "Hosting",
    "HourTotal",
    "LegacyDay",
    "Limit",
    "LineTotal",
    "Meter",
    "QuotaDay",
    "RefusalCount",
    "RequestHour",
    "Scan",
    "SettledRequest",
    "StoredObject",
    "Total",
    "Tracking",
]
