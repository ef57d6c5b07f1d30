"""Reading a sheet, choosing from it, and applying the choice: all of it or none."""

from collections.abc import Sequence
from decimal import Decimal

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


def read_sheet(data: bytes, file_name: str) -> Sheet:
    text = data.lstrip()
    if not text.startswith((b"{", b"[")):
        sheet = own_csv.read(data, file_name)
    else:
        wire.check_density(text)
        try:
            parsed = _decimals.decode(text)
            offers = litellm.read(parsed) if type(parsed) is dict else genai_prices.read(parsed)
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
            raise Invalid(f"The file is not valid JSON: {error}") from None
        except (LookupError, TypeError, ValueError, AttributeError, ArithmeticError):
            raise Invalid("This JSON is neither LiteLLM's price sheet nor genai-prices'.") from None
        sheet = Sheet(offers, is_public=True)
    if not any(offer.terms for offer in sheet.offers):
        raise Invalid("The file holds no rates.")
    return sheet


def find_offer(sheet: Sheet, model: str, vendor: str | None = None) -> int:
    """The position of the one offer that a model's name means."""
    matching = [
        (position, offer)
        for position, offer in enumerate(sheet.offers)
        if model in (offer.model, offer.listed_as) and vendor in (None, offer.vendor)
    ]
    best = [(p, o) for p, o in matching if o.listed_as == model or o.first_party] or matching
    if not best:
        raise Invalid(f"The sheet does not list {model}.")
    if len({offer.terms and offer.terms.tariff() for _, offer in best}) > 1:
        vendors = ", ".join(sorted(offer.vendor for _, offer in best))
        raise Invalid(f"The sheet has several prices for {model}. Choose with --from: {vendors}.")
    position, offer = best[0]
    if offer.terms is None:
        raise Invalid(f"{model} cannot be imported: {offer.left_out[0]}.")
    return position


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
    wanted = [offer.terms for offer in offers if offer.terms]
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
    return added


def _refuse_contradictions(wanted: Sequence[RateTerms]) -> None:
    seen: dict[tuple[str | None, ...], object] = {}
    for terms in wanted:
        prices = (terms.currency, terms.tariff())
        if seen.setdefault((terms.model, terms.provider, terms.effective_at), prices) != prices:
            raise Invalid(f"{terms.model} is given two different prices for the same time.")
