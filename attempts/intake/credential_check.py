"""Tests a credential with one real, minimal call, which is recorded like any other."""

import uuid

import msgspec
from rest_framework.request import Request
from rest_framework.response import Response

from attempts.calls import background
from attempts.calls.destinations import Destination, destination_for
from attempts.dispatch.dispatcher import Call
from attempts.ledger.shapes import AttemptJson
from attempts.protocols import PROTOCOLS, bounds
from attempts.values.reservation import Reservation
from attempts.values.rows import AttemptRow
from costledger import wire
from costledger.errors import Invalid
from guilds.access import Permission, Principal
from guilds.api import GuildApiView, route
from guilds.models import Provider
from guilds.providers import get_provider

DEADLINE_SECONDS = 20


def validate_credential(principal: Principal, provider: str, model: str | None) -> AttemptRow:
    found = get_provider(provider)
    protocol = PROTOCOLS[found.protocol]
    if not (model := model or protocol.default_model):
        raise Invalid("Name the model to test this credential with.")
    call = minimal_call(found, wire.convert(model, wire.ModelName, "model"))
    call.reservation.provider = provider
    return background.loop.run(_send(destination_for(principal, protocol, provider), call))


def minimal_call(provider: Provider, model: str) -> Call:
    protocol = PROTOCOLS[provider.protocol]
    endpoint, payload = protocol.endpoints[0], protocol.minimal_payload()
    if provider.quirks.only_max_tokens and "max_completion_tokens" in payload:
        payload["max_tokens"] = payload.pop("max_completion_tokens")
    body = msgspec.json.encode({"model": model, **payload})
    request = endpoint.read_request(body)
    reservation = Reservation(
        id=uuid.uuid4(),
        model=model,
        purpose="credential_validation",
        max_input_tokens=bounds.max_input_tokens(body),
        max_output_tokens=request.output_cap,
    )
    return Call(endpoint, reservation, request, body, DEADLINE_SECONDS)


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
