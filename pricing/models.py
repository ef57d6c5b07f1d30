from functools import cached_property

from django.db import models

from costledger import clock
from costledger.db.fields import VerbatimField
from guilds.models import HOUSE
from guilds.tenancy import ImmutableModel
from pricing.tariff import KINDS, Prices, Tariff


class Rate(ImmutableModel):
    """One revision of a model's prices, in micros per million tokens."""

    model = VerbatimField(max_length=200)
    provider = VerbatimField(max_length=64, blank=True)
    revision = models.PositiveIntegerField()
    currency = models.CharField(max_length=3)
    effective_at = models.DateTimeField()
    note = models.CharField(max_length=500, blank=True)
    created_at = models.DateTimeField(default=clock.now)
    created_by = models.CharField(max_length=200)

    input = models.BigIntegerField()
    output = models.BigIntegerField(null=True)
    cache_read = models.BigIntegerField(null=True)
    cache_write = models.BigIntegerField(null=True)
    long_cache_write = models.BigIntegerField(null=True)

    tier_above = models.BigIntegerField(null=True)
    tier_input = models.BigIntegerField(null=True)
    tier_output = models.BigIntegerField(null=True)
    tier_cache_read = models.BigIntegerField(null=True)
    tier_cache_write = models.BigIntegerField(null=True)
    tier_long_cache_write = models.BigIntegerField(null=True)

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

    @cached_property
    def tariff(self) -> Tariff:
        def prices(prefix: str) -> Prices:
            return Prices(*(getattr(self, prefix + kind) for kind in KINDS))

        has_tier = self.tier_above is not None
        return Tariff(prices(""), self.tier_above, prices("tier_") if has_tier else None)
