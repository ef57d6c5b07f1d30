"""Google's calls that generate no text: embeddings, Vertex's predictions, and caches."""

from collections.abc import Iterable
from typing import Any

import msgspec
from msgspec import Raw

from attempts.protocols.base import Endpoint, ReplyReader, Request, model_in, positive
from attempts.protocols.bounds import Demand
from attempts.protocols.decoding import ABSENT, LooseDecoder, dig, is_collection, value_of
from attempts.protocols.gemini.usage import read_usage
from attempts.protocols.meter import Meter
from attempts.protocols.routes import Target
from attempts.values.costs import Billing
from attempts.values.gaps import Gap
from costledger import wire

_USUAL_IMAGES = 4  # That Imagen makes, unless it is told.


class _Embedding(msgspec.Struct):
    statistics: Any = None


class _Prediction(msgspec.Struct, rename="camel"):
    embeddings: _Embedding | None = None
    bytes_base64_encoded: Raw = ABSENT
    gcs_uri: Any = None


class _Reply(msgspec.Struct, rename="camel"):
    usage_metadata: Any = None
    error: Any = None
    name: Any = None
    embedding: Raw = ABSENT
    embeddings: Raw = ABSENT
    predictions: list[_Prediction] | None = None


_decode = LooseDecoder(_Reply)


class _Reader(ReplyReader):
    _reply = _Reply()

    def read_whole(self, body: bytes) -> str:
        reply = self._reply = _decode(body) or _Reply()
        if reply.error:
            return "provider_error"
        has_vectors = is_collection(reply.embedding) or is_collection(reply.embeddings)
        return (
            "" if has_vectors or reply.name or reply.predictions is not None else "invalid_response"
        )

    def meter(self) -> Meter:
        predictions = self._reply.predictions or []
        counts = [
            dig(each.embeddings and each.embeddings.statistics, "token_count")
            for each in predictions
        ]
        usage = self._reply.usage_metadata
        if (
            not usage
            and counts
            and all(type(count) in (int, float) and 0 <= count < 2**32 for count in counts)
        ):
            usage = {"promptTokenCount": int(sum(counts))}
        meter = read_usage(usage, has_output=False)
        are_images = (
            each.bytes_base64_encoded != ABSENT or bool(each.gcs_uri) for each in predictions
        )
        meter.at_least("images", sum(are_images))
        return meter


class Embedding(Endpoint):
    name = "embed"
    reader = _Reader
    billing = Billing(has_output=False)

    def read_request(self, json: bytes, target: Target) -> Request:
        wire.decode(json, dict[str, Raw])
        return Request(model_in(target), json, target=target, output_cap=0)


class Prediction(Embedding):
    name = "predict"

    def demand(self, request: Request, if_unknown: int) -> Demand:
        demand = super().demand(request, if_unknown)
        asked = value_of(request.json)
        instances = dig(asked, "instances")
        each = positive(dig(asked, "parameters", "sampleCount")) or _USUAL_IMAGES
        demand.units.update(images=each * (len(instances) if type(instances) is list else 1))
        return demand


class _CacheReader(_Reader):
    def meter(self) -> Meter:
        """Its tokens are billed once as input."""
        tokens = dig(self._reply.usage_metadata, "totalTokenCount")
        meter = read_usage({"promptTokenCount": tokens}, has_output=False)
        meter.gaps += [Gap.STORAGE] if self._reply.name else []
        return meter

    def objects_made(self) -> Iterable[Any]:
        return (str(self._reply.name or "").rpartition("/")[2],)


class _Cache(msgspec.Struct):
    model: wire.ModelName


class Caching(Embedding):
    name = "cache"
    reader = _CacheReader

    def read_request(self, json: bytes, target: Target) -> Request:
        model = wire.decode(json, _Cache).model.rpartition("models/")[2]
        return Request(
            wire.convert(model, wire.ModelName, "model"), json, target=target, output_cap=0
        )
