"""Seals each finished day: one receipt for the guild, and one for each of its keys."""

from collections.abc import Iterator
from datetime import date, timedelta
from typing import Any

import msgspec
from django.db.models import Count, Exists, Max, Min, OuterRef

from attempts.hosting.closing import close_day
from attempts.hosting.models import Deduction, RequestHour, SettledRequest
from attempts.hosting.settings import cost_settings, hosting_of, receipt_terms
from costledger import clock
from costledger.errors import Forbidden
from guilds.changes import locked
from guilds.models import ApiKey, Attachment, Guild
from reports.receipts import documents, merkle, public_keys
from reports.receipts.documents import Receipt
from reports.receipts.leaves import place_of, read_leaves
from reports.receipts.models import StoredReceipt
from reports.receipts.statement import Leaf, Statement

CHUNK_LEAVES = 1024  # A power of two, so that each chunk is a whole subtree.
WAIT_AFTER_MIDNIGHT = timedelta(minutes=5)
# A backfill may come in several files, and a sealed day refuses requests, so the scheduler waits.
WAIT_AFTER_BACKFILL = timedelta(minutes=30)


class _Series:
    """Adds up one receipt's leaves, holding at most one chunk of their hashes in memory."""

    def __init__(self, currency: str) -> None:
        self.statement, self.leaves = Statement(currency), 0
        self.chunks: list[list[str]] = []
        self._hashes: list[bytes] = []

    def add(self, leaf: Leaf, leaf_hash: bytes) -> None:
        if not self._hashes:
            self.chunks.append([*place_of(leaf)])
        self._hashes.append(leaf_hash)
        self.statement.add(leaf)
        self.leaves += 1
        if len(self._hashes) == CHUNK_LEAVES:
            self._end_chunk()

    def _end_chunk(self) -> None:
        self.chunks[-1].append(merkle.root(self._hashes).hex())
        self._hashes = []

    def root(self) -> str:
        if self._hashes:
            self._end_chunk()
        return merkle.root([bytes.fromhex(chunk[-1]) for chunk in self.chunks]).hex()


def guilds_with_receipts() -> list[Guild]:
    def having(table: Any) -> Exists:
        return Exists(table.across_guilds.filter(guild=OuterRef("pk")))

    return list(Guild.objects.tenants().filter(having(RequestHour) | having(StoredReceipt)))


def seal_on_schedule() -> None:
    for guild in guilds_with_receipts():
        backfilled_at = hosting_of(guild.id).backfilled_at
        if not backfilled_at or clock.now() - backfilled_at > WAIT_AFTER_BACKFILL:
            list(seal_due_days(guild))


def seal_due_days(guild: Guild) -> Iterator[date]:
    """Yields each day that this call sealed. Another sealer may be at work too."""
    while (day := _next_day(guild.id)) and day < (clock.now() - WAIT_AFTER_MIDNIGHT).date():
        close_day(guild.id, day)
        if _seal(guild, day):
            yield day


def _next_day(guild_id: str) -> date | None:
    last = StoredReceipt.objects.of(guild_id).filter(key="").aggregate(day=Max("day"))["day"]
    if last:
        return last + clock.DAY
    return SettledRequest.objects.of(guild_id).aggregate(day=Min("day"))["day"]


def _seal(guild: Guild, day: date) -> bool:
    currency, terms = _currency_of(guild.id, day), receipt_terms(guild.id)
    series = {key: _Series(currency) for key in ("", *_continuing_keys(guild.id, day))}
    for leaf in read_leaves(guild.id, day):
        leaf_hash = documents.hash_of(leaf)
        series[""].add(leaf, leaf_hash)
        if leaf.key:
            if leaf.key not in series:
                series[leaf.key] = _Series(currency)
            series[leaf.key].add(leaf, leaf_hash)

    receipts, rows = StoredReceipt.objects.of(guild.id).defer("chunks"), []
    for key, each in series.items():
        before = receipts.filter(key=key, day__lt=day).order_by("-day").first()
        receipt = Receipt(
            guild=guild.id,
            key=key or None,
            day=day,
            simulated=guild.simulated,
            currency=currency,
            terms=terms,
            totals=each.statement.totals(terms),
            leaves=each.leaves,
            root=each.root(),
            previous=receipt_in(before).digest() if before else None,
            public_key=documents.public_key(),
        )
        receipt.signature = documents.signing_key().sign(receipt.signed_bytes()).hex()
        document = msgspec.json.encode(receipt).decode()
        rows.append(
            StoredReceipt(guild=guild, key=key, day=day, document=document, chunks=each.chunks)
        )
    public_keys.record_use(documents.public_key(), day)
    with locked(guild.id):
        # Another sealer may have stored this day, or a backfill may have added an earlier one.
        if _next_day(guild.id) != day:
            return False
        StoredReceipt.across_guilds.bulk_create(rows)
    return True


def receipt_in(stored: StoredReceipt) -> Receipt:
    return msgspec.json.decode(stored.document, type=Receipt)


def _currency_of(guild_id: str, day: date) -> str:
    """The currency of most of the day's leaves. The guild's setting may have changed since."""
    for table in (SettledRequest, Deduction):
        priced = table.objects.of(guild_id).filter(day=day).exclude(currency="")
        counts = priced.values_list("currency").annotate(leaves=Count("pk"))
        if commonest := counts.order_by("-leaves", "currency").first():
            return commonest[0]
    return cost_settings(guild_id).currency or ""


def _continuing_keys(guild_id: str, day: date) -> set[str]:
    """API keys that had a receipt yesterday and are not revoked. They get one on idle days too."""
    attached = [each.key for each in Attachment.objects.of(guild_id).select_related("key")]
    live = {k.ledger_name for k in (*ApiKey.objects.of(guild_id), *attached) if not k.revoked_at}
    yesterday = StoredReceipt.objects.of(guild_id).filter(key__in=live, day=day - clock.DAY)
    return set(yesterday.values_list("key", flat=True))


def protect_receipts(guild_id: str, **_: Any) -> None:
    if StoredReceipt.objects.of(guild_id).exists():
        raise Forbidden("This guild has receipts, so only an operator can delete it.")
