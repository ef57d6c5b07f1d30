"""Prometheus metrics. All come from the database, so any process can answer for them all."""

import hmac
from collections.abc import Iterator
from typing import Any

from django.conf import settings
from django.db.models import Count, Sum
from django.http import HttpResponse
from django.views.decorators.http import require_safe
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily
from prometheus_client.metrics_core import Metric
from prometheus_client.registry import Collector
from prometheus_client.utils import floatToGoString

from attempts.evaluations.models import Evaluation
from attempts.ledger.models import Total
from attempts.ledger.queries import pending_attempts
from attempts.values.completion import PENDING
from costledger import clock
from costledger.errors import Unauthenticated
from costledger.models import Counter
from costledger.runtime.metrics import COMMIT_BUCKETS_SECONDS, commit_bucket_name


class _LedgerCollector(Collector):
    def collect(self) -> Iterator[Metric]:
        attempts = GaugeMetricFamily(
            "costledger_attempts_today", "Attempts started this UTC day.", labels=["outcome"]
        )
        today = Total.across_guilds.filter(day=clock.today()).values_list("outcome")
        counts = dict(today.annotate(Sum("attempts")))
        for outcome in (*PENDING, "success", "failure", "uncertain"):
            attempts.add_metric([outcome], int(counts.get(outcome, 0)))
        yield attempts
        yield GaugeMetricFamily(
            "costledger_oldest_pending_attempt_seconds",
            "Age of the oldest attempt from today or yesterday that has not ended.",
            _oldest_pending_seconds(),
        )
        yield _queue_depth()
        yield from _counters()


def _oldest_pending_seconds() -> float:
    """Older ones stay pending for good, and would keep an alarm ringing for 100 days."""
    since = clock.today() - clock.DAY
    totals = Total.across_guilds.filter(day__gte=since, outcome__in=PENDING, attempts__gt=0)
    starts = [
        start
        for guild_id in set(totals.values_list("guild_id", flat=True))
        for start in pending_attempts(guild_id, clock.midnight(since)).values_list(
            "started_at", flat=True
        )
    ]
    return (clock.now() - min(starts)).total_seconds() if starts else 0


def _queue_depth() -> Metric:
    depth = GaugeMetricFamily(
        "costledger_evaluations", "Unfinished evaluations.", labels=["status"]
    )
    unfinished = Evaluation.across_guilds.filter(
        priority__in=Evaluation.Priority.values, due_at__isnull=False
    )
    counts = dict(unfinished.values_list("status").annotate(Count("pk")))
    for status in ("queued", "running"):
        depth.add_metric([status], counts.get(status, 0))
    return depth


def _counters() -> Iterator[Metric]:
    values = dict(Counter.objects.values_list("name", "value"))
    yield CounterMetricFamily(
        "costledger_accounting_failures",
        "Ledger steps that could not be committed.",
        values.get("accounting_failures", 0),
    )
    buckets, commits = [], 0
    for bound in COMMIT_BUCKETS_SECONDS:
        commits += values.get(commit_bucket_name(bound), 0)
        buckets.append((floatToGoString(bound), commits))
    yield HistogramMetricFamily(
        "costledger_commit_seconds",
        "Time taken by each shared commit.",
        buckets,
        values.get("commit_microseconds", 0) / 1e6,
    )


@require_safe
def metrics(request: Any) -> HttpResponse:
    given, token = request.headers.get("Authorization", ""), settings.METRICS_TOKEN
    has_token = token and hmac.compare_digest(given.encode(), f"Bearer {token}".encode())
    if not (has_token or request.user.is_superuser):
        raise Unauthenticated("Send COSTLEDGER_METRICS_TOKEN as a bearer token.")
    return HttpResponse(generate_latest(_LedgerCollector()), content_type=CONTENT_TYPE_PLAIN_0_0_4)
