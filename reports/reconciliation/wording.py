"""A reconciliation in words and columns, for the page and the terminal."""

from typing import NamedTuple

from costledger import wire
from pricing.figures import UNKNOWN, count
from reports.columns import Column
from reports.reconciliation.names import KINDS
from reports.reconciliation.shapes import Gap, Reconciliation, Row, TokenLine

_LABELS = {wire.camel(kind): unit.label for kind, unit in KINDS.items()}


def causes_in(column: Column, gap: Gap) -> list[tuple[str, str]]:
    """Meanings, and amounts that add up to the gap."""
    amounts = column.write_parts([line.micros for line in gap.lines])
    return [
        (line.meaning, amount)
        for line, amount in zip(gap.lines, amounts, strict=True)
        if not (line.cause == "rounding" and amount.startswith("<"))
    ]


class Money(NamedTuple):
    gap: Gap
    billed: str
    recorded: str
    difference: str
    causes: list[tuple[str, str]]

    @classmethod
    def of(cls, gap: Gap, *, exact: bool = False) -> "Money":
        parts = [line.micros for line in gap.lines]
        column = Column([gap.billed_micros, gap.recorded_micros, *parts], exact=exact)
        return cls(
            gap,
            column.write(gap.billed_micros),
            column.write(gap.recorded_micros),
            column.write(gap.gap_micros),
            causes_in(column, gap),
        )


class Usage(NamedTuple):
    label: str
    billed: str
    recorded: str
    difference: str

    @classmethod
    def of(cls, line: TokenLine, *, partial: bool = False) -> "Usage":
        recorded, difference = count(line.recorded), UNKNOWN
        if line.excess is not None:
            difference = f"{line.excess:+,}" if line.excess else "0"
            if partial:
                recorded, difference = f"at least {recorded}", f"at most {difference}"
        return cls(_LABELS[line.kind], count(line.billed), recorded, difference)


def usage_totals(result: Reconciliation) -> list[Usage]:
    return [Usage.of(total, partial=total.partial) for total in result.tokens]


def largest_first(result: Reconciliation) -> list[Row]:
    """The rows that differ: by money, and then by tokens."""

    def size(row: Row) -> tuple[int, int]:
        tokens = sum(abs(int(line.billed) - int(line.recorded or 0)) for line in row.tokens)
        return abs(int(row.gap.gap_micros)) if row.gap else 0, tokens

    return sorted((row for row in result.rows if not row.agrees), key=size, reverse=True)
