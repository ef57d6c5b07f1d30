"""genai-prices' catalogue, in its formats 2 and 3. All prices are in USD."""

import re
from collections.abc import Iterator
from datetime import date
from decimal import Decimal
from typing import Any, get_args

import msgspec

from costledger import clock
from pricing.money import MILLION
from pricing.rates.matching import check, matches
from pricing.rates.shapes import WEEKDAYS, ServiceTier
from pricing.sheets.offers import Listed, Offer
from pricing.units import OUTPUT, SYNONYMS, UNITS

NAME = "genai-prices"
MAX_CHANGES = 100

Fields = dict[str, Any]

# A price's key is its unit's name with one of these endings, which also says how many it is for.
_ENDINGS = {
    "_mtok": ("_tokens", MILLION),
    "_mchars": ("_characters", MILLION),
    "_hours": ("_seconds", 3600),
    "_gpixels": ("_pixels", 10**9),
    "_kpages": ("_pages", 1000),
    "_kcount": ("", 1000),
}
_CONSTRAINTS = {"start_date", "start_time", "end_time"}
_FREE = {"input_mtok": 0, "output_mtok": 0}
# What vendors charge for a pinned region, which the catalogue does not say. The first that fits.
_REGION_FACTORS = (
    ("anthropic", "", "us", Decimal("1.1")),
    ("vertex", r"claude-(3|4-|v?[12]|(opus|sonnet)-4-[01]$)", "regional", Decimal(1)),
    ("vertex", "claude", "regional", Decimal("1.1")),
)


def is_catalogue(parsed: Any) -> bool:
    return type(parsed) is list or type(parsed.get("providers")) is list


def vendors_in(parsed: Any) -> list[Fields]:
    vendors: list[Fields] = parsed if type(parsed) is list else parsed["providers"]
    return vendors


def read(parsed: Any) -> list[Offer]:
    return [_from_today(v, model) for v in vendors_in(parsed) for model in v["models"]]


def _from_today(vendor: Fields, model: Fields) -> Offer:
    today, offers = clock.today(), timeline(vendor, model)
    offer = [each for day, each in offers if day is None or day <= today][-1]
    offer.later = [
        msgspec.structs.replace(each.terms, effective_at=day.isoformat())
        for day, each in offers
        if day and day > today and each.terms
    ]
    offer.match = model.get("match")
    if own_models := vendor.get("model_match"):
        offer.first_party = matches(own_models, offer.model.lower(), run_patterns=False)
    if offer.match:
        check(offer.match, run_patterns=False)
    return offer


def timeline(vendor: Fields, model: Fields) -> list[tuple[date | None, Offer]]:
    """A model's first prices, and then those from each day on which they change."""
    options = model["prices"] if type(model["prices"]) is list else [{"prices": model["prices"]}]
    variants = model.get("price_variants") or []
    days = sorted({day for each in (*options, *variants) if (day := _start_of(each))})
    if len(days) > MAX_CHANGES:
        raise ValueError(f"{model['id']} changes its price more than {MAX_CHANGES} times")

    # The catalogue cannot say that DeepSeek's peak hours skip weekends, except in a comment.
    skips_weekends = "weekend" in str(model.get("price_comments")).lower()
    days_of_hours = WEEKDAYS if skips_weekends and vendor["id"] == "deepseek" else ""

    def offer_on(day: date) -> Offer:
        offer = Offer(str(model["id"]), str(vendor["id"]))
        usual, by_hours = _in_force(options, day)
        if options and not usual and _is_free(model):
            usual = _FREE
        prices = list(_prices(usual, {}, offer))
        for hours, fields in by_hours.items():
            prices += _prices(fields, {"hours": days_of_hours + hours}, offer)
        for tier, fields in _service_tiers(variants, day, offer).items():
            when = {"serviceTier": tier}
            unchanged = {key: price for key, price in usual.items() if key not in fields}
            prices += (each for each in _prices(unchanged, when, offer) if not each.unit.is_fee)
            prices += _prices(fields, when, offer)
        if "-tts" in offer.model:
            prices += list(_as_audio(prices))
        prices += list(_in_regions(prices, offer))
        offer.set_prices(f"Imported from {NAME} ({offer.vendor[:60]})", prices)
        for doubt in _doubts(options, variants, day, offer):
            offer.leave_out(doubt)
            if offer.terms:
                offer.terms.leaves_out = doubt
        return offer

    return [(day, offer_on(day or date.min)) for day in (None, *days)]


def _doubts(options: list[Fields], variants: list[Fields], day: date, offer: Offer) -> list[str]:
    """What could change any call's cost, with nothing in its usage to show it."""
    doubts = []
    if any(key.endswith("_mtok") for key in offer.left_out):
        doubts.append("the price of one kind of token")
    usual = [each for each in variants if _is_for_any_call(each) and each["prices"]]
    if any(_has_begun(each, day) for each in (*usual, *filter(_is_unreadable, options))):
        doubts.append("prices that apply under other conditions")
    return doubts


def _is_for_any_call(variant: Fields) -> bool:
    return all(value in ("default", "standard") for value in variant["when"].values())


def _is_unreadable(option: Fields) -> bool:
    return not _CONSTRAINTS.issuperset(option.get("constraint") or ())


def _has_begun(option: Fields, day: date) -> bool:
    return (_start_of(option) or day) <= day


def _is_free(model: Fields) -> bool:
    """No prices means free, unless a comment gives another reason, such as a withdrawal."""
    comment = model.get("price_comments")
    return not comment or "free" in f"{model['id']} {comment}".lower()


def _start_of(option: Fields) -> date | None:
    start = (option.get("constraint") or {}).get("start_date")
    return date.fromisoformat(start) if start else None


def _hours_of(option: Fields) -> str | None:
    constraint = option.get("constraint") or {}
    if "start_time" not in constraint:
        return None
    ends = (f"2000-01-02T{constraint[end]}" for end in ("start_time", "end_time"))
    return "-".join(f"{clock.parse_time(end, 'An hour of the day'):%H:%M}" for end in ends)


def _in_force(options: list[Fields], day: date) -> tuple[Fields, dict[str, Fields]]:
    """The usual prices, and those of some hours. The last that applies wins, or else the first."""
    usual, by_hours = options[0]["prices"] if options else {}, {}
    for option in options:
        if _is_unreadable(option) or not _has_begun(option, day):
            continue
        if hours := _hours_of(option):
            by_hours[hours] = option["prices"]
        else:
            usual, by_hours = option["prices"], {}
    return usual, by_hours


def _service_tiers(variants: list[Fields], day: date, offer: Offer) -> dict[str, Fields]:
    """The prices that differ in each tier. Of two variants for one price, the first wins."""
    tiers: dict[str, Fields] = {}
    unclear: list[str] = []
    for variant in variants:
        (kind, tier), *others = variant["when"].items()
        if not _has_begun(variant, day) or _is_for_any_call(variant):
            continue
        is_tier = kind in ("service_tier", "processing", "speed") and tier in get_args(ServiceTier)
        if is_tier and not (others or _hours_of(variant) or _is_unreadable(variant)):
            tiers[tier] = variant["prices"] | tiers.get(tier, {})
        else:
            offer.leave_out(f"the prices for {kind} {tier}")
            unclear += variant["when"].values()
    return {tier: prices for tier, prices in tiers.items() if tier not in unclear}


def _prices(fields: Fields, when: dict[str, str], offer: Offer) -> Iterator[Listed]:
    for key, price in fields.items():
        stem, _, ending = key.rpartition("_")
        noun, per = _ENDINGS.get(f"_{ending}", (f"_{ending}", 1))
        name = re.sub("_(.)", lambda letter: letter[1].upper(), stem + noun)
        if (unit := UNITS.get(SYNONYMS.get(name, name))) is None:
            offer.leave_out(key)
        elif type(price) is dict:
            yield Listed(unit, price["base"], per, None, when or None)
            for tier in price["tiers"]:
                yield Listed(unit, tier["price"], per, int(tier["start"]), when or None)
        elif price is not None:
            yield Listed(unit, price, per, None, when or None)


def _in_regions(prices: list[Listed], offer: Offer) -> Iterator[Listed]:
    for vendor, models, region, factor in _REGION_FACTORS:
        if vendor == offer.vendor and re.match(models, offer.model):
            for each in prices:
                if not each.unit.is_fee and type(each.price) in (int, Decimal):
                    when = (each.when or {}) | {"region": region}
                    yield each._replace(price=each.price * factor, when=when)
            return


def _as_audio(prices: list[Listed]) -> Iterator[Listed]:
    """A model that only speaks has its price listed as that of any output."""
    audio = UNITS["outputAudioTokens"]
    if all(each.unit is not audio for each in prices):
        yield from (each._replace(unit=audio) for each in prices if each.unit is OUTPUT)
