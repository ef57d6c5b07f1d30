"""Describes msgspec structs to drf-spectacular."""

from typing import Any

import msgspec
from drf_spectacular.openapi import AutoSchema
from drf_spectacular.plumbing import ResolvedComponent
from drf_spectacular.utils import OpenApiParameter

from costledger.http.api import Error, Items, Upload
from costledger.wire import MAX_BATCH_ITEMS


def _describe(*shapes: Any) -> tuple[Any, dict[str, Any]]:
    return msgspec.json.schema_components(shapes, ref_template="#/components/schemas/{name}")


class Schema(AutoSchema):
    """Reads a route's shapes from the `@route` on its handler."""

    @property
    def _route(self) -> Any:
        return getattr(self.view, self.method.lower()).route

    def _register(self, kind: str, components: dict[str, Any]) -> None:
        for name, schema in components.items():
            self.registry.register_on_missing(ResolvedComponent(name, kind, schema, name))

    def _schema_of(self, shape: Any) -> dict[str, Any]:
        references, components = _describe(*(shape.shapes if isinstance(shape, Items) else [shape]))
        self._register(ResolvedComponent.SCHEMA, components)
        if not isinstance(shape, Items):
            return references[0]
        items = {"type": "array", "maxItems": MAX_BATCH_ITEMS, "items": {"anyOf": references}}
        return {
            "type": "object",
            "properties": {"items": items},
            "required": ["items"],
            "additionalProperties": False,
        }

    def get_override_parameters(self) -> list[Any]:
        query = self._route.query
        fields = _describe(query)[1][query.__name__]["properties"]
        # A query string cannot say null: it leaves the parameter out.
        given = {
            n: next(o for o in s["anyOf"] if o != {"type": "null"}) if "anyOf" in s else s
            for n, s in fields.items()
        }
        return [OpenApiParameter(name, schema) for name, schema in given.items()]

    def _get_request_body(self, direction: str = "request") -> Any:
        if self._route.body is None:
            return None
        if self._route.body is Upload:
            return {"content": {"text/csv": {"schema": {"type": "string"}}}, "required": True}
        content = {"application/json": {"schema": self._schema_of(self._route.body)}}
        return {"content": content, "required": True}

    def get_response_serializers(self) -> Any:
        route = self._route
        return {
            (route.status, route.media_type): self._schema_of(route.answer),
            "default": self._schema_of(Error),
        }

    def get_auth(self) -> list[Any]:
        schemes = {
            "key": {"type": "http", "scheme": "bearer"},
            "login": {"type": "apiKey", "in": "cookie", "name": "sessionid"},
        }
        self._register(ResolvedComponent.SECURITY_SCHEMA, schemes)
        return [{"key": []}, {"login": []}]

    def get_operation_id(self) -> str:
        return f"{self.method.lower()}{type(self.view).__name__.removesuffix('View')}"
