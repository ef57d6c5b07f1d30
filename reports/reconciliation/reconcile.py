"""Reads bills, and sets them beside the ledger by UTC day, model and token kind."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from datetime import date

from attempts.ledger.tracking import tracking_start
from costledger import clock, wire
from costledger.errors import Invalid
from costledger.wire import Body
from guilds.models import Guild
from pricing.money import round_to_micros
from reports.reconciliation import api_exports, csv_exports, gap
from reports.reconciliation.bills import Bill, Cell, combine
from reports.reconciliation.gap import MEANINGS, Cause, Recorded
from reports.reconciliation.ledger_side import recorded_cells
from reports.reconciliation.matching import Names, billed_cells
from reports.reconciliation.names import KINDS

MAX_BILL_BYTES = 20 * 2**20
MAX_FILES = 20


class TokenLine(Body):
    kind: str
    billed: str
    recorded: str


class GapLine(Body):
    cause: Cause
    meaning: str
    micros: str


class Gap(Body):
    """Billed less recorded. The lines add up to it exactly."""

    currency: str
    billed_micros: str
    recorded_micros: str
    gap_micros: str
    lines: list[GapLine]


class Row(Body):
    day: date
    model: str
    attempts: int
    unknown_usage: int
    pending: int
    tokens: list[TokenLine]
    gap: Gap | None

    @property
    def differing_tokens(self) -> list[TokenLine]:
        return [line for line in self.tokens if line.billed != line.recorded]

    @property
    def agrees(self) -> bool:
        causes = {line.cause for line in self.gap.lines} if self.gap else set()
        return not self.differing_tokens and causes <= {"rounding"}


class Reconciliation(Body):
    providers: list[str]
    days: list[date]
    gaps: list[Gap]
    notes: list[str]
    rows: list[Row]


def read_bills(files: Sequence[tuple[str, bytes]]) -> Bill:
    if not 1 <= len(files) <= MAX_FILES:
        raise Invalid(f"Give 1 to {MAX_FILES} files.")
    bills = []
    for name, text in files:
        try:
            bills.append(
                (api_exports if text.lstrip().startswith(b"{") else csv_exports).read(text)
            )
        except Invalid as refusal:
            raise Invalid(f"{name}: {refusal.detail}" if name else refusal.detail) from None
    bill = combine(bills)
    if not bill.days:
        raise Invalid("The bill has no rows.")
    return bill


def reconcile(guild: Guild, bill: Bill, provider: str | None) -> Reconciliation:
    """For a guild, against what it pays itself. For the house, against all that the operator pays."""
    tracked_from = clock.window_start() if guild.is_house else tracking_start(guild).date()
    first = max(min(bill.days), clock.window_start(), tracked_from)
    days = clock.days(first, min(max(bill.days), clock.today()) + clock.DAY)
    names = Names(bill)
    billed = {key: cell for key, cell in billed_cells(bill, names).items() if key[0] in days}
    recorded, providers = recorded_cells(guild.id, provider, days, bill, names)
    seen = {model for _, model in recorded}
    currencies = Counter(cell.currency for cell in billed.values() if cell.currency)

    rows = []
    for key in sorted(billed.keys() | recorded.keys()):
        theirs, ours = billed.get(key, Cell()), recorded.get(key, Recorded())
        currency = theirs.currency or next((c for c in (*ours.micros, *currencies) if c), "")
        money = None
        if currency and _is_charged(bill, key[0]):
            lines = gap.split(theirs, ours, currency, model_was_seen=key[1] in seen)
            money = _gap(
                currency, round_to_micros(theirs.amounts.total()), ours.micros[currency], lines
            )
        tokens = [
            TokenLine(wire.camel(kind), str(theirs.tokens[kind]), str(ours.all_tokens[kind]))
            for kind in KINDS
            if kind in bill.token_kinds and (theirs.tokens[kind] or ours.all_tokens[kind])
        ]
        rows.append(Row(*key, ours.attempts, ours.unknown, ours.pending, tokens, money))
    notes = list(_notes(bill, days, tracked_from, rows))
    return Reconciliation(providers, days, _totals(rows), notes, rows)


def _is_charged(bill: Bill, day: date) -> bool:
    return bill.has_amounts and min(bill.amount_days) <= day <= max(bill.amount_days)


def _gap(currency: str, billed: int, recorded: int, lines: Counter[Cause]) -> Gap:
    listed = [
        GapLine(cause, text, str(lines[cause])) for cause, text in MEANINGS.items() if lines[cause]
    ]
    return Gap(currency, str(billed), str(recorded), str(billed - recorded), listed)


def _totals(rows: list[Row]) -> list[Gap]:
    by_currency: dict[str, list[Gap]] = defaultdict(list)
    for row in rows:
        if row.gap:
            by_currency[row.gap.currency].append(row.gap)
    totals = []
    for currency, gaps in sorted(by_currency.items()):
        lines: Counter[Cause] = Counter()
        for line in (line for each in gaps for line in each.lines):
            lines[line.cause] += int(line.micros)
        billed = sum(int(each.billed_micros) for each in gaps)
        totals.append(
            _gap(currency, billed, sum(int(each.recorded_micros) for each in gaps), lines)
        )
    return totals


def _notes(bill: Bill, days: list[date], tracked_from: date, rows: list[Row]) -> Iterator[str]:
    if bill.is_one_page_of_several:
        yield "The export is one page of several (has_more is true). Later days are not in it."
    left_out: dict[str, list[date]] = defaultdict(list)
    for day in sorted(bill.days.difference(days)):
        is_outside = not clock.window_start() <= day <= clock.today()
        left_out["outside the 90-day window" if is_outside else "before tracking began"].append(day)
    for reason, its_days in left_out.items():
        span = " to ".join(map(str, sorted({its_days[0], its_days[-1]})))
        yield f"Not compared, being {reason}: {span}."
    if tracked_from in days and tracked_from > clock.window_start():
        yield f"Tracking began on {tracked_from}, so calls made earlier that day are not recorded."
    if clock.today() in days:
        yield "Today is not over, and the bill may lag behind the ledger."
    if not any(row.attempts for row in rows):
        yield "The ledger has no attempts on these days for this account and provider."
    if bill.has_amounts and not all(_is_charged(bill, day) for day in days):
        span = f"{min(bill.amount_days)} to {max(bill.amount_days)}"
        yield f"The amounts cover only {span}. On other days, only tokens are compared."
    if not bill.has_amounts:
        yield "The bill has no amounts, so only tokens are compared. Add the cost export for money."
    elif not bill.token_kinds:
        yield "The bill has no tokens, so a price cannot be told from traffic. Add the usage export."
