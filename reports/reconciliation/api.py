from typing import Any

from rest_framework.request import Request
from rest_framework.response import Response

from costledger import wire
from costledger.http.api import Upload
from costledger.http.demands import heavy
from costledger.spreadsheets.answers import Answers, answering_from_query
from costledger.spreadsheets.reader import read_limited
from guilds.access import Permission
from guilds.api import GuildApiView, route
from reports.reconciliation.reconcile import MAX_BILL_BYTES, reconcile
from reports.reconciliation.shapes import Reconciliation


class AccountQuery(Answers):
    provider: wire.Label | None = None


@heavy("POST")
class ReconcileView(GuildApiView):
    @route(Permission.VIEW, Reconciliation, body=Upload, query=AccountQuery)
    def post(self, request: Request, guild: str) -> Response:
        """Compare a bill, sent as the body or as multipart files named `file`. Stores nothing."""
        plain: Any = request._request
        if plain.content_type == "multipart/form-data":
            files = [
                (each.name, read_limited(each, MAX_BILL_BYTES))
                for each in plain.FILES.getlist("file")
            ]
        else:
            files = [("", read_limited(plain, MAX_BILL_BYTES))]
        with answering_from_query(self.query):
            return Response(reconcile(self.principal.guild, files, self.query.provider))
