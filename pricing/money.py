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


def readable(micros: int) -> str:
    """An amount for people. The smaller it is, the more decimals it keeps."""
    size, sign = abs(micros), "-" if micros < 0 else ""
    step = 10_000 if size >= MILLION else 100 if size >= 10_000 else 1
    whole, fraction = divmod((size + step // 2) // step * step, MILLION)
    return f"{sign}{whole:,}.{f'{fraction:06}'.rstrip('0'):0<2}"


def micros_text(number: int | None) -> str | None:
    """For JSON, whose numbers cannot hold 38 digits."""
    return None if number is None else str(number)


def places_for(largest_micros: int) -> int:
    """The decimals for a column of amounts: three digits of its largest, and at least cents."""
    return min(max(9 - len(str(abs(largest_micros))), 2), 6) if largest_micros else 2


def fixed(micros: int, places: int) -> str:
    """An amount in a column. One that is too small to show is not shown as zero."""
    step = 10 ** (6 - places)
    whole, fraction = divmod((abs(micros) + step // 2) // step, 10**places)
    if micros and not (whole or fraction):
        return f"<0.{1:0{places}}"
    return f"{'-' if micros < 0 else ''}{whole:,}.{fraction:0{places}}"
