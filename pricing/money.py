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
    """An amount for people: cents from one unit up, and every digit that matters below that."""
    size, sign = abs(micros), "-" if micros < 0 else ""
    if size >= MILLION:
        whole, cents = divmod((size + 5_000) // 10_000, 100)
        return f"{sign}{whole:,}.{cents:02}"
    digits = f"{size:06}".rstrip("0").ljust(2, "0")
    return f"{sign}0.{digits}"
