"""OpenAI's batches, whose requests and results are both files."""

from collections.abc import Mapping
from typing import Any

import msgspec
from msgspec import Raw

from attempts.protocols.base import Endpoint, Request, is_object_id
from attempts.protocols.batches import Batch, BatchResults, Item
from attempts.protocols.decoding import ABSENT, LooseDecoder, dig
from attempts.protocols.later import Results
from attempts.protocols.routes import Target
from attempts.values.completion import Awaiting
from costledger import wire
from costledger.errors import Invalid

_ENDED = ("completed", "failed", "expired", "cancelled")


class _Creation(msgspec.Struct):
    input_file_id: str
    endpoint: str


class _Item(msgspec.Struct):
    body: Raw
    custom_id: Any = None


class _State(msgspec.Struct):
    id: Any = None
    status: Any = None
    endpoint: Any = None
    output_file_id: Any = None
    request_counts: Any = None


class _Response(msgspec.Struct):
    status_code: Any = None
    body: Raw = ABSENT


class _Line(msgspec.Struct):
    custom_id: Any = None
    response: _Response | None = None


_decode_state, _decode_line = LooseDecoder(_State), LooseDecoder(_Line)


class _Results(BatchResults):
    def read_line(self, line: bytes) -> None:
        if (decoded := _decode_line(line)) is None:
            self.add(None, b"")
        elif (response := decoded.response) and response.status_code == 200:
            self.add(decoded.custom_id, bytes(response.body))


class FileBatch(Batch):
    name = "batch"

    def __init__(self, endpoints: Mapping[str, Endpoint]) -> None:
        self._endpoints = endpoints

    def endpoint_at(self, path: Any) -> Endpoint | None:
        return self._endpoints.get(str(path).removeprefix("/v1"))

    def read_request(self, json: bytes, target: Target) -> Request:
        asked = wire.decode(json, _Creation)
        if not is_object_id(asked.input_file_id):
            raise Invalid("input_file_id is not the id of a file.")
        if self.endpoint_at(asked.endpoint) is None:
            paths = ", ".join(f"/v1{path}" for path in self._endpoints)
            raise Invalid(f"The gateway can price a batch for {paths}.")
        return Request("", json, target=target)

    def input_path(self, request: Request) -> str:
        file_id = wire.decode(request.json, _Creation).input_file_id
        return _content_path(request.target.path, file_id)

    def read_item(self, request: Request, item: bytes) -> Item:
        endpoint = self._endpoints[
            wire.decode(request.json, _Creation).endpoint.removeprefix("/v1")
        ]
        line = wire.decode(item, _Item)
        return Item(line.custom_id, endpoint, endpoint.read_request(bytes(line.body), Target()))

    def results(
        self, state: bytes, awaiting: Awaiting, headers: Mapping[str, str]
    ) -> Results | None:
        batch = _decode_state(state)
        if batch is None or batch.id != awaiting.id or batch.status not in _ENDED:
            return None
        results = _Results(awaiting, self.endpoint_at(batch.endpoint))
        if is_object_id(batch.output_file_id):
            results.paths = [_content_path(awaiting.path, batch.output_file_id)]
        results.expect(dig(batch.request_counts, "completed"))
        return results


def _content_path(batches_path: str, file_id: str) -> str:
    return f"{batches_path.rpartition('/batches')[0]}/files/{file_id}/content"
