"""A reconciliation as text."""

from costledger.cli.terminal import table
from pricing.figures import count, price
from reports.reconciliation.shapes import Gap, Reconciliation, Row


def _money(gap: Gap) -> str:
    rows = [
        ["Billed", gap.billed_micros],
        ["Recorded", gap.recorded_micros],
        ["Gap", gap.gap_micros],
    ]
    rows += [[f"  {line.meaning}", line.micros] for line in gap.lines]
    return table(["", gap.currency], [[label, price(micros)] for label, micros in rows])


def _row(row: Row) -> list[str]:
    tokens = (f"{t.kind} {count(t.billed)} / {count(t.recorded)}" for t in row.differing_tokens)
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
        table(headings, list(map(_row, differing)), text_columns=4) if differing else "",
        f"{len(result.rows) - len(differing):,} of {len(result.rows):,} days and models agree.",
        "\n".join(f"Note: {note}" for note in result.notes),
    ]
    return "\n\n".join(filter(None, parts))
