"""The pages that few guilds need. Each has a tab once it is used, or turned on."""

from collections.abc import Collection
from typing import NamedTuple

from django.db.models import Exists

from attempts.hosting.models import GpuInterval, Hosting, RequestHour
from attempts.limits.models import Scan
from guilds.changes import audit, locked
from guilds.models import Guild
from reports.pages.models import ShownPage
from reports.receipts.models import StoredReceipt

_PAGES = {
    "scans": ("Scans", "Check a server's old messages, with a ceiling on the calls."),
    "hosting": ("Self-hosting", "See whether a model on your own GPU pays for itself."),
    "receipts": ("Receipts", "Signed daily statements of what self-hosting saved."),
}


class OptionalPage(NamedTuple):
    name: str
    label: str
    meaning: str
    is_used: bool
    is_on: bool


def optional_pages(guild_id: str) -> list[OptionalPage]:
    hosting = Hosting.objects.of(guild_id)
    settles = Exists(RequestHour.objects.of(guild_id))
    used = {
        "scans": Exists(Scan.objects.of(guild_id)),
        "hosting": settles
        | Exists(GpuInterval.objects.of(guild_id))
        | Exists(hosting.exclude(settings={})),
        "receipts": settles
        | Exists(StoredReceipt.objects.of(guild_id))
        | Exists(hosting.exclude(terms={})),
    }
    on = {f"{n}_on": Exists(ShownPage.objects.of(guild_id).filter(name=n)) for n in _PAGES}
    in_use = {f"{name}_used": condition for name, condition in used.items()}
    found = Guild.objects.filter(id=guild_id).values(**in_use, **on).first() or {}
    return [
        OptionalPage(name, *words, bool(found.get(f"{name}_used")), bool(found.get(f"{name}_on")))
        for name, words in _PAGES.items()
    ]


def hidden_pages(guild_id: str) -> set[str]:
    return {page.name for page in optional_pages(guild_id) if not (page.is_used or page.is_on)}


def turn_on_only(guild_id: str, names: Collection[str], actor: str) -> None:
    wanted, shown = _PAGES.keys() & names, ShownPage.objects.of(guild_id)
    with locked(guild_id):
        if wanted != set(shown.values_list("name", flat=True)):
            shown.delete()
            shown.bulk_create(ShownPage(guild_id=guild_id, name=name) for name in wanted)
            audit(guild_id, actor, "pages.changed", shown=sorted(wanted))
