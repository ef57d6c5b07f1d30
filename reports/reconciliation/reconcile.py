"""Reads bills, and sets them beside the ledger by UTC day, model and token kind."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from attempts.ledger.tracking import tracking_start
from costledger import clock, wire
from costledger.errors import Invalid
from guilds.models import Guild
from pricing.money import round_to_micros
from reports.reconciliation import api_exports, csv_exports, gap
from reports.reconciliation.bills import Bill, Cell, combine
from reports.reconciliation.gap import MEANINGS, Cause, Recorded
from reports.reconciliation.ledger_side import recorded_cells
from reports.reconciliation.matching import Names, billed_cells
from reports.reconciliation.names import KINDS
from reports.reconciliation.notes import notes_on
from reports.reconciliation.shapes import Gap, GapLine, Reconciliation, Row, TokenLine

MAX_BILL_BYTES = 20 * 2**20
MAX_FILES = 20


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
        if currency and bill.charges(key[0]):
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
    notes = list(notes_on(bill, days, tracked_from, rows))
    return Reconciliation(providers, days, _totals(rows), notes, rows)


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
