"""The most that a request can use."""

import msgspec

from pricing.usage import Quantity


class Bounds(msgspec.Struct, frozen=True):
    """What a hold needs beside the counts of tokens. Only a request that we read has them."""

    units: dict[str, Quantity] = {}
    calls: int = 1  # A batch's requests.
    service_tier: str = ""
