"""OpenAI's batches, whose requests and results are both files."""

from collections.abc import Mapping
from typing import Any

import msgspec
from msgspec import Raw

from attempts.protocols.base import Endpoint, Request, is_object_id
from attempts.protocols.batches import Batch
from attempts.protocols.decoding import ABSENT, LooseDecoder, dig, is_collection
from attempts.protocols.later import Results
from attempts.protocols.routes import Target
from attempts.protocols.streams import read_reply
from attempts.values.completion import Awaiting, Completion
from attempts.values.gaps import Gap
from costledger import wire
from costledger.errors import Invalid

_ENDED = ("completed", "failed", "expired", "cancelled")


class _Creation(msgspec.Struct):
    input_file_id: str
    endpoint: str


class _Item(msgspec.Struct):
    body: Raw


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
    response: _Response | None = None


_decode_state, _decode_line = LooseDecoder(_State), LooseDecoder(_Line)


class _Results(Results):
    is_batch = True

    def __init__(self, endpoint: Endpoint | None) -> None:
        super().__init__()
        self._endpoint = endpoint

    def read_line(self, line: bytes) -> None:
        decoded = _decode_line(line)
        if decoded is None or self._endpoint is None:
            self.endings.append(Completion("failure", gaps=(Gap.UNREADABLE,)))
        elif (response := decoded.response) and response.status_code == 200:
            body = bytes(response.body) if is_collection(response.body) else b""
            request = Request("", body, target=Target(is_shared=True))
            self.endings.append(read_reply(self._endpoint, request, body))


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

    def read_item(self, request: Request, item: bytes) -> tuple[Endpoint, Request]:
        endpoint = self._endpoints[
            wire.decode(request.json, _Creation).endpoint.removeprefix("/v1")
        ]
        return endpoint, endpoint.read_request(bytes(wire.decode(item, _Item).body), Target())

    def results(
        self, state: bytes, awaiting: Awaiting, headers: Mapping[str, str]
    ) -> Results | None:
        batch = _decode_state(state)
        if batch is None or batch.id != awaiting.id or batch.status not in _ENDED:
            return None
        results = _Results(self.endpoint_at(batch.endpoint))
        if is_object_id(batch.output_file_id):
            results.paths = [_content_path(awaiting.path, batch.output_file_id)]
        results.expect(dig(batch.request_counts, "completed"))
        return results


def _content_path(batches_path: str, file_id: str) -> str:
    return f"{batches_path.rpartition('/batches')[0]}/files/{file_id}/content"
