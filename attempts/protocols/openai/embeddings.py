"""Embeddings."""

from typing import Any, ClassVar

import msgspec
from msgspec import Raw

from attempts.protocols.base import Endpoint, ReplyReader, Request
from attempts.protocols.decoding import ABSENT, LooseDecoder, dig, is_collection
from attempts.protocols.meter import TOTAL_TOKENS, Meter
from attempts.protocols.openai.requests import Envelope
from attempts.protocols.openai.usage import read_usage
from attempts.protocols.placeholders import without_output
from attempts.protocols.routes import Target
from attempts.values.costs import Billing
from attempts.values.gaps import Gap
from costledger import wire


class _Reply(msgspec.Struct):
    model: Any = None
    usage: Any = None
    error: Any = None
    service_tier: Any = None
    data: Raw = ABSENT


_decode = LooseDecoder(_Reply)


class _Reader(ReplyReader):
    _reply = _Reply()

    def read_whole(self, body: bytes) -> str:
        reply = self._reply = _decode(body) or _Reply()
        self.served_model = reply.model
        if reply.error:
            return "provider_error"
        return "" if is_collection(reply.data) else "invalid_response"

    def meter(self) -> Meter:
        """All of an embedding's tokens are input, so some servers give only their total."""
        usage = without_output(self._reply.usage)
        meter = read_usage(usage, self.request, self.served_model, self._reply.service_tier)
        inputs, total = meter.counts.get("inputTokens", 0), meter.counts.get(TOTAL_TOKENS, 0)
        if total and not inputs:
            meter.counts["inputTokens"] = total
        elif total > inputs and total - inputs != dig(self._reply.usage, "completion_tokens"):
            meter.gaps.append(Gap.GARBLED.about("total_tokens"))
        return meter


class Embeddings(Endpoint):
    name = "embeddings"
    reader: ClassVar[type[ReplyReader]] = _Reader
    billing = Billing(has_output=False)

    def read_request(self, json: bytes, target: Target) -> Request:
        request = wire.decode(json, Envelope).request(json, target)
        request.output_cap = 0
        return request
