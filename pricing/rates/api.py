from rest_framework.request import Request
from rest_framework.response import Response

from costledger import wire
from guilds.access import Permission
from guilds.api import GuildApiView, route
from pricing.rates import revisions
from pricing.rates.book import latest_rates
from pricing.rates.shapes import RateEdit, RateList


class RateQuery(wire.Body):
    model: wire.ModelName | None = None


class PricingView(GuildApiView):
    @route(Permission.VIEW, RateList, query=RateQuery)
    def get(self, request: Request, guild: str) -> Response:
        """Each model's latest revision, even one not yet in force."""
        rates = latest_rates(guild)
        if self.query.model is not None:
            rates = rates.filter(model=self.query.model)
        return Response(RateList([revisions.present(rate) for rate in rates]))

    @route(Permission.MANAGE, RateList, body=RateEdit, query=RateQuery)
    def put(self, request: Request, guild: str) -> Response:
        """Add a revision, and answer as `GET` does. Naming any but the current one is a 409."""
        edit = wire.decode(request.body, RateEdit)
        revisions.revise(guild, edit, edit.revision, self.principal.actor)
        return self.get(request, guild)
