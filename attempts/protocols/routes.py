"""What the gateway does with each path: meter the call, let it pass, or refuse it."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from attempts.protocols.base import Endpoint

# With no dot segment, semicolon or stray escape, a path means to the provider what it does to us.
_NAME = r"[\w-][\w.-]{0,199}"
_PLACES = {
    "id": _NAME,  # Of a stored object.
    "part": _NAME,  # Of something within that.
    "model": r"[\w-](?:[\w.@-]|%40){0,199}",
    "arn": r"[\w-](?:[\w.:@-]|%(?i:3A|40)|%(?i:2F)(?!\.)){0,599}",  # Or a model's id.
    "name": r"[\w-](?:[\w.:@-]|%(?i:3A|40)|(?:/|%(?i:2F))(?!\.)){0,599}",
    "rest": r".*",
}


def pattern_of(template: str) -> str:
    return re.sub(r"\{(\w+)\}", lambda place: f"(?P<{place[1]}>{_PLACES[place[1]]})", template)


@dataclass(frozen=True)
class Free:
    """The provider charges nothing for the request, so it makes no attempt."""

    makes: tuple[str, ...] = ()  # Where its reply names new objects, as dotted paths.
    is_private: bool = False  # It shows or makes what no guild on a shared credential could own.
    watches: "Endpoint | None" = None  # Its reply says how far that endpoint's work has got.
    links_to_results: bool = False


@dataclass(frozen=True)
class Refused:
    reason: str


PASSES, MAKES, LISTS = Free(), Free(makes=("id",)), Free(is_private=True)
HANDS_OUT_TOKEN = Refused("It hands out a token that would spend past the ledger.")
REALTIME = Refused(
    "Realtime sessions do not pass through the gateway. Connect to the provider, and record "
    "their usage with POST /api/g/{guild}/attempts/record."
)


@dataclass(frozen=True)
class Route:
    methods: str  # With spaces between.
    template: str  # What follows its protocol's mount.
    action: "Endpoint | Free | Refused"

    @cached_property
    def pattern(self) -> re.Pattern[str]:
        return re.compile(pattern_of(self.template), re.ASCII)


@dataclass(slots=True)
class Target:
    """What a request says outside its body, less all that the provider is not told."""

    path: str = ""
    places: Mapping[str, str] = field(default_factory=dict)  # Of the path, decoded.
    query: str = ""  # With its question mark.
    headers: dict[str, str] = field(default_factory=dict, repr=False)
    caller_used_bearer: bool = False
    is_shared: bool = False  # Other guilds use the same credential.
    base_url: str = ""  # The provider's.
    only_max_tokens: bool = False  # It does not know the newer name for a chat's cap.

    @property
    def model(self) -> str | None:
        return self.places.get("model") or self.places.get("arn")
