"""LiteLLM's `model_prices_and_context_window.json`: USD for each token, second or image."""

import re
from collections.abc import Iterator
from typing import Any

from pricing.sheets.offers import Listed, Offer
from pricing.units import UNITS

NAME = "LiteLLM's price sheet"

_UNITS = {
    "input_cost_per_token": "inputTokens",
    "output_cost_per_token": "outputTokens",
    "input_cost_per_token_cache_hit": "cacheReadTokens",
    "cache_read_input_token_cost": "cacheReadTokens",
    "cache_creation_input_token_cost": "cacheWriteTokens",
    "cache_creation_input_token_cost_above_1hr": "longCacheWriteTokens",
    "output_cost_per_reasoning_token": "reasoningTokens",
    "citation_cost_per_token": "outputCitationTokens",
    "input_cost_per_audio_token": "inputAudioTokens",
    "input_cost_per_image_token": "inputImageTokens",
    "input_cost_per_video_token": "inputVideoTokens",
    "output_cost_per_audio_token": "outputAudioTokens",
    "output_cost_per_image_token": "outputImageTokens",
    "output_cost_per_video_token": "outputVideoTokens",
    "cache_read_input_audio_token_cost": "cacheAudioReadTokens",
    "cache_read_input_image_token_cost": "cacheImageReadTokens",
    "cache_creation_input_audio_token_cost": "cacheAudioWriteTokens",
    "input_cost_per_request": "requests",
    "ocr_cost_per_page": "inputDocumentPages",
}
# These fields mean something else, or restate the token prices, for other kinds of model.
_UNITS_BY_MODE = {
    "audio_transcription": {"input_cost_per_second": "audioSeconds"},
    "audio_speech": {"input_cost_per_character": "inputCharacters"},
    "embedding": {"input_cost_per_image": "inputImages"},
    "image_generation": {"output_cost_per_image": "images"},
    "image_edit": {"output_cost_per_image": "images"},
    "video_generation": {"output_cost_per_second": "videoSeconds"},
    "rerank": {"input_cost_per_query": "rerankSearches"},
    "search": {"input_cost_per_query": "requests"},
}
# The sheet gives most makers' names no prefix. These have one, and sell only their own models.
_MAKERS = ("cohere", "deepseek", "gemini", "mistral", "moonshot", "voyage", "xai", "zai")
_FIELD = re.compile(r"(.+?)(?:_above_(\d{1,6})k_tokens)?(?:_(batches|flex|priority|ultrafast))?")
# These change a price by something that usage does not show, so leaving them out makes no gap.
_UNSEEN_CONDITION = re.compile(
    r"off_peak_pricing|tiered_pricing|output_cost_per_second_\d{1,4}[pk]"
)
_ABOUT_MONEY = re.compile("cost|pric|multiplier")


def read(sheet: dict[str, Any]) -> list[Offer]:
    return [
        _offer(name, entry)
        for name, entry in sheet.items()
        if name not in ("sample_spec", "fallback_generalizations")
        and type(entry) is dict
        and "alias_of" not in entry
    ]


def _offer(name: str, entry: dict[str, Any]) -> Offer:
    vendor = str(entry.get("litellm_provider", ""))
    offer = Offer(
        name.removeprefix(f"{vendor}/"), vendor, listed_as=name, first_party=vendor in _MAKERS
    )
    units = _UNITS | _UNITS_BY_MODE.get(str(entry.get("mode")), {})
    prices = list(_prices(entry, units, offer))
    offer.set_prices(
        f"Imported from {NAME} ({vendor[:60]})", prices, entry.get("max_output_tokens")
    )
    if offer.terms:
        offer.terms.leaves_out = next(filter(_UNSEEN_CONDITION.fullmatch, offer.left_out), None)
    return offer


def _prices(
    fields: dict[str, Any], units: dict[str, str], offer: Offer, above: int | None = None
) -> Iterator[Listed]:
    for field, price in fields.items():
        found = _FIELD.fullmatch(field)
        if found and found[1] in units:
            when = {"serviceTier": found[3].removesuffix("es")} if found[3] else None
            threshold = int(found[2]) * 1000 if found[2] else above
            yield Listed(UNITS[units[found[1]]], price, 1, threshold, when)
        elif field == "tiered_pricing" and all("range" in step for step in price):
            for step in price:
                yield from _prices(step, units, offer, int(step["range"][0]) or None)
        elif field == "search_context_cost_per_query" and len(set(price.values())) == 1:
            yield Listed(UNITS["webSearches"], next(iter(price.values())), 1)
        elif _ABOUT_MONEY.search(field) and price:
            offer.leave_out(field)
