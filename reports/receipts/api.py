from datetime import date
from typing import Annotated
from uuid import UUID

from django.http import HttpRequest, HttpResponse, JsonResponse, StreamingHttpResponse
from django.views.decorators.http import require_safe
from msgspec import Meta, Raw
from rest_framework.request import Request
from rest_framework.response import Response

from costledger import wire
from costledger.errors import Forbidden
from costledger.http.api import Items
from costledger.http.demands import heavy
from guilds.access import Permission
from guilds.api import GuildApiView, route
from reports.receipts import documents, evidence, public_keys
from reports.receipts.documents import Proof, Receipt
from reports.receipts.models import StoredReceipt
from reports.receipts.statement import RequestLeaf, UnsettledLeaf


class SeriesQuery(wire.Body, kw_only=True):
    key: wire.Label | None = None


class ListQuery(SeriesQuery, kw_only=True):
    before: date | None = None
    limit: Annotated[int, Meta(ge=1, le=100)] = 50


class _SeriesView(GuildApiView):
    """A series is the chain of daily receipts of the whole guild, or of one API key.

    A client or service key reads its own. Others read the guild's, or that of a named key.
    """

    def series(self) -> str:
        if self.principal.may(Permission.VIEW):
            return self.query.key or ""
        if self.query.key not in (None, self.principal.key_name):
            raise Forbidden("This key may read its own receipts only.")
        return self.principal.key_name

    def receipt(self) -> StoredReceipt:
        day = wire.convert(self.kwargs["day"], date, "day")
        return evidence.get_receipt(self.principal.guild.id, self.series(), day)


class ReceiptsView(_SeriesView):
    @route(Permission.VIEW_SCANS_AND_RECEIPTS, Items(Receipt), query=ListQuery)
    def get(self, request: Request, guild: str) -> Response:
        """Newest first. For older ones, pass the last day as `before`."""
        receipts = StoredReceipt.objects.of(guild).filter(key=self.series())
        older = receipts.filter(day__lt=self.query.before or date.max).order_by("-day")
        documents = older.values_list("document", flat=True)[: self.query.limit]
        return Response({"items": [Raw(document) for document in documents]})


class ReceiptView(_SeriesView):
    @route(Permission.VIEW_SCANS_AND_RECEIPTS, Receipt, query=SeriesQuery)
    def get(self, request: Request, guild: str, day: str) -> Response:
        """One day's signed receipt."""
        return Response(Raw(self.receipt().document))


@heavy("GET")
class LeavesView(_SeriesView):
    @route(Permission.VIEW_SCANS_AND_RECEIPTS, Items(RequestLeaf, UnsettledLeaf), query=SeriesQuery)
    def get(self, request: Request, guild: str, day: str) -> StreamingHttpResponse:
        """All of the receipt's leaves, in the tree's order."""
        pieces = evidence.leaves_json(self.receipt())
        return StreamingHttpResponse(pieces, content_type="application/json")


class ProofView(_SeriesView):
    @route(Permission.VIEW_SCANS_AND_RECEIPTS, Proof, query=SeriesQuery)
    def get(self, request: Request, guild: str, day: str, id: UUID) -> Response:
        """Proves that the request with this correlation id is in the receipt."""
        return Response(evidence.prove(self.receipt(), id))


@require_safe
def public_key(request: HttpRequest) -> HttpResponse:
    earlier = [
        {"publicKey": key.public_key, "lastDay": key.last_day} for key in public_keys.earlier_keys()
    ]
    return JsonResponse(
        {"algorithm": "Ed25519", "publicKey": documents.public_key(), "earlierKeys": earlier}
    )
