"""Daily totals from the system that costledger replaces."""

from collections import Counter
from contextlib import ExitStack
from datetime import date

from attempts.ledger.models import LegacyDay
from attempts.limits.quota import QUOTA_DAYS, QuotaRow
from costledger import clock, wire
from costledger.db.bulk import BulkTable
from costledger.errors import Invalid
from costledger.spreadsheets.reader import Spreadsheet
from guilds.changes import audit, locked
from guilds.models import Guild

COLUMNS = ("guild_id", "day", "calls", "input_tokens")
_COUNTS = COLUMNS[2:]
_LEGACY_DAYS = BulkTable(LegacyDay, QuotaRow, key=("guild_id", "day"))


def read_legacy(data: bytes) -> list[QuotaRow]:
    table = Spreadsheet(data, COLUMNS)
    mark, guild_ids = (
        table.decimal_mark(_COUNTS),
        set(Guild.objects.tenants().values_list("id", flat=True)),
    )
    days: dict[tuple[str, date], QuotaRow] = {}
    for row in table:
        guild_id, day = row.require("guild_id", row.text("guild_id")), row.day("day")
        calls, tokens = (row.require(column, row.count(column, mark)) for column in _COUNTS)
        if guild_id not in guild_ids:
            rounded = guild_id.endswith("000") or "E+" in guild_id.upper()
            hint = " Spreadsheets round long ids: format the column as text." if rounded else ""
            raise row.fault(f"there is no guild {guild_id[:40]!r}.{hint}")
        if day > clock.today():
            raise row.fault(f"{day} is in the future.")
        if calls > wire.MAX_COUNT:
            raise row.fault("calls is too large.")
        totals = QuotaRow(guild_id, day, calls, tokens)
        if days.setdefault((guild_id, day), totals) != totals:
            raise row.fault(f"{guild_id} already has other totals for {day}.")
    if not days:
        raise Invalid("The file has a header, but no rows.")
    return list(days.values())


def import_legacy(days: list[QuotaRow], actor: str) -> int:
    """Replace these days and move the quota by the difference. Return how many changed."""
    guild_ids = sorted({day.guild_id for day in days})
    with ExitStack() as locks:
        for guild_id in guild_ids:
            locks.enter_context(locked(guild_id))
        stored = {(row.guild_id, row.day): row for row in _LEGACY_DAYS.select(guild_id=guild_ids)}
        changes = []
        for new in days:
            old = stored.get((new.guild_id, new.day), QuotaRow(new.guild_id, new.day))
            if new != old:
                more = (new.calls - old.calls, new.input_tokens - old.input_tokens)
                changes.append(QuotaRow(new.guild_id, new.day, *more))
        _LEGACY_DAYS.add(changes, _COUNTS)
        QUOTA_DAYS.add(changes, _COUNTS)
        for guild_id, changed in Counter(change.guild_id for change in changes).items():
            audit(guild_id, actor, "legacy.imported", days=changed)
    return len(changes)
