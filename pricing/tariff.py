"""The arithmetic from token counts to a cost. Pure, and in integers only."""

from typing import NamedTuple

import msgspec

from costledger.wire import Count
from pricing.money import MILLION, round_to_micros


class Usage(msgspec.Struct, frozen=True, rename="camel", forbid_unknown_fields=True):
    """Token counts. Null is unknown.

    The three cache counts are separate parts of `inputTokens`; reasoning is part of
    `outputTokens`.
    """

    input_tokens: Count | None = None
    output_tokens: Count | None = None
    cache_read_tokens: Count | None = None
    cache_write_tokens: Count | None = None
    long_cache_write_tokens: Count | None = None
    reasoning_tokens: Count | None = None


UNKNOWN_USAGE = Usage()


class Prices(msgspec.Struct, frozen=True):
    """Micros per million tokens of each kind."""

    input: int
    output: int | None = None
    cache_read: int | None = None
    cache_write: int | None = None
    long_cache_write: int | None = None


KINDS = Prices.__struct_fields__


class Line(NamedTuple):
    kind: str
    tokens: int
    price: int | None


class Charge(msgspec.Struct, frozen=True):
    exact: int
    lines: list[Line]
    gaps: list[str]  # Why part of the bill is missing. With none, the attempt is covered.

    @property
    def cost_micros(self) -> int:
        return round_to_micros(self.exact)


class Tariff(msgspec.Struct, frozen=True):
    base: Prices
    tier_above: int | None = None
    tier: Prices | None = None

    def prices_for(self, input_tokens: int) -> Prices:
        if self.tier and self.tier_above is not None and input_tokens > self.tier_above:
            return self.tier
        return self.base

    def charge(
        self, usage: Usage, *, has_output: bool = True, free_output: bool = False
    ) -> Charge | None:
        """Price known usage. `free_output` is for a protocol that bills input alone."""
        if usage.input_tokens is None:
            return None
        prices = self.prices_for(usage.input_tokens)
        cached = {
            "cache_read": usage.cache_read_tokens or 0,
            "cache_write": usage.cache_write_tokens or 0,
            "long_cache_write": usage.long_cache_write_tokens or 0,
        }
        fresh = usage.input_tokens - sum(cached.values())
        lines = [Line("input", max(fresh, 0), prices.input)]
        gaps = ["The cache counts add up to more than the input."] if fresh < 0 else []

        for kind, tokens in cached.items():
            if not tokens:
                continue
            price = getattr(prices, kind)
            if price is None and (kind != "cache_read" or self.base.cache_read is not None):
                gaps.append(f"A {kind.replace('_', ' ')} has no price of its own.")
            lines.append(Line(kind, tokens, prices.input if price is None else price))

        output_price = self.base.output if prices.output is None else prices.output
        if usage.output_tokens:
            lines.append(Line("output", usage.output_tokens, output_price))
            if prices.output is None and not (free_output and output_price is None):
                gaps.append("Output has no price of its own.")
        elif usage.output_tokens is None and has_output and output_price is not None:
            gaps.append("The output count is unknown.")
        return Charge(sum([tokens * (price or 0) for _, tokens, price in lines]), lines, gaps)

    def worst_case_micros(self, max_input_tokens: int, max_output_tokens: int) -> int:
        """The most that a call within these counts can cost, whichever cache kinds it uses."""
        exact = max(
            max_input_tokens
            * max(p.input, p.cache_read or 0, p.cache_write or 0, p.long_cache_write or 0)
            + max_output_tokens * ((self.base.output if p.output is None else p.output) or 0)
            for p in (self.base, self.prices_for(max_input_tokens))
        )
        return -(-exact // MILLION)
