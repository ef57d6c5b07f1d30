"""Turns a catalogue into revisions. It is read whole before anything is stored."""

import re
from collections.abc import Collection, Iterator
from datetime import UTC, datetime
from typing import Any, NamedTuple

from costledger import clock, wire
from costledger.errors import Invalid
from guilds.changes import audit, expire_cached_terms, locked
from guilds.models import HOUSE
from guilds.presets import PRESETS
from pricing.catalogue import clouds, sources
from pricing.catalogue.sources import Catalogue
from pricing.models import LIST, Listing, Rate
from pricing.rates import matching
from pricing.rates.book import RateBook
from pricing.rates.changes import new_revision
from pricing.rates.shapes import RateTerms
from pricing.rates.timeline import Timeline
from pricing.sheets import genai_prices
from pricing.sheets.importing import NOT_THIS_SHAPE, decode_sheet

VENDORS = frozenset(preset.vendor for preset in PRESETS.values() if preset.vendor)
AUTHOR = "the catalogue"
EVER_SINCE = datetime(2000, 1, 1, tzinfo=UTC)


class _Model(NamedTuple):
    clause: matching.Clause
    timeline: list[tuple[datetime, RateTerms | None]]  # None while it has no price.


def install_if_missing(vendor: str, **_: Any) -> None:
    if not Listing.objects.filter(vendor=vendor).exists():
        update(sources.bundled(), AUTHOR, [vendor])


def update(catalogue: Catalogue, actor: str, vendors: Collection[str] = VENDORS) -> int:
    """Return how many revisions it added. What the catalogue leaves out stays as it was."""
    read = _read(catalogue.data, vendors)
    with locked(HOUSE):
        book = RateBook(LIST)
        book.preload(name for models in read.values() for name in models)
        rates = [
            rate
            for vendor, models in read.items()
            for name, model in models.items()
            for rate in _new_revisions(book.timeline(name, vendor), vendor, model, catalogue.source)
        ]
        Rate.across_guilds.bulk_create(rates, batch_size=500)
        for vendor, models in read.items():
            _save_listing(vendor, models, catalogue.source)
        audit(HOUSE, actor, "prices.updated", source=catalogue.source, revisions=len(rates))
        expire_cached_terms(HOUSE)
    return len(rates)


def _read(data: bytes, wanted: Collection[str]) -> dict[str, dict[str, _Model]]:
    read: dict[str, dict[str, _Model]] = {}
    try:
        vendors = genai_prices.vendors_in(decode_sheet(data))
        for seller, vendor, model in clouds.offered_by(vendors, wanted):
            name = wire.convert(model["id"], wire.ModelName, "A model's id")
            read.setdefault(seller, {}).setdefault(name, _read_model(vendor, model))
    except (*NOT_THIS_SHAPE, re.error) as error:
        raise Invalid(f"This is not genai-prices' catalogue: {error!r:.200}") from None
    if not read:
        raise Invalid("The catalogue has no model of any provider that has a preset.")
    return read


def _read_model(vendor: dict[str, Any], model: dict[str, Any]) -> _Model:
    matching.check(model["match"], run_patterns=True)
    timeline = []
    for day, offer in genai_prices.timeline(vendor, model):
        if offer.fault:
            raise Invalid(f"The catalogue's {offer.model}, at {offer.vendor}: {offer.fault}.")
        timeline.append((clock.midnight(day) if day else EVER_SINCE, offer.terms))
    return _Model(model["match"], timeline)


def _new_revisions(stored: Timeline, vendor: str, model: _Model, source: str) -> Iterator[Rate]:
    """A new model gets its whole history. A known one changes from now on, and never before."""
    starts = {start for start, _ in model.timeline}
    if stored.revisions:
        # Also where an older catalogue scheduled a change, which this one may have called off.
        now, scheduled = clock.now(), {rate.effective_at for rate in stored.revisions}
        starts = {max(start, now) for start in starts | scheduled}
    for start in sorted(starts):
        terms = next((t for since, t in reversed(model.timeline) if since <= start), None)
        current = stored.at(start)
        if current and not terms:
            terms = _no_longer_listed(current)
        if terms and not (current and current.written.tariff() == terms.tariff()):
            rate = new_revision(LIST, terms, len(stored.revisions) + 1, AUTHOR)
            rate.provider, rate.effective_at, rate.note = vendor, start, source[:200]
            stored = stored.plus([rate])
            yield rate


def _no_longer_listed(rate: Rate) -> RateTerms:
    """A rate cannot be taken away, so it stays as an estimate that covers no call."""
    fields = rate.written.price_fields()
    fields["leaves_out"] = "that the catalogue withdrew this price"
    return RateTerms(**fields, model=rate.model, currency=rate.currency)


def _save_listing(vendor: str, models: dict[str, _Model], source: str) -> None:
    listing = Listing.objects.filter(vendor=vendor).first() or Listing(vendor=vendor)
    clauses = {name: model.clause for name, model in models.items()}
    for name, clause in zip(listing.model_ids, listing.clauses, strict=True):
        clauses.setdefault(name, clause)
    listing.model_ids, listing.clauses = list(clauses), list(clauses.values())
    listing.source, listing.taken_at = source[:200], clock.now()
    listing.save()
