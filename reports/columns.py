"""Amounts that stand in one column: with the same decimals, and adding up as they are shown."""

from collections.abc import Iterable, Sequence

from pricing.figures import UNKNOWN
from pricing.money import places_for

Micros = int | str | None
_NEARLY_NONE = "\N{ALMOST EQUAL TO}0"


class Column:
    """Its largest amount decides the decimals. With `exact`, no amount loses a digit."""

    def __init__(self, amounts: Iterable[Micros], *, exact: bool = False) -> None:
        sizes = [abs(int(each)) for each in amounts if each is not None]
        most = 6 if exact else places_for(max(sizes, default=0))
        enough = (n for n in range(2, most) if not any(size % 10 ** (6 - n) for size in sizes))
        self._places = next(enough, most)
        self._step = 10 ** (6 - self._places)

    def write(self, micros: Micros) -> str:
        return UNKNOWN if micros is None else self._text(self._steps(int(micros)), int(micros))

    def write_parts(self, parts: Sequence[Micros], *, keep_first: bool = False) -> list[str]:
        """The known ones add up to what `write` gives for their sum.

        With `keep_first`, the first reads as it would alone, for it is shown elsewhere too.
        """
        known = [int(part or 0) for part in parts]
        steps = self._spread(self._steps(sum(known)), known, first_movable=int(keep_first))
        return [
            UNKNOWN if part is None else self._text(its_steps, int(part))
            for part, its_steps in zip(parts, steps, strict=True)
        ]

    def write_change(self, before: int, after: int, parts: Sequence[int]) -> list[str]:
        """With signs: the difference of the two as they are shown, then parts that add up to it."""
        whole = self._steps(after) - self._steps(before)
        steps = [whole, *self._spread(whole, parts)]
        return list(map(self._signed, steps, [after - before, *parts]))

    def _spread(self, whole: int, parts: Sequence[int], first_movable: int = 0) -> list[int]:
        """Each part's steps. Those that rounding moved most make up the whole."""
        steps = [self._steps(micros) for micros in parts]
        movable = [i for i in range(first_movable, len(parts)) if parts[i]]
        while excess := sum(steps) - whole:
            way = 1 if excess > 0 else -1
            steps[max(movable, key=lambda i: way * (steps[i] * self._step - parts[i]))] -= way
        return steps

    def _signed(self, steps: int, micros: int) -> str:
        if micros and not steps:
            return _NEARLY_NONE
        return ("+" if steps > 0 else "\N{MINUS SIGN}" if steps else "") + self._text(abs(steps), 0)

    def _steps(self, micros: int) -> int:
        steps = (abs(micros) + self._step // 2) // self._step
        return -steps if micros < 0 else steps

    def _text(self, steps: int, micros: int) -> str:
        if micros and not steps:
            return f"<{self._text(1, micros)}"  # In size, whatever its sign.
        whole, decimals = divmod(abs(steps), 10**self._places)
        return f"{'-' if steps < 0 else ''}{whole:,}.{decimals:0{self._places}}"
