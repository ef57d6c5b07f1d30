"""Merges GPU intervals into billed time for each clock hour."""

import heapq
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from fractions import Fraction
from itertools import pairwise
from typing import NamedTuple

from costledger.clock import hour_of

HOUR = timedelta(hours=1)
_MILLISECOND = timedelta(milliseconds=1)
_MILLISECONDS_AN_HOUR = HOUR // _MILLISECOND


class Span(NamedTuple):
    start: datetime
    end: datetime
    micros_per_hour: int  # For all of its GPUs.


@dataclass
class Billed:
    milliseconds: int = 0
    rate_milliseconds: int = 0

    def __add__(self, other: "Billed") -> "Billed":
        return Billed(
            self.milliseconds + other.milliseconds, self.rate_milliseconds + other.rate_milliseconds
        )

    @property
    def hours(self) -> Fraction:
        return Fraction(self.milliseconds, _MILLISECONDS_AN_HOUR)

    @property
    def micros(self) -> Fraction:
        return Fraction(self.rate_milliseconds, _MILLISECONDS_AN_HOUR)


def merge(spans: Iterable[Span]) -> Iterator[Span]:
    """Each moment once, at the highest rate that covers it."""
    waiting = sorted((span for span in spans if span.start < span.end), reverse=True)
    edges = sorted({edge for span in waiting for edge in (span.start, span.end)})
    dearest: list[tuple[int, datetime]] = []
    for start, end in pairwise(edges):
        while waiting and waiting[-1].start <= start:
            span = waiting.pop()
            heapq.heappush(dearest, (-span.micros_per_hour, span.end))
        while dearest and dearest[0][1] <= start:
            heapq.heappop(dearest)
        if dearest:
            yield Span(start, end, -dearest[0][0])


def by_hour(spans: Iterable[Span]) -> dict[datetime, Billed]:
    hours: dict[datetime, Billed] = defaultdict(Billed)
    for start, end, rate in merge(spans):
        while start < end:
            hour = hour_of(start)
            stop = min(end, hour + HOUR)
            milliseconds = (stop - start) // _MILLISECOND
            hours[hour] += Billed(milliseconds, milliseconds * rate)
            start = stop
    return dict(hours)
