"""A task's baseline, calibrated by its audits. Exact, so that anyone gets the same figures."""

from dataclasses import dataclass, replace
from fractions import Fraction
from math import ceil, isqrt

Z_95 = Fraction(1645, 1000)
# Weights are whole numbers at this scale: exact fractions would grow with every new probability.
WEIGHT_SCALE = 10**12

Number = int | Fraction


@dataclass
class Sample:
    """Weighted sums over audits, each with a formula value x and a real teacher bill y."""

    count: int = 0
    w: Number = 0
    ww: Number = 0
    wx: Number = 0
    wy: Number = 0
    wxx: Number = 0
    wxy: Number = 0
    wyy: Number = 0

    def add(self, x: Number, y: Number, weight: Number) -> None:
        self.count += 1
        self.w += weight
        self.ww += weight * weight
        self.wx += weight * x
        self.wy += weight * y
        self.wxx += weight * x * x
        self.wxy += weight * x * y
        self.wyy += weight * y * y

    @property
    def ratio(self) -> Fraction:
        return Fraction(self.wy) / self.wx


def weight_of(audit_probability: str) -> int:
    return round(WEIGHT_SCALE / Fraction(audit_probability))


def cautious_baseline(
    audits: Sample, answers: int, formula_total: int
) -> tuple[Fraction, Fraction]:
    """The baseline for the bound, and its variance.

    A few answers may be far cheaper than the rest, and a small sample often misses them all. The
    plain bound would then overbill, so the sample gains one audit that cost nothing.
    """
    if audits.count == answers:
        return audits.ratio * formula_total, Fraction(0)
    padded = replace(audits)
    padded.add(Fraction(formula_total, answers), 0, Fraction(audits.w) / audits.count)
    ratio, effective_size = padded.ratio, Fraction(padded.w) ** 2 / padded.ww
    squares = padded.wyy - 2 * ratio * padded.wxy + ratio**2 * padded.wxx
    spread = squares / padded.w * effective_size / (effective_size - 1)
    unaudited_share = 1 - Fraction(audits.count, answers)
    return ratio * formula_total, answers**2 * unaudited_share * spread / effective_size


def margin(variance: Fraction) -> int:
    """1.645 standard deviations, rounded up."""
    square = ceil(Z_95**2 * variance)
    return isqrt(square - 1) + 1 if square else 0
