"""`evaluate`: a file of cases in, and a file of results out."""

import hashlib
from pathlib import Path
from typing import Annotated, Any
from uuid import UUID

import msgspec
from msgspec import Meta

from attempts.evaluations.comparisons import Comparison
from attempts.offline.costs import Standing, priced
from attempts.offline.journal import Ended, Finished, Sent, Settled, read_journal
from attempts.offline.prices import RunPrice
from attempts.offline.runner import Case
from attempts.values.completion import Completion
from attempts.values.costs import LineJson
from costledger import wire
from costledger.errors import Invalid
from pricing.money import micros_text
from pricing.units import COMMON

MAX_CASES_BYTES = 256 * 2**20


class _GivenCase(wire.Body):
    id: Annotated[str, wire.printable(200)]
    comparisons: Annotated[list[Comparison], Meta(min_length=1, max_length=100)]


def _journal_id(case: _GivenCase) -> str:
    """With its content's digest, so that only a case which was edited is sent again."""
    digest = hashlib.sha256(msgspec.json.encode(case.comparisons, order="sorted")).hexdigest()
    return f"{case.id}#{digest[:12]}"


def read_cases(text: bytes) -> list[Case]:
    """A JSON array of cases, or one case on each line."""
    if text.lstrip().startswith(b"["):
        place, raws = (
            "case",
            [bytes(raw) for raw in wire.decode(text, list[msgspec.Raw], any_size=True)],
        )
    else:
        place, raws = "line", text.splitlines()
    cases: dict[str, Case] = {}
    for number, raw in enumerate(raws, 1):
        try:
            if raw.strip():
                given = wire.decode(raw, _GivenCase)
                if given.id in cases:
                    raise Invalid(f"the id {given.id} is used twice.")
                modality = "image" if any(each.assets for each in given.comparisons) else "text"
                cases[given.id] = Case(_journal_id(given), modality, None, given.comparisons)
        except Invalid as refusal:
            raise Invalid(f"{place} {number}: {refusal.detail}") from None
    if not cases:
        raise Invalid("The file holds no cases.")
    return list(cases.values())


def results(cases: list[Case], journal: Path, model: str, price: RunPrice | None) -> dict[str, Any]:
    listed: dict[str, dict[str, Any]] = {
        case.id: {
            "id": case.id.rpartition("#")[0],
            "status": "not_run",
            "error": None,
            "comparisons": [],
            "attempts": [],
        }
        for case in cases
    }
    standing, sent, ended = Standing(price), [], dict[UUID, Completion]()
    for record in read_journal(journal):
        if not isinstance(record, Ended) and record.case not in listed:
            continue
        standing.take(record)
        match record:
            case Sent():
                sent.append(record)
            case Ended():
                ended[record.id] = record.completion
            case Finished():
                status = "failed" if record.error else "done"
                listed[record.case].update(
                    status=status, error=record.error, comparisons=record.comparisons
                )
            case Settled(choice="skip"):
                listed[record.case]["status"] = "skipped"
    for attempt in sent:
        listed[attempt.case]["attempts"].append(_attempt(attempt, ended.get(attempt.id)))
    return {"model": model, "costs": standing.costs(), "cases": list(listed.values())}


def _attempt(sent: Sent, completion: Completion | None) -> dict[str, Any]:
    cost = completion and priced(sent, completion, sent.price)
    return {
        "id": sent.id,
        "startedAt": sent.at,
        "outcome": completion.outcome if completion else "dispatching",
        "error": (completion and completion.error) or None,
        "retry": sent.retry,
        "verification": sent.verification,
        "usage": completion
        and {unit.name: getattr(completion.usage, f) for unit, f in COMMON.items()},
        "currency": sent.price and sent.price.currency,
        "estimatedCostMicros": cost and micros_text(cost.micros),
        "lines": [LineJson.of(line) for line in cost.lines] if cost else [],
        "gaps": cost.gaps if cost else ["The call has not reported back."],
    }
