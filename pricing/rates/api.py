from typing import Annotated

from msgspec import Meta
from rest_framework.request import Request
from rest_framework.response import Response

from costledger import clock, wire
from guilds.access import Permission
from guilds.api import GuildApiView, route
from guilds.providers import get_provider
from pricing.rates import revisions
from pricing.rates.book import RateBook, latest_rates
from pricing.rates.discounts import Percent, percent_text, set_discount
from pricing.rates.shapes import RateEdit, StoredRate
from pricing.rates.source import PriceSource
from pricing.rates.used import without_typed_rates


class RateQuery(wire.Body):
    model: wire.ModelName | None = None


class EditQuery(RateQuery):
    later: Annotated[
        revisions.Others,
        Meta(description="`replace` withdraws those that would keep a backdated one out of force."),
    ] = "keep"


class RateList(wire.Body, omit_defaults=True):
    items: list[StoredRate]
    in_force_instead: Annotated[
        StoredRate | None, Meta(description="After a `PUT` whose revision a later one hides.")
    ] = None


class PricingView(GuildApiView):
    @route(Permission.VIEW, RateList, query=RateQuery)
    def get(self, request: Request, guild: str) -> Response:
        """Each model's latest revision that is not withdrawn, even one not yet in force."""
        return Response(RateList(self._items(guild)))

    @route(Permission.MANAGE, RateList, body=RateEdit, query=EditQuery)
    def put(self, request: Request, guild: str) -> Response:
        """Add a revision, and answer as `GET` does. Naming any but the current one is a 409."""
        edit = wire.decode(request.body, RateEdit)
        rate = revisions.revise(guild, edit, edit.revision, self.principal.actor, self.query.later)
        other = RateBook(guild).timeline(rate.model, rate.provider).at(clock.now())
        if other and other.effective_at > rate.effective_at and not other.charges_as(rate):
            return Response(RateList(self._items(guild), revisions.present(other)))
        return Response(RateList(self._items(guild)))

    def _items(self, guild: str) -> list[StoredRate]:
        rates = latest_rates(guild)
        if self.query.model is not None:
            rates = rates.filter(model=self.query.model)
        return [revisions.present(rate) for rate in rates]


class ListPrice(wire.Body):
    model: str
    provider: str
    source: str
    taken_at: str
    discount_percent: str
    rate: Annotated[StoredRate, Meta(description="As listed, before the discount.")]


class ListPriceList(wire.Body):
    items: list[ListPrice]


class ListPricesView(GuildApiView):
    @route(Permission.VIEW, ListPriceList)
    def get(self, request: Request, guild: str) -> Response:
        """The list prices in force for the models that the guild has been calling."""
        items = [
            ListPrice(
                used.model,
                used.provider,
                used.listing.source,
                clock.format_time(used.listing.taken_at),
                percent_text(used.rate.list_discount or 0),
                revisions.present(used.rate),
            )
            for used in without_typed_rates(guild, PriceSource.of(guild)).list_priced
        ]
        return Response(ListPriceList(items))


class DiscountJson(wire.Body):
    percent: Percent


class DiscountView(GuildApiView):
    @route(Permission.VIEW, DiscountJson)
    def get(self, request: Request, guild: str, provider: str) -> Response:
        """What is taken off a provider's list prices."""
        basis_points = PriceSource.of(guild).discount_at(get_provider(provider).name)
        return Response(DiscountJson(percent_text(basis_points)))

    @route(Permission.MANAGE, DiscountJson, body=DiscountJson)
    def put(self, request: Request, guild: str, provider: str) -> Response:
        """Set it, for calls that start from now on. 0 removes it."""
        percent = wire.decode(request.body, DiscountJson).percent
        set_discount(guild, provider, percent, self.principal.actor)
        return self.get(request, guild, provider)
