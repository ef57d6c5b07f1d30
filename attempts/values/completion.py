"""How an attempt ended."""

from decimal import Decimal
from functools import reduce
from typing import Literal

import msgspec

from attempts.values.gaps import Gap
from pricing.usage import UNKNOWN_USAGE, Usage

Ending = Literal["success", "failure", "uncertain"]

PENDING = ("reserved", "dispatching")
# The error of a call that provably reached nobody, and so cannot be billed.
NEVER_CONNECTED = "connect_failed"
# The errors of attempts that we recorded, and then did not send.
CLIENT_LEFT = "client_left"
WITHDRAWN = "not_sent"
AUTHENTICATION_FAILED = "authentication_failed"
OUT_OF_CREDIT = "out_of_credit"


class Part(msgspec.Struct, frozen=True, rename="camel", omit_defaults=True):
    """Work within a call that is priced on its own: an advisor, a compaction, a declined try."""

    usage: Usage
    model: str = ""  # Empty is the model that answered.
    waived: bool = False  # The provider reports these counts, and does not bill them.
    rate_id: int | None = None  # The ledger fills this in, where `model` has a rate.
    list_discount: int | None = None  # And this, where that is a list price.
    calls: int = 1  # How many of a batch's requests it sums. They share one tier of size.


class Asked(msgspec.Struct, frozen=True, rename="camel", omit_defaults=True):
    """All of a batch's request that bears on its bill. It has none of the request's text."""

    model: str
    region: str = ""
    asks_for_search: bool = False
    allows_search: bool = False
    tools: tuple[str, ...] = ()
    cache_lifetimes: tuple[str, ...] = ()


class Awaiting(msgspec.Struct, frozen=True, rename="camel"):
    """Work that the provider goes on with, and how to ask after it."""

    id: str
    path: str
    query: str = ""
    headers: dict[str, str] = {}
    caller_used_bearer: bool = False
    # Of a batch: its kinds of request, and by a digest of its id each that is not of the first.
    kinds: tuple[Asked, ...] = ()
    others: dict[str, int] = {}


class Completion(msgspec.Struct, frozen=True, rename="camel", omit_defaults=True):
    outcome: Ending
    error: str = ""
    usage: Usage = UNKNOWN_USAGE  # Without that of `parts`.
    served_model: str = ""
    gaps: tuple[str, ...] = ()  # Codes of `Gap`.
    parts: tuple[Part, ...] = ()
    waived: bool = False
    stated_usd: str | None = None  # What the provider says that the call cost.
    # The other models that the request allowed to answer. Empty if it left the choice open.
    fallbacks: tuple[str, ...] | None = None
    billed_beyond_usage: bool = False  # Format 1 kept this in place of `gaps`.
    calls: int = 1  # How many of a batch's requests were answered.
    output_seen: int = 0  # The most tokens that its text could be, if the counts are in doubt.
    continuable_id: str = ""  # A later call that names it reads all of this one's tokens again.
    made: tuple[str, ...] = ()  # The ids of objects that the call left with the provider.
    awaits: Awaiting | None = None  # With this the attempt does not end yet.

    @property
    def final_stated_usd(self) -> Decimal | None:
        """A figure in a reply that broke off may be a placeholder, or only the cost so far."""
        if self.stated_usd is None or self.outcome == "uncertain":
            return None
        return None if Gap.CUT_SHORT in self.gaps else Decimal(self.stated_usd)

    @property
    def total_usage(self) -> Usage:
        return reduce(Usage.plus, (part.usage for part in self.parts), self.usage)
