from typing import Any
from uuid import UUID

from rest_framework.request import Request
from rest_framework.response import Response

from attempts.evaluations import queue
from attempts.evaluations.comparisons import EvaluationRequest
from attempts.evaluations.queue import EvaluationResult
from costledger import wire
from costledger.errors import Forbidden
from guilds.access import Permission
from guilds.api import GuildApiView, route


class EvaluationsView(GuildApiView):
    @route(Permission.CALL, EvaluationResult, body=EvaluationRequest, status=202)
    def post(self, request: Request, guild: str) -> Response:
        """Queue an evaluation. Sending the same one again is safe."""
        key: Any = request.auth
        if key is None:
            raise Forbidden("An evaluation runs under a key, so a login cannot queue one.")
        wanted = wire.decode(request.body, EvaluationRequest)
        evaluation = queue.submit(self.principal, key.digest, wanted)
        return Response(queue.result_of(evaluation), status=202)


class EvaluationView(GuildApiView):
    @route(Permission.CALL, EvaluationResult)
    def get(self, request: Request, guild: str, id: UUID) -> Response:
        """The comparisons answered so far, and every attempt with its cost."""
        return Response(queue.result_of(queue.get_evaluation(self.principal, id)))
