"""How a list price differs from a typed rate with the same lines."""

from functools import lru_cache

from msgspec.structs import replace

from pricing.tariff import Tariff
from pricing.units import CACHE_WRITE, UNITS

BASIS_POINTS = 10_000
# The catalogue leaves these out where they cost what other input does. It also leaves out prices
# that it lacks for long cache writes and for other kinds of output, so those stay gaps.
_LIKE_INPUT = (CACHE_WRITE, UNITS["inputAudioTokens"])


def with_parts_priced(tariff: Tariff) -> Tariff:
    is_free = not any(line.price for line in tariff.lines)
    parts = [unit for unit in UNITS.values() if unit.part_of] if is_free else _LIKE_INPUT
    copies = [
        replace(line, unit=part)
        for part in parts
        if not tariff.prices(part) and part.needs_own_price
        for line in tariff.lines
        if line.unit is part.wholes[-1]
    ]
    return Tariff([*tariff.lines, *copies])


@lru_cache(maxsize=1024)
def discounted(tariff: Tariff, basis_points: int) -> Tariff:
    """Exactly: where a price would need more decimals, it is given for more of its unit."""
    lines = []
    for line in tariff.lines:
        price, scale = line.price * (BASIS_POINTS - basis_points), BASIS_POINTS
        while scale > 1 and price % 10 == 0:
            price, scale = price // 10, scale // 10
        lines.append(replace(line, price=price, per=line.per * scale))
    return Tariff(lines)
