"""Tests a credential with one real, minimal call, which is recorded like any other."""

from typing import Any

import msgspec
from rest_framework.request import Request
from rest_framework.response import Response

from attempts.calls import background
from attempts.calls.destinations import Destination, destination_for
from attempts.dispatch.dispatcher import Call
from attempts.intake.gateway.requests import read_call
from attempts.intake.sdk_settings import preset_name
from attempts.ledger.shapes import AttemptJson
from attempts.protocols import PROTOCOLS, matches_of
from attempts.protocols.base import Endpoint
from attempts.protocols.routes import Target
from attempts.values.rows import AttemptRow
from costledger import wire
from costledger.errors import Invalid
from guilds.access import Permission, Principal
from guilds.api import GuildApiView, route
from guilds.changes import audit, locked
from guilds.models import Provider
from guilds.providers import get_provider

DEADLINE_SECONDS = 20


def validate_credential(principal: Principal, provider: str, model: str | None) -> AttemptRow:
    found = get_provider(provider)
    protocol = PROTOCOLS[found.protocol]
    if not (model := model or protocol.default_model):
        raise Invalid("Name the model to test this credential with.")
    destination = destination_for(principal, protocol, provider)
    call = _minimal_call(found, destination, wire.convert(model, wire.ModelName, "model"))
    attempt = background.loop.run(_send(destination, call))
    facts = {"provider": provider, "model": model, "result": attempt.error or attempt.outcome}
    with locked(principal.guild.id):
        audit(principal.guild.id, principal.actor, "credential.tested", **facts)
    return attempt


def minimal_request(provider: Provider, model: str) -> tuple[str, dict[str, Any]]:
    path, payload = PROTOCOLS[provider.protocol].minimal_request(model, preset_name(provider))
    if provider.quirks.only_max_tokens and "max_completion_tokens" in payload:
        payload["max_tokens"] = payload.pop("max_completion_tokens")
    return path, payload


def _minimal_call(provider: Provider, destination: Destination, model: str) -> Call:
    path, payload = minimal_request(provider, model)
    upstream = destination.upstream
    for match in matches_of(path):
        endpoint, places = match.route.action, match.places
        if match.protocol is upstream.protocol and isinstance(endpoint, Endpoint):
            target = Target(path, places, is_shared=destination.is_shared)
            call = read_call(endpoint, upstream, {}, target, msgspec.json.encode(payload))
            call.reservation.purpose = "credential_validation"
            call.deadline_seconds = DEADLINE_SECONDS
            return call
    raise Invalid(f"{model} is not the name of a model.")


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
