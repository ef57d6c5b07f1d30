"""The ledger API, for callers that make their own provider calls."""

import secrets
from collections.abc import Sequence
from typing import Any
from uuid import UUID

from rest_framework.request import Request
from rest_framework.response import Response

from attempts.ledger.callers import caller_for, endpoints_by_provider
from attempts.ledger.holds import ReleasedHolds, release_ended_holds, release_hold
from attempts.ledger.shapes import (
    AttemptJson,
    DispatchedAttempt,
    DispatchItem,
    FinalizeItem,
    RecordItem,
    completion_of,
)
from attempts.ledger.steps import Dispatch, Finalize, Record, Reserve
from attempts.ledger.transaction import Step
from attempts.ledger.writer import writer
from attempts.values.reservation import Reservation
from attempts.values.rows import AttemptRow
from costledger.http.api import Items
from costledger.http.batches import Refused, answer_each
from guilds.access import Permission
from guilds.api import GuildApiView, route

_ATTEMPTS = Items(AttemptJson, Refused)


def _commit(steps: Sequence[Step]) -> list[Any]:
    return [
        AttemptJson.of(result) if isinstance(result, AttemptRow) else result
        for result in writer.commit(steps)
    ]


class ReserveView(GuildApiView):
    @route(Permission.CALL, _ATTEMPTS, body=Items(Reservation))
    def post(self, request: Request, guild: str) -> Response:
        """Take quota and a price for calls that are about to be made. Safe to repeat."""
        caller, endpoints = caller_for(self.principal), endpoints_by_provider()

        def reserve(items: list[Reservation]) -> list[Any]:
            return _commit(
                [Reserve(caller=caller, item=i, endpoint=endpoints[i.provider]) for i in items]
            )

        return Response(answer_each(request.body, Reservation, reserve))


class DispatchView(GuildApiView):
    @route(Permission.CALL, Items(DispatchedAttempt, Refused), body=Items(DispatchItem))
    def post(self, request: Request, guild: str) -> Response:
        """Mark attempts as sent. Send the call only if `won` is true."""
        caller = caller_for(self.principal)

        def dispatch(items: list[DispatchItem]) -> list[Any]:
            steps = [Dispatch(caller, i.id, i.claim or secrets.token_hex(16)) for i in items]
            return [
                DispatchedAttempt.of(result, won=result.is_claimed_by(step.claim))
                if isinstance(result, AttemptRow)
                else result
                for step, result in zip(steps, writer.commit(steps), strict=True)
            ]

        return Response(answer_each(request.body, DispatchItem, dispatch))


class FinalizeView(GuildApiView):
    @route(Permission.CALL, _ATTEMPTS, body=Items(FinalizeItem))
    def post(self, request: Request, guild: str) -> Response:
        """Say how attempts ended. The first result stands."""
        caller = caller_for(self.principal)

        def finalize(items: list[FinalizeItem]) -> list[Any]:
            return _commit([Finalize(caller, item.id, completion_of(item)) for item in items])

        return Response(answer_each(request.body, FinalizeItem, finalize))


class RecordView(GuildApiView):
    @route(Permission.CALL, _ATTEMPTS, body=Items(RecordItem))
    def post(self, request: Request, guild: str) -> Response:
        """Record calls already made. No limit refuses them."""
        caller, endpoints = caller_for(self.principal), endpoints_by_provider()

        def step(item: RecordItem) -> Record:
            endpoint = endpoints[item.provider]
            return Record(
                caller=caller, item=item, endpoint=endpoint, completion=completion_of(item)
            )

        return Response(
            answer_each(request.body, RecordItem, lambda items: _commit(list(map(step, items))))
        )


class ReleaseView(GuildApiView):
    @route(Permission.MANAGE, AttemptJson)
    def post(self, request: Request, guild: str, id: UUID) -> Response:
        """Give an attempt's hold back to the budget. Its outcome does not change."""
        return Response(AttemptJson.of(release_hold(self.principal, id)))


class ReleaseEndedView(GuildApiView):
    @route(Permission.MANAGE, ReleasedHolds)
    def post(self, request: Request, guild: str) -> Response:
        """Release every hold of an attempt that has ended or is overdue. Safe to repeat."""
        return Response(release_ended_holds(self.principal))
