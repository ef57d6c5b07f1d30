"""Template filters for money and counts. None is unknown, and never shows as zero."""

from datetime import datetime
from decimal import Decimal

from django import template

from pricing.money import readable, to_decimal_string, to_micros
from pricing.units import per_text

register = template.Library()

UNKNOWN = "unknown"


@register.filter
def money(micros: int | str | None) -> str:
    return UNKNOWN if micros is None else readable(int(micros))


@register.filter
def exact_money(micros: int | str | None) -> str:
    return UNKNOWN if micros is None else to_decimal_string(int(micros))


@register.filter
def price(micros: int | str | None) -> str:
    """Every digit, and at least two decimals."""
    if micros is None:
        return "\N{EN DASH}"
    whole, _, decimals = to_decimal_string(int(micros)).partition(".")
    return f"{whole}.{decimals:0<2}"


@register.filter
def amount(text: str | None) -> str:
    """A price as a rate writes it."""
    return price(None if text is None else to_micros(text))


@register.filter
def count(number: int | str | None) -> str:
    return UNKNOWN if number is None else f"{int(number):,}"


@register.filter
def quantity(amount: float | str) -> str:
    """A count, or seconds with their fraction."""
    return f"{Decimal(str(amount)).normalize():,f}"


@register.filter
def per(how_many: int) -> str:
    return per_text(how_many)


@register.filter
def short_count(number: int | None) -> str:
    if number is None or number < 100_000:
        return count(number)
    size, suffix = next(u for u in ((10**9, "B"), (10**6, "M"), (10**3, "k")) if number >= u[0])
    return f"{number / size:,.1f}{suffix}"


@register.filter
def moment(at: datetime | None) -> str:
    return f"{at:%Y-%m-%d %H:%M}" if at else ""


@register.filter
def words(code: str) -> str:
    return code.replace("_", " ").replace(".", " ").capitalize()
