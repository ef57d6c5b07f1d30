"""Tests a credential with one real, minimal call, which is recorded like any other."""

import uuid
from functools import partial
from typing import Any

import msgspec
from rest_framework.request import Request
from rest_framework.response import Response

from attempts.calls import background
from attempts.calls.destinations import Destination, destination_for
from attempts.dispatch.dispatcher import Call
from attempts.ledger.shapes import AttemptJson
from attempts.protocols import bounds, jev
from attempts.protocols.endpoints import CHAT, JEV, MESSAGES, OPENAI, SYSTEM_ONE
from attempts.values.reservation import Reservation
from attempts.values.rows import AttemptRow
from costledger import wire
from costledger.errors import Invalid
from guilds.access import Permission, Principal
from guilds.api import GuildApiView, route
from guilds.providers import get_provider

DEADLINE_SECONDS = 20
OUTPUT_TOKENS = 16
_QUESTIONS = {"test": {"type": "noul", "instructions": "Is this a greeting?"}}


def validate_credential(principal: Principal, provider: str, model: str | None) -> AttemptRow:
    protocol = get_provider(provider).protocol
    if not model and protocol != JEV:
        raise Invalid("Name the model to test this credential with.")
    call = minimal_call(protocol, wire.convert(model or "jev-latest", wire.ModelName, "model"))
    call.reservation.provider = provider
    return background.loop.run(_send(destination_for(principal, protocol, provider), call))


def minimal_call(protocol: str, model: str) -> Call:
    payload: dict[str, Any] = {"messages": [{"role": "user", "content": "Hi"}]}
    if protocol == JEV:
        endpoint, payload = SYSTEM_ONE, {"state": "Hi", "questions": _QUESTIONS}
    elif protocol == OPENAI:
        endpoint, payload["max_completion_tokens"] = CHAT, OUTPUT_TOKENS
    else:
        endpoint, payload["max_tokens"] = MESSAGES, OUTPUT_TOKENS
    body = msgspec.json.encode({"model": model, **payload})
    reservation = Reservation(
        id=uuid.uuid4(),
        model=model,
        purpose="credential_validation",
        max_input_tokens=bounds.max_input_tokens(body),
        max_output_tokens=None if protocol == JEV else OUTPUT_TOKENS,
    )
    is_valid = partial(jev.answers_are_valid, _QUESTIONS) if protocol == JEV else None
    return Call(endpoint, reservation, body, DEADLINE_SECONDS, is_valid=is_valid)


async def _send(destination: Destination, call: Call) -> AttemptRow:
    sent = await background.dispatcher().dispatch(destination.journal, destination.upstream, call)
    await destination.learn_from(sent.reply.completion)
    return sent.record


class CredentialTest(wire.Body):
    model: wire.ModelName | None = None


class CredentialTestView(GuildApiView):
    @route(Permission.MANAGE, AttemptJson, body=CredentialTest)
    def post(self, request: Request, guild: str, provider: str) -> Response:
        """Make one minimal, billed call. The error `authentication_failed` means a bad key."""
        model = wire.decode(request.body or b"{}", CredentialTest).model
        return Response(AttemptJson.of(validate_credential(self.principal, provider, model)))
