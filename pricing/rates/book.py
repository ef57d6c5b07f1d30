"""The revisions that one guild, the house or the catalogue has."""

from collections.abc import Collection, Iterable
from copy import copy
from datetime import datetime

from django.db.models import BooleanField, Exists, ExpressionWrapper, OuterRef, Q, QuerySet

from guilds.models import HOUSE
from pricing.list_tariffs import discounted
from pricing.models import Rate
from pricing.rates.timeline import Timeline
from pricing.tariff import Tariff

MAX_REMEMBERED = 20_000
MODELS_PER_QUERY = 500

_tariffs: dict[int, Tariff] = {}
_EMPTY = Timeline()


def _revisions_of(*guild_ids: str) -> QuerySet[Rate]:
    return Rate.across_guilds.filter(guild_id__in=guild_ids).select_related("withdrawal")


def _by_model(rates: Iterable[Rate]) -> dict[str, dict[str, Timeline]]:
    grouped: dict[str, dict[str, list[Rate]]] = {}
    for rate in rates:
        grouped.setdefault(rate.model, {}).setdefault(rate.provider, []).append(rate)
    return {
        model: {provider: Timeline.stored(revisions) for provider, revisions in providers.items()}
        for model, providers in grouped.items()
    }


class RateBook:
    """The revisions of one guild's own rates, or of the house's.

    Unless given them all, it reads each model's on first use: the house may have thousands.
    """

    def __init__(self, guild_id: str, rates: Iterable[Rate] | None = None) -> None:
        self.guild_id, self._is_whole = guild_id, rates is not None
        self._by_model = _by_model(rates or ())

    @classmethod
    def of(cls, guild_id: str) -> "RateBook":
        return cls.of_each([guild_id])[guild_id]

    @classmethod
    def of_each(cls, guild_ids: Collection[str]) -> dict[str, "RateBook"]:
        rates: dict[str, list[Rate]] = {each: [] for each in guild_ids if each != HOUSE}
        for rate in _revisions_of(*rates):
            rates[rate.guild_id].append(rate)
        return {guild_id: cls(guild_id, rates.get(guild_id)) for guild_id in guild_ids}

    def preload(self, models: Iterable[str]) -> None:
        if self._is_whole:
            return
        if len(self._by_model) > MAX_REMEMBERED:
            self._by_model = {}
        missing = sorted(set(models) - self._by_model.keys())
        for start in range(0, len(missing), MODELS_PER_QUERY):
            batch = missing[start : start + MODELS_PER_QUERY]
            found = _by_model(_revisions_of(self.guild_id).filter(model__in=batch))
            self._by_model.update({model: found.get(model, {}) for model in batch})

    def timelines(self, model: str) -> dict[str, Timeline]:
        """By provider."""
        if model not in self._by_model:
            self.preload([model])
        return self._by_model.get(model, {})

    def timeline(self, model: str, provider: str) -> Timeline:
        return self.timelines(model).get(provider, _EMPTY)

    def supposing(self, model: str, provider: str, timeline: Timeline) -> "RateBook":
        """A copy, in which one rate is as a change would leave it."""
        book, timelines = copy(self), self.timelines(model) | {provider: timeline}
        book._by_model = self._by_model | {model: timelines}
        return book

    def in_force(
        self, model: str, provider: str, at: datetime, saved_by: datetime | None = None
    ) -> Rate | None:
        """A provider's rate wins over one that names none."""
        timelines = self._by_model.get(model) or self.timelines(model)
        for name in (provider, "") if provider else ("",):
            if name in timelines and (rate := timelines[name].at(at, saved_by)):
                _tariffs.setdefault(rate.pk, rate.tariff)
                return rate
        return None


def _standing() -> QuerySet[Rate]:
    return Rate.across_guilds.filter(withdrawal__isnull=True)


def _standing_in_same_series() -> QuerySet[Rate]:
    return _standing().filter(model=OuterRef("model"), provider=OuterRef("provider"))


def latest_rates(guild_id: str) -> QuerySet[Rate]:
    """The guild's latest revisions, then those of the house rates that it has not replaced."""
    same = _standing_in_same_series()
    newer = same.filter(guild_id=OuterRef("guild_id"), revision__gt=OuterRef("revision"))
    visible = Q(guild_id=guild_id) | Q(~Exists(same.filter(guild_id=guild_id)), guild_id=HOUSE)
    rates = _standing().filter(visible, ~Exists(newer), guild_id__in=[guild_id, HOUSE])
    return rates.order_by(ExpressionWrapper(Q(guild_id=HOUSE), BooleanField()), "model", "provider")


def retired_rates(guild_id: str) -> QuerySet[Rate]:
    """The first revision of each of the guild's rates of which none stands."""
    still = _standing_in_same_series().filter(guild_id=guild_id)
    return Rate.objects.of(guild_id).filter(~Exists(still), revision=1).order_by("-pk")


def tariff_of(rate_id: int | None, list_discount: int | None = None) -> Tariff | None:
    """Remembered for the life of the process, because a revision never changes."""
    if rate_id is None:
        return None
    tariff = _tariffs.get(rate_id) or load_tariffs([rate_id]).get(rate_id)
    return discounted(tariff, list_discount) if tariff and list_discount else tariff


def load_tariffs(rate_ids: Iterable[int | None]) -> dict[int, Tariff]:
    """Read in one query those that `tariff_of` would read one by one."""
    if len(_tariffs) > MAX_REMEMBERED:
        _tariffs.clear()
    missing = {rate_id for rate_id in rate_ids if rate_id and rate_id not in _tariffs}
    loaded = {pk: rate.tariff for pk, rate in Rate.across_guilds.in_bulk(missing).items()}
    _tariffs.update(loaded)
    return loaded
