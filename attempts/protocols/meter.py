"""Reads a `usage` object. Coverage is earned: a field that is not known, and not zero, is a gap."""

import math
import re
from collections.abc import Iterator, Mapping
from decimal import Decimal
from typing import Any

from attempts.values.completion import Completion, Ending, Part
from attempts.values.gaps import MAX_GAPS, Gap
from costledger.wire import MAX_COUNT
from pricing.units import COMMON, UNITS
from pricing.usage import Quantity, Usage, region_named, service_tier_named

MAX_DEPTH = 4
MAX_PARTS = 200
MAX_STATED_USD = 10**9

# Counts that are no billed unit. Readers work the units out from them, and none is stored.
TOTAL_TOKENS = "totalTokens"
PROMPT_TOKENS = "promptTokens"  # OpenAI's count of input, given beside another protocol's own.
ALL_CACHE_WRITES = "allCacheWrites"  # Of any lifetime.
SHORT_CACHE_WRITES = "shortCacheWrites"
SERVER_TOOL_CALLS = "serverToolCalls"  # Of any tool.

_CONDITION = re.compile(r"[\w.-]{0,32}", re.ASCII)
_COMMON_NAMES = [unit.name for unit in COMMON]
_OTHER_NAMES = UNITS.keys() - _COMMON_NAMES
# A zero here says that the cached tokens were of no such modality, which is worth keeping.
_OVERLAPS = {name for name, unit in UNITS.items() if len(unit.part_of) > 1}


class Vocabulary:
    """The fields of a protocol's usage, by dotted path.

    `counts` gives the paths that mean each unit, or each of the counts above. `values` are kept
    as they are, for the protocol. `free` matches what costs nothing.
    """

    def __init__(
        self, counts: Mapping[str, tuple[str, ...]], values: tuple[str, ...] = (), free: str = ""
    ) -> None:
        self.counts = {path: name for name, paths in counts.items() for path in paths}
        self.values = frozenset(values)
        self.free = re.compile(free, re.VERBOSE)


class Meter:
    """All that a reply says of its bill, as it is gathered."""

    def __init__(self, usage: Any = None, vocabulary: Vocabulary | None = None) -> None:
        self.counts: dict[str, Any] = {}
        self.values: dict[str, Any] = {}
        self.paths: set[str] = set()  # Those from which `counts` came.
        self.gaps: list[str] = []
        self.parts: list[Part] = []
        self.service_tier = self.region = self.served_model = ""
        self.stated_usd: Decimal | None = None
        self.waived = False
        if vocabulary and type(usage) is dict:
            for path, value in leaves(usage):
                self._take(path, value, vocabulary)

    def _take(self, path: str, value: Any, vocabulary: Vocabulary) -> None:
        if name := vocabulary.counts.get(path):
            if _is_quantity(name, value):
                self._count(path, name, value)
            elif value:
                self.gaps.append(Gap.GARBLED.about(path))
        elif path in vocabulary.values:
            self.values[path] = value
        elif value and not vocabulary.free.fullmatch(path):
            self.gaps.append(Gap.UNREAD.about(path))

    def _count(self, path: str, name: str, value: Quantity) -> None:
        """Servers repeat a count under several names, and leave zeros under some of them."""
        self.paths.add(path)
        earlier = self.counts.get(name)
        if earlier and value and earlier != value:
            self.gaps.append(Gap.GARBLED.about(path))
        self.counts[name] = max(earlier, value) if earlier else value

    def add(self, name: str, more: int) -> None:
        """Add to a count that is known. An unknown one stays so."""
        if more and name in self.counts:
            self.counts[name] += more
            if self.counts[name] > MAX_COUNT:
                del self.counts[name]

    def at_least(self, name: str, count: int) -> None:
        """For tool calls, which a reply may both count and list."""
        if count > self.counts.get(name, 0):
            self.counts[name] = count

    def add_thinking(self, tokens: int) -> None:
        """For tokens that only the total shows."""
        self.add("outputTokens", tokens)
        self.at_least("reasoningTokens", tokens)

    def count_surplus(self) -> None:
        """What the total has beyond input and output is taken for thinking, and is a gap."""
        counts = self.counts
        explained = counts.get("inputTokens", 0) + counts.get("outputTokens", 0)
        if (surplus := counts.get(TOTAL_TOKENS, 0) - explained) > 0:
            self.add_thinking(surplus)
            self.gaps.append(Gap.SURPLUS)

    @property
    def has_work(self) -> bool:
        return bool(self.parts) or any(self.counts.values())

    @property
    def cached_tokens(self) -> int:
        kinds = ("cacheReadTokens", "cacheWriteTokens", "longCacheWriteTokens")
        return sum(self.counts.get(kind, 0) for kind in kinds)

    def set_service_tier(self, *named: Any) -> None:
        """A call has one tier, though several fields may name it."""
        tiers = {service_tier_named(self._condition(name, "service_tier")) for name in named} - {""}
        self.service_tier = min(tiers, default="")
        if len(tiers) > 1:
            self.gaps.append(Gap.UNREAD.about("/".join(sorted(tiers))))

    def set_region(self, name: Any) -> None:
        self.region = region_named(self._condition(name, "region"))

    def _condition(self, name: Any, what: str) -> str:
        if not name:
            return ""
        if type(name) is str and _CONDITION.fullmatch(name):
            return name
        self.gaps.append(Gap.UNREAD.about(what))
        return ""

    def amount(self, path: str) -> Decimal | None:
        """One of `values`, as money. A float's shortest form is what the provider wrote."""
        value: Any = self.values.get(path)
        if type(value) in (int, float) and 0 <= value < math.inf:
            return Decimal(repr(value))
        if value:
            self.gaps.append(Gap.GARBLED.about(path))
        return None

    def add_part(self, step: "Meter", model: str = "") -> None:
        """The call's tier and region hold for each of its parts."""
        step.service_tier, step.region = self.service_tier, self.region
        self.gaps += step.gaps
        if len(self.parts) < MAX_PARTS:
            self.parts.append(Part(step.usage(), model, step.waived))
        else:
            self.gaps.append(Gap.UNREAD.about("steps"))

    def usage(self) -> Usage:
        counts = self.counts
        others = {
            name: round(quantity, 3)
            for name, quantity in counts.items()
            if name in _OTHER_NAMES and (quantity or name in _OVERLAPS)
        }
        common: Any = map(counts.get, _COMMON_NAMES)
        return Usage(*common, others, self.service_tier, self.region)  # type: ignore[call-arg]

    def completion(
        self, outcome: Ending, error: str, served_model: str, fallbacks: tuple[str, ...] | None
    ) -> Completion:
        stated = self.stated_usd
        if stated is not None and stated >= MAX_STATED_USD:
            stated = None
            self.gaps.append(Gap.GARBLED.about("cost"))
        return Completion(
            outcome,
            error,
            self.usage(),
            served_model,
            gaps=tuple(dict.fromkeys(map(str, self.gaps)))[:MAX_GAPS],
            parts=tuple(self.parts),
            waived=self.waived,
            stated_usd=None if stated is None else str(stated),
            fallbacks=fallbacks,
        )


def _is_quantity(name: str, value: Any) -> bool:
    unit = UNITS.get(name)
    is_number = type(value) is int or (type(value) is float and bool(unit and unit.fractional))
    return is_number and 0 <= value <= (unit.max_quantity if unit else MAX_COUNT)


def leaves(members: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in members.items():
        if type(value) is dict and prefix.count(".") < MAX_DEPTH:
            yield from leaves(value, f"{prefix}{name}.")
        elif value is not None:
            yield prefix + name, value
