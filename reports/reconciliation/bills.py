"""What every bill's reader gives: tokens and amounts by UTC day, model and kind."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from datetime import date
from decimal import Decimal
from itertools import combinations

from costledger import wire
from costledger.errors import Invalid
from pricing.money import MILLION
from reports.reconciliation.names import tool_name

MAX_CELLS = 100_000
NO_MODEL = "(no model)"


@dataclass
class Cell:
    """One model on one day. No token is in two kinds, so `input` is uncached input only."""

    tokens: Counter[str] = field(default_factory=Counter)
    # In millionths of a micro, by token kind, or under "" where the bill does not say.
    amounts: Counter[str] = field(default_factory=Counter)
    currency: str = ""
    rows_rounded_to_cents: int = 0

    def take_currency(self, currency: str) -> None:
        if self.currency not in ("", currency):
            raise Invalid(f"One model is billed in both {self.currency} and {currency} on one day.")
        self.currency = currency

    def include(self, other: "Cell") -> None:
        self.tokens.update(other.tokens)
        self.amounts.update(other.amounts)
        self.rows_rounded_to_cents += other.rows_rounded_to_cents
        if other.currency:
            self.take_currency(other.currency)


@dataclass
class Bill:
    cells: dict[tuple[date, str], Cell] = field(default_factory=lambda: defaultdict(Cell))
    days: set[date] = field(default_factory=set)  # Idle ones too.
    token_kinds: set[str] = field(default_factory=set)
    amount_days: set[date] = field(default_factory=set)
    # The model and the start of each period listed, which no other file may list again.
    periods: set[tuple[str, str]] = field(default_factory=set)
    time_of_day: str = "00:00"  # Of the period that is being read.
    is_one_page_of_several: bool = False

    @property
    def has_amounts(self) -> bool:
        return bool(self.amount_days)

    def charges(self, day: date) -> bool:
        return self.has_amounts and min(self.amount_days) <= day <= max(self.amount_days)

    def _cell(self, day: date, model: str | None) -> Cell:
        if len(self.cells) >= MAX_CELLS:
            raise Invalid(f"The bill has more than {MAX_CELLS:,} pairs of day and model.")
        self.days.add(day)
        name = wire.convert(model, wire.ModelName, "model") if model and model != "--" else NO_MODEL
        self.periods.add((name, f"{day} {self.time_of_day}"))
        return self.cells[day, name]

    def add_tokens(self, day: date, model: str | None, **counts: int | None) -> None:
        """Each kind that is named is compared. A blank count is none used."""
        self.token_kinds |= counts.keys()
        if any(counts.values()):
            self._cell(day, model).tokens.update({kind: n or 0 for kind, n in counts.items()})
        self.days.add(day)

    def add_tool_calls(self, day: date, kind: str, count: int | None) -> None:
        """For a tool that the provider's amounts list under no model."""
        self.add_tokens(day, tool_name(kind), **{kind: count})

    def add_total_input(
        self, day: date, model: str | None, total: int | None, **others: int | None
    ) -> None:
        """For a bill whose input count includes the cached tokens."""
        cached = sum(count or 0 for kind, count in others.items() if kind != "output")
        if cached > (total or 0):
            raise Invalid(f"On {day}, {model} has more cached tokens than input tokens.")
        self.add_tokens(day, model, input=(total or 0) - cached, **others)

    def add_amount(
        self,
        day: date,
        model: str | None,
        amount: Decimal | None,
        currency: str,
        kind: str = "",
        *,
        rounded_to_cents: bool = False,
        per_unit: int = 1,
    ) -> None:
        """`per_unit` is 100 for an amount in cents."""
        self.amount_days.add(day)
        self.days.add(day)
        if amount is not None and not (amount.is_finite() and amount.copy_abs() < 10**15):
            raise Invalid(f"On {day}, an amount is too large, or is no number.")
        if amount is None or not (amount or rounded_to_cents):
            return
        if not (len(currency) == 3 and currency.isalpha()):
            raise Invalid(f"On {day}, {currency[:20]!r} is not a three-letter currency code.")
        cell = self._cell(day, model)
        cell.take_currency(currency.upper())
        cell.amounts[kind] += round(amount * (MILLION * MILLION // per_unit))
        cell.rows_rounded_to_cents += rounded_to_cents


def combine(bills: list[Bill]) -> Bill:
    """Several files of one account: usage with costs, or the pages of one export."""
    whole = Bill()
    for one, other in combinations(bills, 2):
        alike = (one.has_amounts and other.has_amounts) or (one.token_kinds and other.token_kinds)
        if alike and (shared := one.periods & other.periods):
            model, start = min(shared)
            raise Invalid(f"Two files both cover {model} at {start}, which would count it twice.")
    for bill in bills:
        for key, cell in bill.cells.items():
            whole.cells[key].include(cell)
        whole.days |= bill.days
        whole.token_kinds |= bill.token_kinds
        if bill.has_amounts:
            whole.amount_days |= bill.days
    for has_amounts in (False, True):
        pages = [bill for bill in bills if bill.has_amounts == has_amounts]
        whole.is_one_page_of_several |= bool(pages) and all(p.is_one_page_of_several for p in pages)
    return whole
