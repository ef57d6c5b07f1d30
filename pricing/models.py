from functools import cached_property

import msgspec
from django.db import models

from costledger import clock
from costledger.db.fields import VerbatimField
from guilds.models import HOUSE
from guilds.tenancy import ImmutableModel
from pricing.rates.shapes import Prices
from pricing.tariff import Tariff


class Rate(ImmutableModel):
    """One revision of a model's prices."""

    model = VerbatimField(max_length=200)
    provider = VerbatimField(max_length=64, blank=True)
    revision = models.PositiveIntegerField()
    currency = models.CharField(max_length=3)
    effective_at = models.DateTimeField()
    note = models.CharField(max_length=500, blank=True)
    created_at = models.DateTimeField(default=clock.now)
    created_by = models.CharField(max_length=200)

    prices = models.JSONField()  # A `rates.shapes.Prices`.
    max_output_tokens = models.BigIntegerField(null=True)

    class Meta(ImmutableModel.Meta):
        db_table = "rates"
        verbose_name = "rate revision"
        constraints = [
            models.UniqueConstraint(
                fields=["guild", "model", "provider", "revision"], name="revision_once"
            )
        ]

    def __str__(self) -> str:
        return f"{self.model}, revision {self.revision}"

    @property
    def is_house(self) -> bool:
        return self.guild_id == HOUSE

    @staticmethod
    def rank_of(*, is_house: bool) -> int:
        """The model that answers takes its own rate only if that ranks with the requested one's."""
        return 1 if is_house else 2

    @property
    def rank(self) -> int:
        return self.rank_of(is_house=self.is_house)

    @cached_property
    def written(self) -> Prices:
        return msgspec.convert(self.prices, Prices)

    @cached_property
    def tariff(self) -> Tariff:
        return self.written.tariff()
