"""Describes msgspec structs to drf-spectacular."""

from typing import Any

import msgspec
from drf_spectacular.extensions import OpenApiSerializerExtension
from drf_spectacular.openapi import AutoSchema
from drf_spectacular.plumbing import ResolvedComponent
from drf_spectacular.utils import OpenApiParameter

from costledger.http.api import Error


def _components(shape: Any) -> dict[str, Any]:
    return msgspec.json.schema_components([shape], ref_template="#/components/schemas/{name}")[1]


class StructExtension(OpenApiSerializerExtension):
    target_class = "costledger.http.openapi.Described"
    match_subclasses = True

    def get_name(self, auto_schema: Any, direction: Any) -> str:
        return self.target.shape.__name__

    def get_identity(self, auto_schema: Any, direction: Any) -> Any:
        return self.target.shape.__name__

    def map_serializer(self, auto_schema: Any, direction: Any) -> dict[str, Any]:
        components = _components(self.target.shape)
        own = components.pop(self.target.shape.__name__)
        for name, schema in components.items():
            auto_schema.registry.register_on_missing(
                ResolvedComponent(name, ResolvedComponent.SCHEMA, schema, name)
            )
        return own


class Described:
    def __init__(self, shape: type) -> None:
        self.shape = shape


class Schema(AutoSchema):
    """Reads a route's shapes from the `@route` on its handler."""

    @property
    def _route(self) -> Any:
        return getattr(self.view, self.method.lower()).route

    def get_override_parameters(self) -> list[Any]:
        query = self._route.query
        fields = _components(query)[query.__name__]["properties"]
        return [OpenApiParameter(name, schema) for name, schema in fields.items()]

    def get_request_serializer(self) -> Any:
        return self._route.body and Described(self._route.body)

    def get_parsers(self) -> list[Any]:
        return []

    def map_parsers(self) -> list[Any]:
        return ["application/json"]

    def get_response_serializers(self) -> Any:
        route = self._route
        answer = str if route.answer is str else Described(route.answer)
        return {(route.status, route.media_type): answer, "default": Described(Error)}

    def get_auth(self) -> list[Any]:
        for name, scheme in (
            ("key", {"type": "http", "scheme": "bearer"}),
            ("login", {"type": "apiKey", "in": "cookie", "name": "sessionid"}),
        ):
            self.registry.register_on_missing(
                ResolvedComponent(name, ResolvedComponent.SECURITY_SCHEMA, scheme, name)
            )
        return [{"key": []}, {"login": []}]

    def get_operation_id(self) -> str:
        return f"{self.method.lower()}{type(self.view).__name__.removesuffix('View')}"
