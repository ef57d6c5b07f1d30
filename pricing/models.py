from copy import copy
from functools import cached_property

import msgspec
from django.db import models

from costledger import clock
from costledger.db.fields import VerbatimField
from guilds.models import HOUSE
from guilds.tenancy import ImmutableModel, TenantModel
from pricing.list_tariffs import discounted, with_parts_priced
from pricing.rates.shapes import Prices
from pricing.tariff import Tariff

# Owns the revisions that are list prices, in place of a guild. Their `provider` is a vendor.
LIST = "@list"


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
    # What it was imported from. A later edition of that sheet can call off what it scheduled.
    sheet = VerbatimField(max_length=200, blank=True)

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

    @property
    def is_list(self) -> bool:
        return self.guild_id == LIST

    @staticmethod
    def rank_of(*, is_house: bool, is_list: bool) -> int:
        """The model that answers takes its own rate only if that ranks with the requested one's."""
        return 0 if is_list else 1 if is_house else 2

    @property
    def rank(self) -> int:
        return self.rank_of(is_house=self.is_house, is_list=self.is_list)

    @cached_property
    def written(self) -> Prices:
        return msgspec.convert(self.prices, Prices)

    def summary(self) -> str:
        return f"{self.currency} {self.written.prices_summary()}"

    def charges_as(self, other: "Rate") -> bool:
        return (self.currency, self.tariff) == (other.currency, other.tariff)

    @cached_property
    def tariff(self) -> Tariff:
        written = self.written.tariff()
        return with_parts_priced(written) if self.is_list else written

    @cached_property
    def list_discount(self) -> int | None:
        """In hundredths of a percent. None for a rate that is no list price."""
        return 0 if self.is_list else None

    def less(self, discount: int) -> "Rate":
        """This list price as one payer has it."""
        if not discount:
            return self
        rate = copy(self)
        rate.list_discount, rate.tariff = discount, discounted(self.tariff, discount)
        return rate


class Withdrawal(ImmutableModel):
    """Takes a revision out of use. Attempts that it has priced keep it."""

    rate = models.OneToOneField(Rate, models.DO_NOTHING, db_constraint=False)
    # A retired revision was right in its day, so it still prices calls from before this record.
    retires = models.BooleanField(default=False)
    created_at = models.DateTimeField(default=clock.now)
    created_by = models.CharField(max_length=200)

    class Meta(ImmutableModel.Meta):
        db_table = "rate_withdrawals"
        indexes = [models.Index(fields=["guild"], name="withdrawals_of_guild")]


class Listing(models.Model):
    """What the catalogue says of one vendor, beside its prices: the names of each model."""

    vendor = VerbatimField(primary_key=True, max_length=64)
    model_ids = models.JSONField(default=list)
    clauses = models.JSONField(default=list)  # One for each model. The first that matches wins.
    source = models.CharField(max_length=200)
    taken_at = models.DateTimeField()

    class Meta:
        db_table = "price_listings"

    def __str__(self) -> str:
        return self.vendor


class Discount(TenantModel):
    provider = VerbatimField(max_length=48)
    basis_points = models.PositiveSmallIntegerField()

    class Meta(TenantModel.Meta):
        db_table = "discounts"
        constraints = [models.UniqueConstraint(fields=["guild", "provider"], name="discount_once")]
