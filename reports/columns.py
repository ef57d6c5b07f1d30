"""Amounts that stand in one column: with the same decimals, and adding up as they are shown."""

from collections.abc import Iterable, Sequence
from fractions import Fraction
from math import floor

from pricing.figures import UNKNOWN
from pricing.money import MILLION

Micros = int | str | None


def round_parts(parts: Sequence[Fraction]) -> list[int]:
    """Each goes up or down to a whole number, so that together they make their rounded sum."""
    wholes = [floor(part) for part in parts]
    missing = floor(sum(parts) + Fraction(1, 2)) - sum(wholes)
    for index in sorted(range(len(parts)), key=lambda i: wholes[i] - parts[i])[:missing]:
        wholes[index] += 1
    return wholes


class Column:
    """Its largest amount decides the decimals. With `exact`, no amount loses a digit."""

    def __init__(self, amounts: Iterable[Micros], *, exact: bool = False) -> None:
        sizes = [abs(int(each)) for each in amounts if each is not None]
        largest = max(sizes, default=0)
        most = 6 if exact or largest < MILLION // 100 else 4 if largest < MILLION else 2
        enough = (n for n in range(2, most) if not any(size % 10 ** (6 - n) for size in sizes))
        self._places = next(enough, most)
        self._step = 10 ** (6 - self._places)

    def write(self, micros: Micros) -> str:
        if micros is None:
            return UNKNOWN
        steps = (abs(int(micros)) + self._step // 2) // self._step
        return self._text(-steps if int(micros) < 0 else steps, int(micros))

    def write_parts(self, parts: Sequence[Micros]) -> list[str]:
        """The known ones add up to what `write` gives for their sum."""
        known = [int(part or 0) for part in parts]
        sign = -1 if sum(known) < 0 else 1  # A half rounds away from zero.
        steps = round_parts([Fraction(sign * micros, self._step) for micros in known])
        return [
            UNKNOWN if part is None else self._text(sign * its_steps, int(part))
            for part, its_steps in zip(parts, steps, strict=True)
        ]

    def _text(self, steps: int, micros: int) -> str:
        if micros and not steps:
            return f"<{self._text(1, micros)}" if micros > 0 else f">{self._text(-1, micros)}"
        whole, decimals = divmod(abs(steps), 10**self._places)
        return f"{'-' if steps < 0 else ''}{whole:,}.{decimals:0{self._places}}"
