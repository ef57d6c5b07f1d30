"""What batches share. One is created by a call, and billed by the results that come later."""

import hashlib
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace

from attempts.protocols.base import Endpoint, ReplyReader, Request, is_object_id
from attempts.protocols.cache_writes import lifetimes_in
from attempts.protocols.decoding import dig, members_of, value_of
from attempts.protocols.later import Results
from attempts.protocols.meter import Meter
from attempts.protocols.routes import Target
from attempts.protocols.streams import read_reply
from attempts.values.completion import Asked, Awaiting, Completion

SERVICE_TIER = "batch"


class Item(NamedTuple):
    custom_id: Any
    endpoint: Endpoint
    request: Request


class _Reader(ReplyReader):
    def read_whole(self, body: bytes) -> str:
        self.awaited_id = value_of((members_of(body) or {}).get("id", b"null"))
        return "" if is_object_id(self.awaited_id) else "invalid_response"

    def meter(self) -> Meter:
        return Meter()

    def objects_made(self) -> Iterable[Any]:
        return (self.awaited_id,)


class Batch(Endpoint):
    reader = _Reader

    def input_path(self, request: Request) -> str | None:
        """Of the file at the provider that has its requests, one on each line."""
        return None

    def items_in(self, request: Request) -> Iterator[bytes]:
        """Its requests, where the call itself has them."""
        return iter(())

    def read_item(self, request: Request, item: bytes) -> Item:
        raise NotImplementedError


class Kinds:
    """Sorts a batch's requests by what bears on their bills, which their results do not repeat."""

    def __init__(self) -> None:
        self._positions: dict[Asked, int] = {}
        self._others: dict[str, int] = {}

    def __len__(self) -> int:
        return len(self._positions)

    def add(self, item: Item) -> None:
        request = item.request
        tools = {str(dig(tool, "type"))[:64] for tool in request.tools()}
        lifetimes = lifetimes_in(value_of(request.json)) if b'"1h"' in request.json else ()
        asked = Asked(
            request.model,
            str(request.region or "")[:64],
            request.asks_for_search,
            request.allows_search,
            tuple(sorted(tools - {"None", "function", "custom"})),
            tuple(sorted({each[:8] for each in lifetimes})),
        )
        if position := self._positions.setdefault(asked, len(self._positions)):
            self._others[_digest(item.custom_id)] = position

    def noted_in(self, awaiting: Awaiting) -> Awaiting:
        return replace(awaiting, kinds=tuple(self._positions), others=self._others)


def _digest(custom_id: Any) -> str:
    """The caller's id may name a person."""
    return hashlib.blake2b(ascii(custom_id).encode(), digest_size=8).hexdigest()


class BatchResults(Results):
    def __init__(self, awaiting: Awaiting, endpoint: Endpoint | None) -> None:
        super().__init__()
        self._awaiting, self._endpoint = awaiting, endpoint
        self.models: list[str] = []
        self._requests = [_request_like(each) for each in awaiting.kinds]

    def add(self, custom_id: Any, reply: bytes) -> None:
        request = self._requests[self._awaiting.others.get(_digest(custom_id), 0)]
        self.models.append(request.model)
        self.endings.append(
            Completion("uncertain")
            if self._endpoint is None
            else read_reply(self._endpoint, request, reply)
        )


def _request_like(asked: Asked) -> Request:
    body = {
        "tools": [{"type": kind} for kind in asked.tools],
        "marks": [
            {"cache_control": {"type": "ephemeral", "ttl": ttl}} for ttl in asked.cache_lifetimes
        ],
    }
    return Request(
        asked.model,
        msgspec.json.encode(body),
        target=Target(is_shared=True),
        region=asked.region,
        asks_for_search=asked.asks_for_search,
        allows_search=asked.allows_search,
    )
