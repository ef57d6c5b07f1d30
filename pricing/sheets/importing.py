"""Reading a sheet, choosing from it, and applying the choice: all of it or none."""

from collections.abc import Sequence
from decimal import Decimal
from itertools import islice
from typing import Any

import msgspec
from django.db import transaction

from costledger import clock, wire
from costledger.errors import Invalid
from guilds.changes import locked
from pricing.rates.book import RateBook
from pricing.rates.revisions import new_revision, save_revisions
from pricing.rates.shapes import RateTerms
from pricing.sheets import genai_prices, litellm, own_csv
from pricing.sheets.offers import Offer, Sheet

MAX_SHEET_BYTES = 10 * 2**20
_decimals = msgspec.json.Decoder(float_hook=Decimal)


# What reading parsed JSON raises, where it does not have the shape expected.
NOT_THIS_SHAPE = (
    LookupError,
    TypeError,
    ValueError,
    AttributeError,
    ArithmeticError,
    RecursionError,
)


def decode_sheet(data: bytes) -> Any:
    wire.check_density(data)
    try:
        return _decimals.decode(data)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise Invalid(f"The file is not valid JSON: {error}") from None


def read_sheet(data: bytes, file_name: str) -> Sheet:
    if not data.lstrip().startswith((b"{", b"[")):
        sheet = own_csv.read(data, file_name)
    else:
        parsed = decode_sheet(data)
        read = genai_prices.read if genai_prices.is_catalogue(parsed) else litellm.read
        try:
            sheet = Sheet(read(parsed), is_public=True)
        except NOT_THIS_SHAPE:
            raise Invalid("This JSON is neither LiteLLM's price sheet nor genai-prices'.") from None
    if not any(offer.terms for offer in sheet.offers):
        raise Invalid("The file holds no rates.")
    return sheet


def is_in_effect(book: RateBook, terms: RateTerms) -> bool:
    """Whether the guild's rates already say this, so that importing it would change nothing."""
    at = clock.parse_time(terms.effective_at, "effectiveAt") if terms.effective_at else clock.now()
    series = book.series(terms.model, terms.provider or "")
    rate = next((rate for rate in series if rate.effective_at <= at), None)
    return (
        rate is not None
        and (rate.currency, rate.tariff) == (terms.currency, terms.tariff())
        and terms.max_output_tokens in (None, rate.max_output_tokens)
    )


def import_offers(
    guild_id: str, offers: Sequence[Offer], actor: str, *, dry_run: bool = False
) -> list[bool]:
    """For each offer, whether it added a revision."""
    timelines = [[offer.terms, *offer.later] for offer in offers if offer.terms]
    wanted = [terms for timeline in timelines for terms in timeline]
    _refuse_contradictions(wanted)
    added = [False] * len(wanted)
    # In order of time, so that each row is judged against the ones that come before it.
    now = clock.format_time(clock.now())
    order = sorted(range(len(wanted)), key=lambda index: wanted[index].effective_at or now)
    with locked(guild_id):
        book, rates = RateBook.of(guild_id), []
        book.preload(terms.model for terms in wanted)
        for index in order:
            terms = wanted[index]
            if not is_in_effect(book, terms):
                number = len(book.series(terms.model, terms.provider or "")) + 1
                rates.append(new_revision(guild_id, terms, number, actor))
                book.add(rates[-1])
                added[index] = True
        if rates:
            save_revisions(guild_id, rates, actor)
        transaction.set_rollback(dry_run)
    each = iter(added)
    return [any(list(islice(each, len(timeline)))) for timeline in timelines]


def _refuse_contradictions(wanted: Sequence[RateTerms]) -> None:
    seen: dict[tuple[str | None, ...], object] = {}
    for terms in wanted:
        prices = (terms.currency, terms.tariff())
        if seen.setdefault((terms.model, terms.provider, terms.effective_at), prices) != prices:
            raise Invalid(f"{terms.model} is given two different prices for the same time.")
