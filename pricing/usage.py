"""What one call used: quantities by unit, and the conditions that choose their prices."""

from operator import attrgetter
from typing import TYPE_CHECKING, Annotated, Any

import msgspec
from msgspec import Meta

from costledger.wire import Body, Count, printable
from pricing.units import CACHE_WRITE, COMMON, SYNONYMS, UNITS, Unit

# Only seconds have fractions, and those count to the thousandth.
Quantity = int | float

_Condition = Annotated[str, printable(64, min_length=0)]

_STANDARD_TIERS = {"", "auto", "default", "standard", "standard_only", "on_demand"}
_ANY_REGION = {"", "global", "not_available"}
_common_counts = attrgetter(*COMMON.values())


class Usage(msgspec.Struct, frozen=True, rename="camel", gc=False):
    """None is unknown. A unit missing from `others` was not used."""

    input_tokens: int | None = None
    output_tokens: int | None = None
    cache_read_tokens: int | None = None
    cache_write_tokens: int | None = None
    long_cache_write_tokens: int | None = None
    reasoning_tokens: int | None = None
    others: dict[str, Quantity] = {}
    service_tier: str = ""  # Empty is the standard one.
    region: str = ""

    @property
    def is_known(self) -> bool:
        return self.input_tokens is not None or bool(self.others)

    def quantities(self) -> dict[Unit, Quantity]:
        counts = zip(COMMON, _common_counts(self), strict=True)
        known = {unit: count for unit, count in counts if count is not None}
        for name, quantity in self.others.items():
            known[UNITS[name]] = quantity
        return known

    def plus(self, more: "Usage") -> "Usage":
        """The sum of two parts of one call. An unknown input or output count stays unknown."""
        sums: dict[str, Any] = {}
        for field in COMMON.values():
            own, other = getattr(self, field), getattr(more, field)
            if other and (own is not None or field not in ("input_tokens", "output_tokens")):
                sums[field] = (own or 0) + other
        others = {name: self.others.get(name, 0) + n for name, n in more.others.items()}
        return msgspec.structs.replace(self, others=self.others | others, **sums)


UNKNOWN_USAGE = Usage()


def thousandths(quantity: Quantity) -> int:
    return round(quantity * 1000)


def service_tier_named(name: str) -> str:
    return "" if (name := name.lower()) in _STANDARD_TIERS else name


def region_named(name: str) -> str:
    return "" if (name := name.lower()) in _ANY_REGION else name


class _CommonJson(Body, omit_defaults=True, gc=False):
    input_tokens: Count | None = None
    output_tokens: Count | None = None
    cache_read_tokens: Count | None = None
    cache_write_tokens: Count | None = None
    long_cache_write_tokens: Count | None = None
    reasoning_tokens: Count | None = None
    service_tier: _Condition | None = None
    region: _Condition | None = None

    def usage(self) -> Usage:
        given = msgspec.to_builtins(self)
        if not SYNONYMS.keys().isdisjoint(given):
            _resolve_synonyms(given)
        tier, region = given.pop("serviceTier", ""), given.pop("region", "")
        common = {field: given.pop(unit.name, None) for unit, field in COMMON.items()}
        return Usage(
            **common,
            others={name: round(n, 3) for name, n in given.items() if n or not UNITS[name].is_fee},
            service_tier=service_tier_named(tier),
            region=region_named(region),
        )


def _resolve_synonyms(given: dict[str, Any]) -> None:
    """Whoever uses genai-prices' name for long cache writes counts them within all writes."""
    long = given.get("cacheWrite1hTokens")
    if long and given.get(CACHE_WRITE.name, 0) >= long:
        given[CACHE_WRITE.name] -= long
    for synonym in SYNONYMS.keys() & given.keys():
        name = SYNONYMS[synonym]
        given[name] = max(given.get(name, 0), given.pop(synonym))


def _quantity_of(unit: Unit) -> Any:
    whole = Annotated[int, Meta(ge=0, le=unit.max_quantity)]
    return whole | Annotated[float, Meta(ge=0, le=unit.max_quantity)] if unit.fractional else whole


if TYPE_CHECKING:
    UsageJson = _CommonJson
else:  # The API takes a field for each unit in the registry.
    UsageJson = msgspec.defstruct(
        "Usage",
        [(name, _quantity_of(u) | None, None) for name, u in UNITS.items() if u not in COMMON]
        + [(name, Count | None, None) for name in SYNONYMS],
        bases=(_CommonJson,),
        module=__name__,
        namespace={"__doc__": "Quantities by unit. Each includes its parts. Null is unknown."},
    )
