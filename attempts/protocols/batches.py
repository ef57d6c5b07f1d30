"""What batches share. One is created by a call, and billed by the results that come later."""

from collections.abc import Iterable, Iterator
from typing import Any

from attempts.protocols.base import Endpoint, ReplyReader, Request, is_object_id
from attempts.protocols.decoding import members_of, value_of
from attempts.protocols.meter import Meter

SERVICE_TIER = "batch"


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

    def read_item(self, request: Request, item: bytes) -> tuple[Endpoint, Request]:
        raise NotImplementedError
