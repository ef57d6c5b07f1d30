"""The most that a request can use."""

from collections.abc import Mapping

import msgspec


class Bounds(msgspec.Struct, gc=False):
    """What a hold needs beside the counts of tokens. Only a request that we read has them."""

    units: Mapping[str, int] = {}
    calls: int = 1  # A batch's requests.
    choices: int = 1
    uncapped: int = 0  # How many choices have no cap on their output, and so are in no count.
    takes_cap: bool = False  # Its endpoint has a field for one.
    misnamed_cap: int | None = None  # The caller's own, which must be given the provider's name.
    has_long_cache: bool = False
    continues: str = ""  # An earlier response, which is counted as of unknown size.
    thinking_budget: int = 0
    largest_input: int = 0  # Of any one request, which sets the tier of its prices.
    service_tier: str = ""
    fallbacks: tuple[str, ...] = ()  # Models that may answer in its place.
    bills_declined: bool = False  # Each of those may be billed, and not only the last.
    helpers: tuple[str, ...] = ()  # Models that may work beside it.
