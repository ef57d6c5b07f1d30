"""Sums a batch's results into one ending for each of its attempts, losing nothing that sets a price."""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from functools import cache, reduce

from msgspec.structs import replace

from attempts.protocols.batches import SERVICE_TIER
from attempts.protocols.later import Results
from attempts.values.completion import Completion, Part
from attempts.values.gaps import MAX_GAPS, Gap
from attempts.values.rows import AttemptRow
from pricing.rates.book import tariff_of
from pricing.rates.source import PriceSource
from pricing.usage import Usage

_NOTHING = Usage(0, 0, service_tier=SERVICE_TIER)


def endings_of(attempts: Sequence[AttemptRow], results: Results) -> list[Completion]:
    by_model = defaultdict(list)
    for model, ending in zip(results.models, results.endings, strict=True):
        by_model[model].append(ending)
    gaps = [Gap.CUT_SHORT] if len(results.endings) < results.expected else []
    prices = PriceSource.of(attempts[0].guild_id)
    return [_summed(each, by_model[each.model], prices, gaps) for each in attempts]


def _summed(
    attempt: AttemptRow, endings: list[Completion], prices: PriceSource, gaps: Iterable[str]
) -> Completion:
    all_gaps = dict.fromkeys(
        [*map(str, gaps), *(str(gap) for each in endings for gap in each.gaps)]
    )
    counted = [each for each in endings if each.usage.is_known]
    if len(counted) < len(endings):
        all_gaps[str(Gap.UNREADABLE)] = None
    if not counted and all_gaps:
        return Completion("uncertain", "invalid_response")
    [(served, _)] = Counter(each.served_model for each in counted).most_common(1) or [("", 0)]

    @cache
    def thresholds(model: str) -> list[int]:
        """Of each rate that may price this model's work."""
        rate = prices.rate_for(
            model or served,
            attempt.provider,
            attempt.started_at,
            operator_paid=attempt.operator_paid,
            saved_by=attempt.started_at,
        )
        tariffs = filter(None, (tariff_of(attempt.rate_id), rate.tariff if rate else None))
        return sorted({size for tariff in tariffs for size in tariff.thresholds})

    alike: dict[tuple[object, ...], list[Part]] = defaultdict(list)
    for ending in counted:
        own = Part(
            ending.usage,
            "" if ending.served_model == served else ending.served_model,
            ending.waived,
        )
        for part in (own, *ending.parts):
            size = bisect_left(thresholds(part.model), part.usage.input_tokens or 0)
            usage = part.usage
            alike[part.model, part.waived, usage.region, size, *usage.quantities()].append(part)
    return Completion(
        "success" if counted else "failure",
        "" if counted else "nothing_answered",
        _NOTHING,
        served,
        tuple(all_gaps)[:MAX_GAPS],
        tuple(map(_sum_of, alike.values())),
        calls=len(counted),
    )


def _sum_of(parts: list[Part]) -> Part:
    """A result may name the standard tier, and is billed as a batch's all the same."""
    usage = reduce(Usage.plus, (part.usage for part in parts))
    return replace(parts[0], usage=replace(usage, service_tier=SERVICE_TIER), calls=len(parts))
