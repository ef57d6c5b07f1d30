"""The gateway's routes in the schema. They bypass Django, so nothing else would list them."""

import re
from collections.abc import Iterator
from typing import Any

from attempts.protocols import PROTOCOLS
from attempts.protocols.base import Endpoint
from attempts.protocols.routes import Refused
from guilds.access import Permission
from reports.reference.schema import roles_with

_PARAMETER = re.compile(r"\{(\w+)\}")
_DESCRIPTION = """Takes and answers what the provider's own route does, so call it with the provider's SDK \
and a costledger key. Put `/p/{{provider}}` in front to choose a provider. {billing}

**Roles:** {roles}."""


def gateway_routes() -> Iterator[tuple[str, str, str, bool]]:
    """Each route's protocol label, method and path, and whether it is billed."""
    for protocol in PROTOCOLS.values():
        for route in protocol.routes:
            for method in () if isinstance(route.action, Refused) else route.methods.split():
                path = protocol.usual_mount + route.template
                yield protocol.label, method, path, isinstance(route.action, Endpoint)


def add_gateway_routes(result: dict[str, Any], **_: Any) -> dict[str, Any]:
    """A hook of drf-spectacular. Where protocols share a route, it is listed under each."""
    for label, method, path, is_billed in gateway_routes():
        methods = result["paths"].setdefault(path, {})
        operation = methods.setdefault(method.lower(), _operation(method, path, is_billed))
        operation["tags"].append(f"gateway: {label}")
    return result


def _operation(method: str, path: str, is_billed: bool) -> dict[str, Any]:
    roles = roles_with(Permission.CALL)
    billing = "Each call is recorded and priced." if is_billed else "It is not billed."
    operation = {
        "operationId": method.lower() + "".join(map(str.title, re.findall("[A-Za-z0-9]+", path))),
        "summary": f"{'A billed' if is_billed else 'A free'} call ({', '.join(roles)})",
        "description": _DESCRIPTION.format(billing=billing, roles=", ".join(roles)),
        "tags": [],
        "parameters": [
            {"name": name, "in": "path", "required": True, "schema": {"type": "string"}}
            for name in _PARAMETER.findall(path)
        ],
        "security": [{"key": []}],
        "responses": {
            "default": {"description": "The provider's reply, or an error in its shape."}
        },
        "x-roles": roles,
    }
    if method == "POST":
        empty = {"summary": "Asks for nothing, so it is refused", "value": {}}
        content = {"schema": {"type": "object"}, "examples": {"example1": empty}}
        operation["requestBody"] = {"required": True, "content": {"application/json": content}}
    return operation
