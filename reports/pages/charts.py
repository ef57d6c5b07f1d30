"""Geometry for charts drawn as SVG, in percent so that they fit any width."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple


class Point(NamedTuple):
    label: str
    value: int | None  # None is unknown, and is drawn as a gap.
    caption: str
    unfinished: bool = False
    link: str = ""


class Bar(NamedTuple):
    point: Point
    slot_x: float
    slot_width: float
    x: float
    width: float
    y: float
    height: float


@dataclass(frozen=True)
class BarChart:
    title: str
    bars: list[Bar]
    grid: list[str]  # Labels of the top, middle and bottom lines.
    ticks: list[str]

    @property
    def has_gaps(self) -> bool:
        return any(bar.point.value is None for bar in self.bars)


def percent(part: float, whole: float) -> float:
    return round(min(100 * part / whole, 100), 2) if whole > 0 else 0


def _round_ceiling(value: int) -> int:
    """The next round number that also halves into a whole one."""
    power = 10 ** int(math.log10(max(value, 1)))
    steps = (power * tenths // 10 for tenths in (10, 12, 16, 20, 24, 30, 40, 50, 60, 80, 100))
    return next(step for step in steps if step >= value and step % 2 == 0 and step)


def bar_chart(title: str, points: Sequence[Point], write: Callable[[int], str]) -> BarChart:
    top = _round_ceiling(max((point.value or 0 for point in points), default=0))
    slot = 100 / len(points)
    width = min(slot * 0.72, 8)
    bars = []
    for index, point in enumerate(points):
        height = max(percent(point.value, top), 0.6) if point.value else 0
        sizes = (index * slot, slot, (index + 0.5) * slot - width / 2, width, 100 - height, height)
        bars.append(Bar(point, *(round(size, 3) for size in sizes)))
    ticks = dict.fromkeys(points[i].label for i in (0, len(points) // 2, -1))
    return BarChart(title, bars, [write(top), write(top // 2), "0"], list(ticks))
