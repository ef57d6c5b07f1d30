"""Adds up a reconciliation's rows."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from costledger import wire
from pricing.money import micros_text
from reports.reconciliation.gap import MEANINGS, Cause
from reports.reconciliation.names import KINDS
from reports.reconciliation.shapes import Gap, GapLine, Row, TokenLine, TokenTotal


def gap_lines(causes: Counter[Cause]) -> list[GapLine]:
    return [GapLine(c, meaning, str(causes[c])) for c, meaning in MEANINGS.items() if causes[c]]


def _known_sum(figures: Sequence[str | None]) -> int | None:
    total = sum(int(each) for each in figures if each is not None)
    return None if None in figures and not total else total


def total_gaps(rows: list[Row]) -> list[Gap]:
    by_currency: dict[str, list[Gap]] = defaultdict(list)
    for row in rows:
        if row.gap:
            by_currency[row.gap.currency].append(row.gap)
    totals = [_total_gap(currency, gaps) for currency, gaps in sorted(by_currency.items())]
    return sorted(totals, key=lambda total: total.billed_micros == "0")  # The bill's own first.


def _total_gap(currency: str, gaps: list[Gap]) -> Gap:
    causes, others = Counter[Cause](), Counter[str]()
    for each in gaps:
        causes.update({line.cause: int(line.micros) for line in each.lines})
        others.update({code: int(n) for code, n in each.recorded_in_other_currencies.items()})
    return Gap(
        currency,
        str(sum(int(each.billed_micros) for each in gaps)),
        micros_text(_known_sum([each.recorded_micros for each in gaps])),
        str(causes.total()),
        any(each.partial for each in gaps),
        {code: str(micros) for code, micros in sorted(others.items())},
        gap_lines(causes),
    )


def total_tokens(rows: list[Row]) -> list[TokenTotal]:
    by_kind: dict[str, list[TokenLine]] = {wire.camel(kind): [] for kind in KINDS}
    partial = set()
    for row in rows:
        for line in row.tokens:
            by_kind[line.kind].append(line)
            if row.unknown_usage or row.pending:
                partial.add(line.kind)
    totals = []
    for kind, lines in by_kind.items():
        if lines:
            billed = sum(int(line.billed) for line in lines)
            recorded = _known_sum([line.recorded for line in lines])
            difference = None if recorded is None else str(billed - recorded)
            totals.append(
                TokenTotal(kind, str(billed), micros_text(recorded), difference, kind in partial)
            )
    return totals
