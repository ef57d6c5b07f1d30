"""TypeSafe's Jev, with a stricter check of its answers than its SDK makes."""

from functools import partial
from typing import Any

import msgspec
from msgspec import Raw

from attempts.protocols.base import Endpoint, ReplyReader, Request
from attempts.protocols.bounds import OVERHEAD_TOKENS, Demand
from attempts.protocols.decoding import (
    ABSENT,
    LooseDecoder,
    dig,
    is_collection,
    members_of,
    value_of,
)
from attempts.protocols.meter import Meter, Vocabulary
from attempts.protocols.protocol import Protocol
from attempts.protocols.routes import PASSES, Route, Target
from attempts.values.completion import AUTHENTICATION_FAILED
from attempts.values.costs import Billing
from costledger import wire

PATH = "/v1/systemone"
MAX_IMAGE_TOKENS = 6272  # What it bills for its largest image.

_USAGE = Vocabulary(
    {"inputTokens": ("input_tokens",), "outputTokens": ("output_tokens",)}, free="total_tokens"
)


class _Envelope(msgspec.Struct):
    model: wire.ModelName
    questions: Raw = ABSENT
    assets: dict[str, Raw] | None = None


class _Reply(msgspec.Struct):
    model: Any = None
    usage: Any = None
    error: Any = None
    answers: Raw = ABSENT


_decode = LooseDecoder(_Reply)


class _Reader(ReplyReader):
    may_send_placeholders = False
    _usage: Any = None

    def read_whole(self, body: bytes) -> str:
        reply = _decode(body) or _Reply()
        self.served_model, self._usage = reply.model, reply.usage
        if reply.error:
            return "provider_error"
        if not is_collection(reply.answers):
            return "invalid_response"
        is_valid = self.request.is_valid_answer
        return "invalid_answer" if is_valid and not is_valid(value_of(reply.answers)) else ""

    def meter(self) -> Meter:
        return Meter(self._usage, _USAGE)


class SystemOne(Endpoint):
    name = "systemone"
    reader = _Reader
    billing = Billing(free_output=True)
    takes_forms = True
    json_part = "request"

    def read_request(self, json: bytes, target: Target) -> Request:
        asked = wire.decode(json, _Envelope)
        return request_for(asked.model, json, value_of(asked.questions), bool(asked.assets), target)

    def demand(self, request: Request, if_unknown: int) -> Demand:
        return Demand(max_input_tokens(request.json, len(request.uploads)))


class Jev(Protocol):
    name = "jev"
    label = "Jev"
    sdk_headers = ("x-typesafe-sdk",)
    only_kind = SystemOne.name
    default_model = "jev-latest"
    base_url_variable = "TYPESAFE_BASE_URL"
    key_variable = "TYPESAFE_API_KEY"

    def minimal_request(self, model: str, preset: str) -> tuple[str, dict[str, Any]]:
        question = {"type": "noul", "instructions": "Is this a greeting?"}
        return PATH, {"model": model, "state": "Hi", "questions": {"test": question}}

    def error_fields(self, status: int, code: str, message: str) -> dict[str, Any]:
        return {"detail": {"error_type": code, "message": message}}

    def http_error(self, status: int, body: bytes) -> str:
        if status == 403 and b'"authentication_error"' in body:  # Its answer to a missing key.
            return AUTHENTICATION_FAILED
        return super().http_error(status, body)


SYSTEM_ONE = SystemOne()
JEV = Jev(Route("POST", "/systemone", SYSTEM_ONE), Route("GET", "/models", PASSES))


def request_for(
    model: str, json: bytes, questions: Any, has_images: bool, target: Target
) -> Request:
    return Request(
        model,
        json,
        target=target,
        analysis_kind="image" if has_images else "text",
        is_valid_answer=partial(answers_are_valid, questions),
    )


def max_input_tokens(json: bytes, attached_images: int = 0) -> int:
    """A token is at least one byte of text. An image is held at a fixed size, not by its bytes."""
    assets = value_of((members_of(json) or {}).get("assets", ABSENT))
    inline = [dig(each, "data_base64") for each in assets.values()] if type(assets) is dict else []
    sizes = [len(image) for image in inline if type(image) is str]
    return (
        OVERHEAD_TOKENS + len(json) - sum(sizes) + (len(sizes) + attached_images) * MAX_IMAGE_TOKENS
    )


def answers_in(body: bytes) -> Any:
    return value_of((_decode(body) or _Reply()).answers)


def _within(value: Any, low: float, high: float) -> bool:
    return type(value) in (int, float) and low <= value <= high


def _is_distribution(probabilities: Any, labels: Any) -> bool:
    return type(probabilities) is dict and all(
        label in labels and _within(probability, 0, 1)
        for label, probability in probabilities.items()
    )


def _answers(question: Any, answer: Any) -> bool:
    if type(question) is not dict or type(answer) is not dict:
        return False
    kind, criteria = question.get("type"), question.get("criteria")
    confident = _within(answer.get("confidence"), 0, 1)
    if answer.get("type") != kind:
        return False
    if kind == "noul":
        return _within(answer.get("noul"), 0, 1)
    if kind == "choice" and type(criteria) is dict:
        choice = answer.get("choice")
        chosen = type(choice) is str and choice in criteria
        return chosen and confident and _is_distribution(answer.get("probabilities"), criteria)
    if kind == "score" and type(criteria) is list:
        levels = {str(level) for level in range(len(criteria))}
        scored = _within(answer.get("score"), 0, len(criteria) - 1)
        return scored and confident and _is_distribution(answer.get("probabilities"), levels)
    if kind == "box":
        box, sides = answer.get("box"), ("top", "bottom", "left", "right")
        placed = type(box) is dict and all(_within(box.get(side), 0, 1) for side in sides)
        return placed and (confident or answer.get("confidence") is None)
    return True  # A type that the provider knows, and we do not yet.


def answers_are_valid(questions: Any, answers: Any) -> bool:
    """Every question is answered, with the right type and in range, and nothing else is."""
    return (
        type(questions) is dict
        and type(answers) is dict
        and answers.keys() == questions.keys()
        and all(_answers(questions[name], answers[name]) for name in questions)
    )
