"""The revisions that one guild, the house or the catalogue has."""

from collections.abc import Iterable
from datetime import datetime

from django.db.models import BooleanField, Exists, ExpressionWrapper, OuterRef, Q, QuerySet

from guilds.models import HOUSE
from pricing.list_tariffs import discounted
from pricing.models import Rate
from pricing.tariff import Tariff

MAX_REMEMBERED = 20_000
MODELS_PER_QUERY = 500

_tariffs: dict[int, Tariff] = {}


def _precedence(rate: Rate) -> tuple[datetime, int]:
    return rate.effective_at, rate.revision


class RateBook:
    """The revisions of one guild's own rates, or of the house's.

    Unless given them all, it reads each model's on first use: the house may have thousands.
    """

    def __init__(self, guild_id: str, rates: Iterable[Rate] | None = None) -> None:
        self.guild_id, self._is_whole = guild_id, rates is not None
        self._by_model: dict[str, list[Rate]] = {}
        for rate in rates or ():
            self.add(rate)

    @classmethod
    def of(cls, guild_id: str) -> "RateBook":
        return cls(guild_id, None if guild_id == HOUSE else Rate.objects.of(guild_id))

    def add(self, rate: Rate) -> None:
        revisions = self._by_model.setdefault(rate.model, [])
        revisions.append(rate)
        revisions.sort(key=_precedence, reverse=True)

    def preload(self, models: Iterable[str]) -> None:
        if self._is_whole:
            return
        if len(self._by_model) > MAX_REMEMBERED:
            self._by_model = {}
        missing = sorted(set(models) - self._by_model.keys())
        for start in range(0, len(missing), MODELS_PER_QUERY):
            batch = missing[start : start + MODELS_PER_QUERY]
            found: dict[str, list[Rate]] = {model: [] for model in batch}
            rates = Rate.objects.of(self.guild_id).filter(model__in=batch)
            for rate in sorted(rates, key=_precedence, reverse=True):
                found[rate.model].append(rate)
            self._by_model.update(found)

    def _of_model(self, model: str) -> list[Rate]:
        if model not in self._by_model:
            self.preload([model])
        return self._by_model.get(model, [])

    def series(self, model: str, provider: str) -> list[Rate]:
        """The latest effective time first, then the highest revision."""
        return [rate for rate in self._of_model(model) if rate.provider == provider]

    def in_force(
        self, model: str, provider: str, at: datetime, saved_by: datetime | None = None
    ) -> Rate | None:
        """A provider's rate wins over one that names none."""
        revisions = self._of_model(model)
        for name in (provider, "") if provider else ("",):
            for rate in revisions:
                was_saved = saved_by is None or rate.created_at <= saved_by
                if rate.provider == name and rate.effective_at <= at and was_saved:
                    _tariffs.setdefault(rate.pk, rate.tariff)
                    return rate
        return None


def latest_rates(guild_id: str) -> QuerySet[Rate]:
    """The guild's latest revisions, then those of the house rates that it has not replaced."""
    same = Rate.across_guilds.filter(model=OuterRef("model"), provider=OuterRef("provider"))
    newer = same.filter(guild_id=OuterRef("guild_id"), revision__gt=OuterRef("revision"))
    visible = Q(guild_id=guild_id) | Q(~Exists(same.filter(guild_id=guild_id)), guild_id=HOUSE)
    rates = Rate.across_guilds.filter(visible, ~Exists(newer), guild_id__in=[guild_id, HOUSE])
    return rates.order_by(ExpressionWrapper(Q(guild_id=HOUSE), BooleanField()), "model", "provider")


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
