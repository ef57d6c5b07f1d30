"""Reranking, as Cohere, Voyage, Jina and local servers do it."""

from typing import Any

import msgspec
from msgspec import Raw

from attempts.protocols import stated_costs
from attempts.protocols.base import ReplyReader, Request
from attempts.protocols.bounds import Demand
from attempts.protocols.decoding import ABSENT, LooseDecoder, dig, is_collection
from attempts.protocols.meter import TOTAL_TOKENS, Meter, Vocabulary
from attempts.protocols.openai.embeddings import Embeddings

# One search is a query over this many documents. A long one counts as several.
_DOCUMENTS_PER_SEARCH, _TOKENS_PER_DOCUMENT = 100, 500

_VOCABULARY = Vocabulary(
    {
        "inputTokens": ("input_tokens", "prompt_tokens"),
        "outputTokens": ("output_tokens", "completion_tokens"),
        TOTAL_TOKENS: ("total_tokens",),
        "rerankSearches": ("search_units",),
    },
    values=stated_costs.PATHS,
    free=stated_costs.FREE,
)


class _Documents(msgspec.Struct):
    query: Raw = ABSENT
    documents: list[Raw] = []


class _Reply(msgspec.Struct):
    model: Any = None
    usage: Any = None
    meta: Any = None
    error: Any = None
    results: Raw = ABSENT
    data: Raw = ABSENT


_decode, _decode_documents = LooseDecoder(_Reply), LooseDecoder(_Documents)


class _Reader(ReplyReader):
    _reply = _Reply()

    def read_whole(self, body: bytes) -> str:
        reply = self._reply = _decode(body) or _Reply()
        self.served_model = reply.model
        if reply.error:
            return "provider_error"
        return (
            "" if is_collection(reply.results) or is_collection(reply.data) else "invalid_response"
        )

    def meter(self) -> Meter:
        usage = dig(self._reply.meta, "billed_units") or self._reply.usage
        if type(usage) is dict:  # Cohere writes its counts as floats.
            usage = {name: _whole(count) for name, count in usage.items()}
        meter = Meter(usage, _VOCABULARY)
        stated_costs.read(meter, usage)
        if total := meter.counts.get(TOTAL_TOKENS):
            meter.at_least("inputTokens", total - meter.counts.get("outputTokens", 0))
        return meter


def _whole(count: Any) -> Any:
    return int(count) if type(count) is float and count.is_integer() else count


class Rerank(Embeddings):
    name = "rerank"
    reader = _Reader

    def demand(self, request: Request, if_unknown: int) -> Demand:
        """The query is counted again with each document."""
        demand = super().demand(request, if_unknown)
        asked = _decode_documents(request.json) or _Documents()
        demand.input_tokens += len(asked.query) * len(asked.documents)
        pieces = len(asked.documents) + demand.input_tokens // _TOKENS_PER_DOCUMENT
        demand.units.update(rerankSearches=pieces // _DOCUMENTS_PER_SEARCH + 1)
        return demand
