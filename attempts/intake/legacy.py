"""Daily totals from the system that costledger replaces."""

from collections.abc import Iterable
from datetime import date
from itertools import groupby
from operator import attrgetter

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
_guild_of = attrgetter("guild_id")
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
    """Replace these days and move the quota by the difference. Return how many changed.

    Guild by guild, so that each is locked for a moment only. Running it again finishes it.
    """
    by_guild = groupby(sorted(days, key=_guild_of), _guild_of)
    return sum(_import_guild(guild_id, its_days, actor) for guild_id, its_days in by_guild)


def _import_guild(guild_id: str, days: Iterable[QuotaRow], actor: str) -> int:
    with locked(guild_id):
        stored = {row.day: row for row in _LEGACY_DAYS.select(guild_id=[guild_id])}
        changes = []
        for new in days:
            old = stored.get(new.day, QuotaRow(guild_id, new.day))
            if new != old:
                more = (new.calls - old.calls, new.input_tokens - old.input_tokens)
                changes.append(QuotaRow(guild_id, new.day, *more))
        _LEGACY_DAYS.add(changes, _COUNTS)
        QUOTA_DAYS.add(changes, _COUNTS)
        if changes:
            audit(guild_id, actor, "legacy.imported", days=len(changes))
    return len(changes)
