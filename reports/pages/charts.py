"""Geometry for charts drawn as SVG, in percent so that they fit any width."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

MAX_TICKS = 8
_THINNEST = 0.6
_CAP_HEIGHT = 3.5

# How much of a bar is missing. What is unknown has no height, so `much` is hatched to the top.
Doubt = Literal["", "slight", "much", "untracked"]


class Segment(NamedTuple):
    colour: str
    name: str
    value: int | None
    caption: str


class Point(NamedTuple):
    label: str
    value: int | None  # None is unknown.
    caption: str
    unfinished: bool = False
    link: str = ""
    segments: Sequence[Segment] = ()  # From the bottom up.
    doubt: Doubt = ""
    note: str = ""
    tick: str = ""  # Where its label is too long for the axis.


class Span(NamedTuple):
    y: str
    height: str


class Bar(NamedTuple):
    point: Point
    slot_x: str
    x: str
    middle: str
    blocks: list[tuple[Segment, Span]]
    unknown: Span | None


@dataclass(frozen=True)
class BarChart:
    title: str
    bars: list[Bar]
    slot_width: str
    width: str
    grid: list[str]  # Labels of the top, middle and bottom lines.
    ticks: list[Bar]

    @property
    def has_unknown(self) -> bool:
        return any(bar.unknown for bar in self.bars)

    @property
    def has_untracked(self) -> bool:
        return any(bar.point.doubt == "untracked" for bar in self.bars)

    @property
    def has_unfinished(self) -> bool:
        return any(bar.point.unfinished and bar.point.value for bar in self.bars)


def percent(part: float, whole: float) -> float:
    return round(min(100 * part / whole, 100), 2) if whole > 0 else 0


def _round_ceiling(value: int) -> int:
    """The next round number that also halves into a whole one."""
    power = 10 ** int(math.log10(max(value, 1)))
    steps = (power * tenths // 10 for tenths in (10, 12, 16, 20, 24, 30, 40, 50, 60, 80, 100))
    return next(step for step in steps if step >= value and step % 2 == 0 and step)


def _length(size: float) -> str:
    return f"{size:.2f}%"


def _stack(point: Point, top: int) -> tuple[list[tuple[Segment, Span]], Span | None]:
    height = max(percent(point.value, top), _THINNEST) if point.value else 0
    blocks, y = [], 100.0
    for segment in point.segments or [Segment("s0", "", point.value, "")]:
        size = height * (segment.value or 0) / (point.value or 1)
        y -= size
        blocks.append((segment, Span(_length(y), _length(size))))
    if point.doubt == "untracked" or not (point.doubt or point.value is None):
        return blocks, None
    hatched = _CAP_HEIGHT if point.doubt == "slight" else max(y, _CAP_HEIGHT)
    return blocks, Span(_length(y - hatched), _length(hatched))


def bar_chart(title: str, points: Sequence[Point], write: Callable[[int], str]) -> BarChart:
    largest = max(point.value or 0 for point in points)
    top, slot = _round_ceiling(largest), 100 / len(points)
    width = min(slot * 0.74, 8)
    bars = []
    for index, point in enumerate(points):
        middle = (index + 0.5) * slot
        slot_x, x = _length(index * slot), _length(middle - width / 2)
        bars.append(Bar(point, slot_x, x, _length(middle), *_stack(point, top)))
    grid = [write(top), write(top // 2), "0"] if largest else ["", "", "0"]
    ticks = bars[:: math.ceil(len(bars) / MAX_TICKS)]
    return BarChart(title, bars, _length(slot), _length(width), grid, ticks)
