"""The registry of billed units. A count includes its parts, and no part is charged twice."""

from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property

from costledger.wire import MAX_COUNT
from pricing.money import MILLION

# For units priced one by one. A larger count at the highest price would overflow the totals.
MAX_ITEMS = 10**9


class IfUnpriced(Enum):
    """What becomes of a unit for which a rate has no line."""

    GAP = auto()  # It usually has a price of its own, so the cost is not whole.
    INHERIT = auto()  # It is listed, at the price of the unit that it is part of.
    MERGE = auto()  # It is not told apart from the unit that it is part of.


@dataclass(frozen=True, eq=False)
class Unit:
    name: str
    label: str
    per: int = 1  # How many a price is for, unless its line says otherwise.
    part_of: tuple["Unit", ...] = ()
    if_unpriced: IfUnpriced = IfUnpriced.GAP
    fractional: bool = False
    is_fee: bool = False  # Charged beside the model's work, and alike in every tier and region.

    @cached_property
    def wholes(self) -> tuple["Unit", ...]:
        """Every unit that includes this one, nearest first."""
        further = (each for whole in self.part_of for each in whole.wholes)
        return tuple(dict.fromkeys((*self.part_of, *further)))

    @cached_property
    def needs_own_price(self) -> bool:
        """Once it is listed. A part of two priced units could take either's price."""
        return self.if_unpriced is IfUnpriced.GAP or len(self.part_of) > 1

    @property
    def max_quantity(self) -> int:
        return MAX_COUNT if self.per == MILLION else MAX_ITEMS


UNITS: dict[str, Unit] = {}


def _add(unit: Unit) -> Unit:
    UNITS[unit.name] = unit
    return unit


def _tokens(name: str, label: str, *part_of: Unit, unpriced: IfUnpriced = IfUnpriced.GAP) -> Unit:
    return _add(Unit(name, label, MILLION, part_of, unpriced))


INPUT = _tokens("inputTokens", "Input tokens")
CACHE_READ = _tokens("cacheReadTokens", "Cache read tokens", INPUT, unpriced=IfUnpriced.INHERIT)
CACHE_WRITE = _tokens("cacheWriteTokens", "Cache write tokens", INPUT)
LONG_CACHE_WRITE = _tokens("longCacheWriteTokens", "Long cache write tokens", INPUT)
OUTPUT = _tokens("outputTokens", "Output tokens")
REASONING = _tokens("reasoningTokens", "Reasoning tokens", OUTPUT, unpriced=IfUnpriced.MERGE)

# The ledger has a column for each of these, named by the value.
COMMON = {
    INPUT: "input_tokens",
    OUTPUT: "output_tokens",
    CACHE_READ: "cache_read_tokens",
    CACHE_WRITE: "cache_write_tokens",
    LONG_CACHE_WRITE: "long_cache_write_tokens",
    REASONING: "reasoning_tokens",
}


def _modality(name: str, as_input: IfUnpriced, as_output: IfUnpriced) -> None:
    word = name.lower()
    inputs = _tokens(f"input{name}Tokens", f"Input {word} tokens", INPUT, unpriced=as_input)
    _tokens(f"output{name}Tokens", f"Output {word} tokens", OUTPUT, unpriced=as_output)
    for verb, cache in (("Read", CACHE_READ), ("Write", CACHE_WRITE)):
        label = f"Cache {verb.lower()} {word} tokens"
        _tokens(f"cache{name}{verb}Tokens", label, cache, inputs, unpriced=IfUnpriced.MERGE)


_modality("Text", as_input=IfUnpriced.MERGE, as_output=IfUnpriced.MERGE)
_modality("Audio", as_input=IfUnpriced.GAP, as_output=IfUnpriced.GAP)
_modality("Image", as_input=IfUnpriced.MERGE, as_output=IfUnpriced.GAP)
_modality("Video", as_input=IfUnpriced.MERGE, as_output=IfUnpriced.GAP)
_tokens("inputToolTokens", "Input tokens from tools", INPUT, unpriced=IfUnpriced.MERGE)
_tokens("outputCitationTokens", "Citation tokens", OUTPUT)

_add(Unit("inputCharacters", "Input characters", MILLION))
_add(Unit("outputCharacters", "Output characters", MILLION))
_add(Unit("inputTextMessages", "Input text messages"))
_AUDIO = _add(Unit("audioSeconds", "Audio seconds", fractional=True))
_add(Unit("inputAudioSeconds", "Input audio seconds", 1, (_AUDIO,), IfUnpriced.MERGE, True))
_add(Unit("outputAudioSeconds", "Output audio seconds", 1, (_AUDIO,), IfUnpriced.MERGE, True))
_add(Unit("videoSeconds", "Video seconds", fractional=True))
_add(Unit("images", "Images"))
_add(Unit("inputImages", "Input images"))
_add(Unit("inputPixels", "Input pixels"))
_PAGES = _add(Unit("inputDocumentPages", "Document pages"))
_add(Unit("inputAnnotatedDocumentPages", "Annotated document pages", part_of=(_PAGES,)))
_add(Unit("rerankSearches", "Rerank searches"))

_add(Unit("webSearches", "Web searches", is_fee=True))
_add(Unit("socialSearches", "Social searches", is_fee=True))
_add(Unit("storageSearches", "File searches", is_fee=True))
_add(Unit("codeExecutions", "Code executions", is_fee=True))
REQUESTS = _add(Unit("requests", "Requests", is_fee=True))

# genai-prices' names for three of the common counts.
SYNONYMS = {
    "cacheWrite5mTokens": CACHE_WRITE.name,
    "cacheWrite1hTokens": LONG_CACHE_WRITE.name,
    "outputReasoningTokens": REASONING.name,
}


def per_text(per: int) -> str:
    return {1: "each", MILLION: "per million"}.get(per) or f"per {per:,}"
