"""Money as integers. Amounts and prices are millionths of a currency unit ("micros").

Tokens times a price per million tokens is in millionths of a micro. That is an `exact` amount.
"""

from decimal import Decimal

MILLION = 1_000_000


def round_to_micros(exact: int) -> int:
    """The one place where a cost is rounded: half up, once for each attempt."""
    return (exact + MILLION // 2) // MILLION


def to_micros(amount: str | Decimal) -> int:
    """Read an amount that has already been checked to have at most six decimals."""
    return int(Decimal(amount) * MILLION)


def to_decimal_string(amount: int, scale: int = MILLION) -> str:
    whole, fraction = divmod(abs(amount), scale)
    decimals = str(scale + fraction)[1:]
    return f"{'-' if amount < 0 else ''}{whole}.{decimals}".rstrip("0").rstrip(".")


def places_for(micros: int) -> int:
    """The decimals that people are shown. The smaller an amount is, the more it keeps."""
    return 2 if abs(micros) >= MILLION else 4 if abs(micros) >= 10_000 else 6


def readable(micros: int) -> str:
    """An amount for people, where it stands alone."""
    size, sign = abs(micros), "-" if micros < 0 else ""
    step = 10 ** (6 - places_for(micros))
    whole, fraction = divmod((size + step // 2) // step * step, MILLION)
    return f"{sign}{whole:,}.{f'{fraction:06}'.rstrip('0'):0<2}"


def micros_text(number: int | None) -> str | None:
    """For JSON, whose numbers cannot hold 38 digits."""
    return None if number is None else str(number)
