"""A reconciliation as text."""

from costledger.cli.terminal import table
from pricing.figures import count, price
from reports.reconciliation.shapes import Gap, Reconciliation, Row
from reports.reconciliation.wording import Money, usage_totals


def _money(gap: Gap) -> str:
    money = Money.of(gap, exact=True)
    is_part = gap.partial and gap.recorded_micros is not None
    rows = [
        ["Billed", money.billed],
        ["Recorded, as far as is known" if is_part else "Recorded", money.recorded],
        *([f"Recorded in {c}", price(m)] for c, m in gap.recorded_in_other_currencies.items()),
        ["Gap, at most" if gap.partial else "Gap", money.difference],
        *([f"  {meaning}", amount] for meaning, amount in money.causes),
    ]
    return table(["", gap.currency], rows)


def _row(row: Row) -> list[str]:
    tokens = (
        f"{line.kind} {count(line.billed)} / {count(line.recorded)}"
        + (f" ({line.excess:+,})" if line.excess else "")
        for line in row.differing_tokens
    )
    causes = (f"{line.cause} {price(line.micros)}" for line in (row.gap.lines if row.gap else ()))
    model = row.model if row.model.isprintable() else repr(row.model)
    return [
        str(row.day),
        model,
        ", ".join(tokens),
        ", ".join(causes),
        count(row.unknown_usage),
        count(row.pending),
    ]


def render(result: Reconciliation) -> str:
    differing = [row for row in result.rows if not row.agrees]
    headings = ["Day", "Model", "Tokens billed / recorded", "Gap", "Unknown", "Pending"]
    parts = [
        *map(_money, result.gaps),
        table(["", "Billed", "Recorded", "Difference"], usage_totals(result))
        if result.tokens
        else "",
        table(headings, list(map(_row, differing)), text_columns=4) if differing else "",
        f"{len(result.rows) - len(differing):,} of {len(result.rows):,} days and models agree.",
        f"Providers compared: {', '.join(n or 'none named' for n in result.providers) or 'none'}.",
        "\n".join(f"Note: {note}" for note in result.notes),
    ]
    return "\n\n".join(filter(None, parts))
