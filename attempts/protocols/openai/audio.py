"""Speech, transcription and translation. Each is billed by tokens, or else by characters or time."""

from collections.abc import Mapping
from typing import Any

import msgspec

from attempts.protocols import media
from attempts.protocols.base import Endpoint, ReplyReader, Request
from attempts.protocols.bounds import AUDIO_TOKENS_PER_SECOND, OVERHEAD_TOKENS, Demand
from attempts.protocols.decoding import LooseDecoder
from attempts.protocols.meter import Meter
from attempts.protocols.openai.requests import Envelope
from attempts.protocols.openai.usage import read_usage
from attempts.protocols.placeholders import has_counts
from attempts.protocols.routes import Target
from attempts.protocols.streams import Stream
from attempts.values.completion import Completion, Ending
from attempts.values.costs import Billing
from attempts.values.gaps import Gap
from costledger import wire
from pricing.units import UNITS

_SPOKEN_TOKENS_PER_CHARACTER = 6  # At the slowest speed.
_WRITTEN_TOKENS_PER_SECOND = 16


class _Reply(msgspec.Struct):
    """Also an event."""

    type: Any = None
    model: Any = None
    usage: Any = None
    duration: Any = None
    error: Any = None


_decode = LooseDecoder(_Reply)


class _Reader(ReplyReader):
    _reply = _Reply()

    def read_whole(self, body: bytes) -> str:
        """A reply that is no JSON is the audio, or the text, that was asked for."""
        self._take(_decode(body) or _Reply())
        if self._reply.error:
            return "provider_error"
        return "invalid_response" if "text/html" in self.headers.get("content-type", "") else ""

    def read_event(self, data: bytes) -> bool:
        event = _decode(data) or _Reply()
        self.failed |= event.type == "error" or bool(event.error)
        if event.type in ("speech.audio.done", "transcript.text.done", "transcription.done"):
            self._take(event)
            self.is_ending = True
        return True

    def _take(self, reply: _Reply) -> None:
        self._reply, self.served_model = reply, reply.model

    def is_whole(self, was_interrupted: bool) -> bool:
        return self.ended or self.is_ending

    def meter(self) -> Meter:
        return read_usage(self._reply.usage, self.request, self.served_model)


class _SpeechReader(_Reader):
    _has_spoken = False

    def completion(self, outcome: Ending, error: str = "", *gaps: Gap) -> Completion:
        self._has_spoken = outcome != "failure"
        return super().completion(outcome, error, *gaps)

    def meter(self) -> Meter:
        meter = super().meter()
        if not has_counts(self._reply.usage):
            meter.counts = dict(self.request.units) if self._has_spoken else {}
        elif "outputTokens" in meter.counts:
            meter.counts.setdefault("outputAudioTokens", meter.counts["outputTokens"])
        return meter


class _SpeechEnvelope(Envelope):
    input: Any = None


class Speech(Endpoint):
    name = "speech"
    reader = _SpeechReader
    billing = Billing(output_unit=UNITS["outputAudioTokens"])

    def read_request(self, json: bytes, target: Target) -> Request:
        asked = wire.decode(json, _SpeechEnvelope)
        characters = len(asked.input) if type(asked.input) is str else 0
        spoken = OVERHEAD_TOKENS + characters * _SPOKEN_TOKENS_PER_CHARACTER
        request = asked.request(json, target, spoken)
        request.units = {"inputCharacters": characters} if characters else {}
        return request

    def demand(self, request: Request, if_unknown: int) -> Demand:
        demand = super().demand(request, if_unknown)
        demand.units.update(request.units)
        return demand

    def framing(self, request: Request, headers: Mapping[str, str]) -> type[Stream] | None:
        """Audio of a known length is ready, so it can wait for the commit and carry its cost."""
        is_audio = headers.get("content-type", "").startswith(("audio/", "application/octet"))
        return Stream if is_audio and "content-length" not in headers else None


class _TranscriptReader(_Reader):
    def meter(self) -> Meter:
        meter = super().meter()
        counts = meter.counts
        if not meter.has_work:
            duration = str(self._reply.duration)  # Some servers give it as text.
            usage = {"seconds": float(duration)} if _is_number(duration) else None
            counts = meter.counts = read_usage(usage, self.request, self.served_model).counts
        if "audioSeconds" in counts:
            seconds = max(counts["audioSeconds"], self.request.min_audio_seconds)
            counts["audioSeconds"] = counts["inputAudioSeconds"] = seconds
        return meter


def _is_number(text: str) -> bool:
    return text.isascii() and text.replace(".", "", 1).isdigit()


class Transcription(Endpoint):
    name = "transcription"
    reader = _TranscriptReader
    takes_forms = True

    def read_request(self, json: bytes, target: Target) -> Request:
        return wire.decode(json, Envelope).request(json, target)

    def demand(self, request: Request, if_unknown: int) -> Demand:
        """With no file, the audio is at an address, and `if_unknown` stands for it."""
        seconds = sum(map(media.max_seconds, request.uploads))
        seconds = max(seconds or if_unknown // AUDIO_TOKENS_PER_SECOND, request.min_audio_seconds)
        tokens = OVERHEAD_TOKENS + len(request.json) + seconds * AUDIO_TOKENS_PER_SECOND
        demand = Demand(
            tokens, output_tokens=OVERHEAD_TOKENS + seconds * _WRITTEN_TOKENS_PER_SECOND
        )
        demand.units.update(audioSeconds=seconds)
        return demand


class Translation(Transcription):
    name = "translation"
