"""What every bill's reader gives: tokens and amounts by UTC day, model and kind."""

from collections import Counter, defaultdict
from collections.abc import Container
from dataclasses import dataclass, field
from datetime import date
from decimal import ROUND_HALF_UP, Decimal
from itertools import combinations

from costledger import wire
from costledger.errors import Invalid
from pricing.money import MILLION
from pricing.units import CACHE_WRITE, LONG_CACHE_WRITE, Unit
from reports.reconciliation.names import KIND_OF_UNIT, KINDS, OTHER_KINDS, is_output, tool_name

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
    is_uncounted: bool = False  # Some of its tokens are charged for, and not counted.

    def take_currency(self, currency: str) -> None:
        if self.currency not in ("", currency):
            raise Invalid(f"One model is billed in both {self.currency} and {currency} on one day.")
        self.currency = currency

    def include(self, other: "Cell") -> None:
        self.tokens.update(other.tokens)
        self.amounts.update(other.amounts)
        self.rows_rounded_to_cents += other.rows_rounded_to_cents
        self.is_uncounted |= other.is_uncounted
        if other.currency:
            self.take_currency(other.currency)


@dataclass
class Bill:
    cells: dict[tuple[date, str], Cell] = field(default_factory=lambda: defaultdict(Cell))
    days: set[date] = field(default_factory=set)  # Idle ones too.
    token_kinds: set[str] = field(default_factory=set)
    amount_days: set[date] = field(default_factory=set)
    count_days: set[date] = field(default_factory=set)
    # What is listed, as (model, period, measure), which no other file may list again.
    entries: set[tuple[str, str, str]] = field(default_factory=set)
    time_of_day: str = "00:00"  # Of the period that is being read.
    charge_id: str = ""  # Of the row being read, where one period's rows may span files.
    is_one_page_of_several: bool = False
    vendors: set[str] = field(default_factory=set)  # The presets that it is for, if it says.
    describes_models: bool = False  # In a cloud's words, and not by their ids.
    left_out: Counter[tuple[str, str]] = field(default_factory=Counter)  # (What, currency)
    _quantities: dict[tuple[date, str | None, str], Decimal] = field(default_factory=dict)

    @property
    def has_amounts(self) -> bool:
        return bool(self.amount_days)

    def charges(self, day: date) -> bool:
        return self.has_amounts and min(self.amount_days) <= day <= max(self.amount_days)

    def counts(self, day: date) -> bool:
        return bool(self.count_days) and min(self.count_days) <= day <= max(self.count_days)

    def kind_of(self, unit: Unit, among: Container[str] = KINDS) -> str | None:
        """The kind under which it counts this unit: the nearest that it lists."""
        nearest = (unit, CACHE_WRITE) if unit is LONG_CACHE_WRITE else (unit,)
        kinds = (KIND_OF_UNIT.get(each) for each in (*nearest, *unit.wholes))
        return next((kind for kind in kinds if kind in self.token_kinds and kind in among), None)

    def cell(self, day: date, model: str | None, *measures: str) -> Cell:
        if len(self.cells) >= MAX_CELLS:
            raise Invalid(f"The bill has more than {MAX_CELLS:,} pairs of day and model.")
        self.days.add(day)
        name = wire.convert(model, wire.ModelName, "model") if model and model != "--" else NO_MODEL
        period = f"{day} {self.time_of_day}"
        self.entries.update((name, period, self.charge_id or each) for each in measures)
        return self.cells[day, name]

    def add_counts(self, day: date, model: str | None, **counts: int | None) -> None:
        """Each kind that is named is compared. A blank count is none used."""
        self.token_kinds |= counts.keys()
        if used := {kind: count for kind, count in counts.items() if count}:
            measures = (kind if kind in OTHER_KINDS else "tokens" for kind in used)
            self.cell(day, model, *measures).tokens.update(used)
        self.days.add(day)

    def add_quantity(self, day: date, model: str | None, kind: str, quantity: Decimal) -> None:
        """The day's sum is rounded to a whole number, and not each row."""
        before = self._quantities.get((day, model, kind), Decimal(0))
        after = self._quantities[day, model, kind] = before + quantity
        self.add_counts(day, model, **{kind: _half_up(after) - _half_up(before)})

    def add_tool_calls(self, day: date, kind: str, count: int | None) -> None:
        """For a tool that the provider's amounts list under no model."""
        self.add_counts(day, tool_name(kind), **{kind: count})

    def add_totals(self, day: date, model: str | None, **given: int | None) -> None:
        """For a bill whose input and output counts include their parts, such as cached tokens."""
        counts = {kind: count or 0 for kind, count in given.items()}
        for part in counts.keys() - {"input", "output"}:
            whole = "output" if is_output(part) else "input"
            if whole not in counts:
                continue
            counts[whole] -= counts[part]
            if counts[whole] < 0:
                raise Invalid(
                    f"On {day}, {model or 'a row'} has fewer {whole} tokens than their parts, such "
                    "as cached or audio tokens. The count must include them."
                )
        self.add_counts(day, model, **counts)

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
        if amount is None or not (_in_millionths(day, amount) or rounded_to_cents):
            return
        cell = self.cell(day, model, "amount")
        cell.take_currency(_currency_code(day, currency))
        cell.amounts[kind] += _in_millionths(day, amount / per_unit)
        cell.rows_rounded_to_cents += rounded_to_cents

    def leave_out(self, day: date, what: str, amount: Decimal, currency: str) -> None:
        self.left_out[what, _currency_code(day, currency)] += _in_millionths(day, amount)


def _half_up(quantity: Decimal) -> int:
    return int(quantity.to_integral_value(ROUND_HALF_UP))


def _in_millionths(day: date, amount: Decimal) -> int:
    """Of a micro."""
    if not (amount.is_finite() and amount.copy_abs() < 10**15):
        raise Invalid(f"On {day}, an amount is too large, or is no number.")
    return round(amount * MILLION * MILLION)


def _currency_code(day: date, currency: str) -> str:
    if not (len(currency) == 3 and currency.isascii() and currency.isalpha()):
        raise Invalid(f"On {day}, {currency[:20]!r} is not a three-letter currency code.")
    return currency.upper()


def combine(bills: list[Bill]) -> Bill:
    """Several files of one account: usage with costs, or the pages of one export."""
    whole = Bill()
    for one, other in combinations(bills, 2):
        if shared := one.entries & other.entries:
            model, start, _ = min(shared)
            raise Invalid(f"Two files both cover {model} at {start}, which would count it twice.")
    for bill in bills:
        for key, cell in bill.cells.items():
            whole.cells[key].include(cell)
        whole.days |= bill.days
        whole.token_kinds |= bill.token_kinds
        whole.vendors |= bill.vendors
        whole.describes_models |= bill.describes_models
        whole.left_out.update(bill.left_out)
        if bill.has_amounts:
            whole.amount_days |= bill.days
        if bill.token_kinds:
            whole.count_days |= bill.days
    for has_amounts in (False, True):
        pages = [bill for bill in bills if bill.has_amounts == has_amounts]
        whole.is_one_page_of_several |= bool(pages) and all(p.is_one_page_of_several for p in pages)
    return whole
