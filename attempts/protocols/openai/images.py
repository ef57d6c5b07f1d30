"""Generating and editing images. Newer models are billed by tokens, and others for each image."""

from typing import Any

import msgspec
from msgspec import Raw

from attempts.protocols.base import Endpoint, ReplyReader, Request
from attempts.protocols.bounds import Demand
from attempts.protocols.decoding import LooseDecoder, dig, model_name
from attempts.protocols.meter import Meter
from attempts.protocols.openai.requests import Envelope
from attempts.protocols.openai.usage import read_usage
from attempts.protocols.placeholders import has_counts
from attempts.protocols.routes import Target
from attempts.values.costs import Billing
from attempts.values.gaps import Gap
from costledger import wire
from pricing.units import UNITS

_IMAGE_TOKENS = "outputImageTokens"
_MAX_TOKENS = {"low": 2000, "medium": 8000, "xhigh": 64_000, "max": 64_000}  # By quality.
_USUAL_MAX_TOKENS = 16_000


class _Envelope(Envelope):
    quality: Any = None


class _Reply(msgspec.Struct):
    """Also an event."""

    type: Any = None
    model: Any = None
    usage: Any = None
    svg_usage: Any = None
    error: Any = None
    data: list[Raw] | None = None


_decode = LooseDecoder(_Reply)


class _Reader(ReplyReader):
    _reply = _Reply()
    _images = 0

    def read_whole(self, body: bytes) -> str:
        reply = self._reply = _decode(body) or _Reply()
        self.served_model, self._images = reply.model, len(reply.data or ())
        if reply.error:
            return "provider_error"
        return "invalid_response" if reply.data is None else ""

    def read_event(self, data: bytes) -> bool:
        event = _decode(data) or _Reply()
        self.failed |= event.type == "error" or bool(event.error)
        if str(event.type).endswith(".completed"):
            self._reply, self.served_model = event, event.model
            self._images += 1
            self.ended = self._images >= self.request.choices
        return True

    def meter(self) -> Meter:
        reply = self._reply
        meter = read_usage(reply.usage, self.request, self.served_model)
        counts = meter.counts
        if not has_counts(reply.usage):
            meter.counts = {"images": self._images} if self._images else {}
        elif "outputTokens" in counts and not counts.get(_IMAGE_TOKENS):
            counts[_IMAGE_TOKENS] = max(
                counts["outputTokens"] - counts.get("outputTextTokens", 0), 0
            )
        if reply.type and self._images > 1:  # Each event's usage may be its own, or the sum.
            meter.gaps.append(Gap.UNREAD.about("usage_of_each_image"))
        if has_counts(reply.svg_usage):
            model = model_name(dig(reply.svg_usage, "model"))
            usage = {name: count for name, count in reply.svg_usage.items() if name != "model"}
            meter.add_part(read_usage(usage, self.request, model), model or "svg")
        return meter


class Images(Endpoint):
    name = "images"
    reader = _Reader
    billing = Billing(output_unit=UNITS[_IMAGE_TOKENS])
    takes_forms = True

    def read_request(self, json: bytes, target: Target) -> Request:
        asked = wire.decode(json, _Envelope)
        return asked.request(json, target, _MAX_TOKENS.get(str(asked.quality), _USUAL_MAX_TOKENS))

    def demand(self, request: Request, if_unknown: int) -> Demand:
        demand = super().demand(request, if_unknown)
        demand.units.update(images=request.choices)
        return demand


class ImageEdits(Images):
    name = "image_edits"
