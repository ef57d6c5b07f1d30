"""Reads bills, and sets them beside the ledger by UTC day, model and token kind."""

from collections import Counter
from collections.abc import Collection, Sequence

from attempts.ledger.tracking import tracking_start
from costledger import clock, wire
from costledger.errors import Invalid
from costledger.spreadsheets.grids import as_utf8
from guilds.models import Guild
from pricing.money import micros_text, round_to_micros
from reports.reconciliation import accounts, api_exports, csv_exports, gap
from reports.reconciliation.bills import Bill, Cell, combine
from reports.reconciliation.ledger_side import recorded_cells
from reports.reconciliation.matching import Names, billed_cells
from reports.reconciliation.names import KINDS
from reports.reconciliation.notes import notes_on
from reports.reconciliation.recorded import Recorded
from reports.reconciliation.shapes import Gap, Reconciliation, Row, TokenLine
from reports.reconciliation.totals import gap_lines, total_gaps, total_tokens

MAX_BILL_BYTES = 20 * 2**20
MAX_FILES = 20


def read_bills(files: Sequence[tuple[str, bytes]], known_models: Collection[str] = ()) -> Bill:
    """A cloud's bill describes its models in words, in which `known_models` are looked for."""
    if not 1 <= len(files) <= MAX_FILES:
        raise Invalid(f"Give 1 to {MAX_FILES} files.")
    bills = []
    for name, data in files:
        try:
            data = as_utf8(data)
            is_json = data.lstrip().startswith(b"{")
            bills.append(
                api_exports.read(data) if is_json else csv_exports.read(data, known_models)
            )
        except Invalid as refusal:
            raise Invalid(f"{name}: {refusal.detail}" if name else refusal.detail) from None
    bill = combine(bills)
    if not bill.days:
        raise Invalid("The bill has no rows.")
    if bill.left_out and not bill.has_amounts:
        raise Invalid("The bill has no charges for the use of models.")
    return bill


def reconcile(
    guild: Guild, files: Sequence[tuple[str, bytes]], provider: str | None
) -> Reconciliation:
    """For a guild, against what it pays itself. For the house, against all that the operator pays."""
    sources = accounts.sources_in_use(guild.id)
    named = accounts.of_provider(provider, sources) if provider else None
    bill = read_bills(files, {name for _, *models in named or sources for name in models if name})
    tracked_from = clock.window_start() if guild.is_house else tracking_start(guild).date()
    first = max(min(bill.days), clock.window_start(), tracked_from)
    days = clock.days(first, min(max(bill.days), clock.today()) + clock.DAY)
    names = Names(bill)
    billed = {key: cell for key, cell in billed_cells(bill, names).items() if key[0] in days}
    recorded, providers = recorded_cells(guild.id, named, days, bill, names)
    seen = {model for _, model in recorded}
    currencies = Counter(cell.currency for cell in billed.values() if cell.currency)
    charged, counted = set(filter(bill.charges, days)), set(filter(bill.counts, days))

    rows = []
    for day, model in sorted(billed.keys() | recorded.keys()):
        theirs, ours = billed.get((day, model), Cell()), recorded.get((day, model), Recorded())
        currency = theirs.currency or next((c for c in (*ours.micros, *currencies) if c), "")
        money = _gap(theirs, ours, currency, model in seen) if currency and day in charged else None
        tokens = _tokens(theirs, ours, bill) if day in counted and not theirs.is_uncounted else []
        unknown = ours.unknown + ours.half_known
        rows.append(Row(day, model, ours.attempts, unknown, ours.pending, tokens, money))
    notes = list(notes_on(bill, days, tracked_from, rows))
    return Reconciliation(providers, days, total_gaps(rows), total_tokens(rows), notes, rows)


def _tokens(theirs: Cell, ours: Recorded, bill: Bill) -> list[TokenLine]:
    counts = ((k, theirs.tokens[k], ours.count_of(k)) for k in KINDS if k in bill.token_kinds)
    return [
        TokenLine(wire.camel(kind), str(billed), micros_text(recorded))
        for kind, billed, recorded in counts
        if billed or recorded
    ]


def _gap(theirs: Cell, ours: Recorded, currency: str, model_was_seen: bool) -> Gap:
    billed = round_to_micros(theirs.amounts.total())
    return Gap(
        currency,
        str(billed),
        micros_text(ours.cost_in(currency)),
        str(billed - ours.micros[currency]),
        ours.lacks_cost,
        {code: str(micros) for code, micros in (+ours.micros).items() if code != currency},
        gap_lines(gap.split(theirs, ours, currency, model_was_seen=model_was_seen)),
    )
