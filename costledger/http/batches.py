"""Routes that take `{"items": [...]}` and answer item by item."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import msgspec

from costledger import wire
from costledger.errors import Invalid, Refusal

Item = TypeVar("Item")


class Refused(wire.Body):
    id: str | None
    refused: str
    detail: str


class _Identity(msgspec.Struct, rename="camel"):
    id: str | None = None
    correlation_id: str | None = None


def _refused(raw: msgspec.Raw, refusal: Refusal) -> Refused:
    try:
        identity = wire.decode(raw, _Identity)
    except Invalid:
        identity = _Identity()
    given = identity.id or identity.correlation_id
    return Refused(given and given[:64], refusal.code, refusal.detail)


def answer_each(
    body: bytes, shape: type[Item], process: Callable[[list[Item]], Sequence[Any]]
) -> dict[str, list[Any]]:
    """Pass the valid items to `process`, which gives an answer or a refusal for each."""
    raws = wire.decode(body, wire.Batch).items
    answers: list[Any] = []
    for raw in raws:
        try:
            answers.append(wire.decode(raw, shape))
        except Invalid as refusal:
            answers.append(refusal)
    valid = [index for index, item in enumerate(answers) if not isinstance(item, Refusal)]
    for index, answer in zip(valid, process([answers[index] for index in valid]), strict=True):
        answers[index] = answer
    return {
        "items": [
            _refused(raw, answer) if isinstance(answer, Refusal) else answer
            for raw, answer in zip(raws, answers, strict=True)
        ]
    }
