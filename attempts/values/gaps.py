"""What a reply can show to be missing from its bill, whatever the rate. Attempts store the codes."""

import re
from enum import StrEnum, auto

MAX_GAPS = 10


class Gap(StrEnum):
    UNREAD = auto()
    GARBLED = auto()
    UNREADABLE = auto()
    CUT_SHORT = auto()
    SURPLUS = auto()
    CACHE_PLACE = auto()
    CACHE_LIFETIME = auto()
    TOOL = auto()
    SEARCH_COUNT = auto()
    CONTAINER = auto()
    REFUSAL = auto()
    FALLBACK = auto()
    UNNAMED_MODEL = auto()
    OTHER_CURRENCY = auto()
    STORAGE = auto()
    UNKNOWN_MODEL = auto()

    def about(self, subject: object) -> str:
        """The subject comes from a provider, so only what a name could hold is kept of it."""
        return f"{self}:{re.sub(r'[^A-Za-z0-9_.:/@-]', '?', str(subject)[:80])}"


# A failure with no usage has one of these if the provider had accepted the call, and may bill it.
AFTER_ACCEPTANCE = frozenset({Gap.UNREADABLE, Gap.CUT_SHORT})

_WORDS = {
    Gap.UNREAD: "The provider reported {}, which costledger cannot price.",
    Gap.GARBLED: "The provider's {} is not a usable count, or contradicts another.",
    Gap.UNREADABLE: "The provider accepted the call, but its reply held no answer that could be read.",
    Gap.CUT_SHORT: "The reply ended before its final usage.",
    Gap.SURPLUS: "The total of tokens is more than its parts explain. The rest is counted as output.",
    Gap.CACHE_PLACE: "The reply does not show whether its input count includes the cached tokens.",
    Gap.CACHE_LIFETIME: "The reply does not say how many cache writes were long-lived.",
    Gap.TOOL: "The provider ran {}, which costledger cannot price.",
    Gap.SEARCH_COUNT: "The provider may have searched, and does not say how often.",
    Gap.CONTAINER: "The provider ran a container, and does not say for how long.",
    Gap.REFUSAL: "The model refused, and the reply does not show whether that is billed.",
    Gap.FALLBACK: "{} answered, and has no rate that ranks with the requested model's.",
    Gap.UNNAMED_MODEL: "The request allowed other models, and the reply does not say which answered.",
    Gap.OTHER_CURRENCY: "The rate of {} is in another currency.",
    Gap.STORAGE: "The provider also bills for as long as it stores this cache.",
    Gap.UNKNOWN_MODEL: "{} answered, and has no rate. A deployment's name may mean any model.",
}


def in_words(gap: str) -> str:
    code, _, subject = gap.partition(":")
    return _WORDS[Gap(code)].format(subject)
