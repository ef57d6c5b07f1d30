"""Anthropic's batches, whose requests are in the call that creates them."""

from collections.abc import Iterator, Mapping
from typing import Any

import msgspec
from msgspec import Raw

from attempts.protocols.anthropic.messages import Messages
from attempts.protocols.base import Request, is_object_id
from attempts.protocols.batches import Batch, BatchResults, Item
from attempts.protocols.decoding import ABSENT, LooseDecoder, dig, value_of
from attempts.protocols.later import Results
from attempts.protocols.routes import Target
from attempts.values.completion import Awaiting
from costledger import wire

MESSAGES = Messages()


class _Creation(msgspec.Struct):
    requests: list[Raw]


class _Item(msgspec.Struct):
    params: Raw
    custom_id: Any = None


class _Result(msgspec.Struct):
    type: Any = None
    message: Raw = ABSENT


class _Line(msgspec.Struct):
    custom_id: Any = None
    result: _Result | None = None


_decode_line = LooseDecoder(_Line)


class _Results(BatchResults):
    def read_line(self, line: bytes) -> None:
        decoded = _decode_line(line) or _Line()
        if decoded.result is None:
            self.add(decoded.custom_id, b"")
        elif decoded.result.type == "succeeded":
            self.add(decoded.custom_id, bytes(decoded.result.message))


class MessageBatch(Batch):
    name = "message_batch"

    def read_request(self, json: bytes, target: Target) -> Request:
        return Request("", json, target=target)

    def items_in(self, request: Request) -> Iterator[bytes]:
        return map(bytes, wire.decode(request.json, _Creation, any_size=True).requests)

    def read_item(self, request: Request, item: bytes) -> Item:
        asked = wire.decode(item, _Item)
        return Item(asked.custom_id, MESSAGES, MESSAGES.read_request(bytes(asked.params), Target()))

    def results(
        self, state: bytes, awaiting: Awaiting, headers: Mapping[str, str]
    ) -> Results | None:
        """They are fetched from the provider's own address, whatever `results_url` says."""
        batch = value_of(state)
        if (dig(batch, "id"), dig(batch, "processing_status")) != (awaiting.id, "ended"):
            return None
        results = _Results(awaiting, MESSAGES)
        results.paths = [f"{awaiting.path}/results"]
        results.expect(dig(batch, "request_counts", "succeeded"))
        return results


def with_results_at(gateway_url: str, body: bytes) -> bytes:
    """A batch, or a list of them. The SDK sends its key to whatever `results_url` names."""
    reply = value_of(body)
    listed = dig(reply, "data")
    batches = [
        each for each in (listed if type(listed) is list else [reply]) if dig(each, "results_url")
    ]
    for batch in batches:
        url = f"{gateway_url}/v1/messages/batches/{batch.get('id')}/results"
        batch["results_url"] = url if is_object_id(batch.get("id")) else None
    return msgspec.json.encode(reply) if batches else body
