"""Changes to the running totals and the quota, gathered over one transaction."""

from datetime import date
from operator import attrgetter
from uuid import UUID

from attempts.ledger.hour_totals import HourTotals
from attempts.ledger.line_totals import LineTotals
from attempts.ledger.models import Total
from attempts.ledger.token_costs import TokenCosts, token_costs
from attempts.limits.quota import QUOTA_DAYS, QuotaRow
from attempts.values.rows import AttemptRow, Dimensions, dimensions_of
from costledger.db.bulk import BulkTable


class TotalRow(Dimensions, gc=False):
    attempts: int = 0
    dispatched: int = 0
    covered: int = 0
    usage_known: int = 0
    costed: int = 0
    input_known: int = 0
    output_known: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    long_cache_write_tokens: int = 0
    cost_exact: int = 0
    cost_micros: int = 0
    hold_micros: int = 0


MEASURES = tuple(f for f in TotalRow.__struct_fields__ if f not in Dimensions.__struct_fields__)
measures_of = attrgetter(*MEASURES)


class ItemizedRow(TotalRow, gc=False):
    """With the sums that SQL cannot take from the attempts, because they need the rates."""

    itemized: int = 0
    input_exact: int = 0
    output_exact: int = 0
    cache_read_exact: int = 0
    cache_write_exact: int = 0
    cache_saved_exact: int = 0

    def itemize(self, attempt: AttemptRow, sign: int) -> None:
        self.itemized += sign
        plain, output, read, write, saved = token_costs(attempt)
        self.input_exact += sign * plain
        self.output_exact += sign * output
        if read or write or saved:
            self.cache_read_exact += sign * read
            self.cache_write_exact += sign * write
            self.cache_saved_exact += sign * saved


ITEMS = ("itemized", *TokenCosts._fields)
TOTALS = BulkTable(Total, ItemizedRow, key=("guild_id", "day", "bucket"))


class TotalChanges:
    def __init__(self) -> None:
        self._rows: dict[tuple[str, date, UUID], ItemizedRow] = {}
        self._hours = HourTotals()
        self._lines = LineTotals()

    def count(self, attempt: AttemptRow, sign: int) -> None:
        """Add an attempt (+1) or take it out (-1). A change of state is one of each."""
        key = (attempt.guild_id, attempt.day, attempt.bucket)
        row = self._rows.get(key)
        if row is None:
            row = self._rows[key] = ItemizedRow(*key, *dimensions_of(attempt))
        row.attempts += sign
        row.hold_micros += sign * attempt.hold_micros
        if attempt.claim:
            row.dispatched += sign
        row.usage_known += sign * attempt.usage_is_known
        if attempt.output_tokens is not None:
            row.output_known += sign
            row.output_tokens += sign * attempt.output_tokens
        if attempt.input_tokens is not None:
            row.input_known += sign
            row.input_tokens += sign * attempt.input_tokens
            row.cache_read_tokens += sign * (attempt.cache_read_tokens or 0)
            row.cache_write_tokens += sign * (attempt.cache_write_tokens or 0)
            row.long_cache_write_tokens += sign * (attempt.long_cache_write_tokens or 0)
        if attempt.cost_micros is not None:
            row.costed += sign
            row.covered += sign * attempt.covered
            row.cost_exact += sign * (attempt.cost_exact or 0)
            row.cost_micros += sign * attempt.cost_micros
        if attempt.completed_at:
            row.itemize(attempt, sign)
            self._hours.count(attempt, sign)
        self._lines.count(attempt, sign)

    def save(self) -> None:
        days: dict[tuple[str, date], QuotaRow] = {}
        for row in self._rows.values():
            day = days.setdefault((row.guild_id, row.day), QuotaRow(row.guild_id, row.day))
            day.calls += row.attempts
            day.input_tokens += row.input_tokens
        TOTALS.add(list(self._rows.values()), MEASURES + ITEMS)
        self._hours.save()
        self._lines.save()
        changed = [day for day in days.values() if day.calls or day.input_tokens]
        QUOTA_DAYS.add(changed, ("calls", "input_tokens"))
