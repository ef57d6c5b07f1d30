"""Django REST framework, with msgspec structs in place of serializers."""

from typing import Any, TypeVar

import msgspec
from django.http import QueryDict
from rest_framework.renderers import BaseRenderer

from costledger import wire
from costledger.errors import Invalid

T = TypeVar("T")


class JsonRenderer(BaseRenderer):
    media_type = "application/json"
    format = "json"
    charset = None

    def render(self, data: Any, *args: Any, **kwargs: Any) -> bytes:
        return msgspec.json.encode(data)


class Error(wire.Body):
    error: str
    detail: str


class Items:
    """In the schema: an object whose `items` each have one of these shapes."""

    def __init__(self, *shapes: type) -> None:
        self.shapes = shapes


class Upload:
    """In the schema: a file as the request's body."""


class NoQuery(wire.Body):
    pass


def read_query(query: QueryDict, shape: type[T]) -> T:
    for name, values in query.lists():
        if len(values) > 1:
            raise Invalid(f"The parameter {name[:40]!r} is repeated.")
    return wire.convert(query.dict(), shape)
