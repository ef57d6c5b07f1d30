"""Example bodies. The first of each is what "Try it out" sends, so it must change nothing."""

from typing import Any, NamedTuple

from attempts.evaluations.comparisons import EvaluationRequest
from attempts.evaluations.scans_api import NewScan, ScanChange, ScanProgress
from attempts.hosting.api import ClosedInterval, Closing, EndpointChange
from attempts.hosting.corrections import Correction
from attempts.hosting.requests import Settlement
from attempts.hosting.settings import CostSettings
from attempts.intake.credential_check import CredentialTest
from attempts.ledger.shapes import DispatchItem, FinalizeItem, RecordItem
from attempts.limits.caps import Limits
from attempts.values.reservation import Reservation
from costledger import clock
from costledger.http.api import Items, Upload
from guilds.api import Registration
from pricing.rates.api import DiscountJson
from pricing.rates.history_api import NamedRate, NamedRevision, RevisionMove
from pricing.rates.shapes import RateEdit

# Every body refuses a field that it does not know.
SAFETY_CATCH = "removeThisLineToSend"


class Example(NamedTuple):
    summary: str
    value: Any


def _with_catch(summary: str, body: dict[str, Any]) -> list[Example]:
    return [Example(f"{summary}, once its first line is removed", {SAFETY_CATCH: True} | body)]


def _after(
    inert: str, changes: dict[str, Any], summary: str, body: dict[str, Any]
) -> list[Example]:
    """First with the `changes` that get it refused, and then as it is."""
    return [Example(inert, body | changes), Example(summary, body)]


def _batch(summary: str, item: dict[str, Any]) -> Example:
    return Example(summary, {"items": [item]})


_ID = "5f0c1c0e-7b1a-4c58-9a53-2d6f3e8b9a10"
_MODEL = "gpt-4o-mini"
_CALL = {"model": _MODEL, "provider": "openai", "task": "api-example"}
_ENDING = {"outcome": "success", "usage": {"inputTokens": 120, "outputTokens": 30}}
_NO_ITEMS = Example("An empty batch, which changes nothing", {"items": []})
_NO_FIELDS = Example("No field is named, so nothing changes", {})
_FUTURE, _NOT_YET = "2999-01-01T00:00:00Z", "Refused, because its time is in the future"
_QUESTION = {"type": "noul", "instructions": "Is this message spam?"}

# By the shape of the body, or of a batch's items.
EXAMPLES: dict[type, list[Example]] = {
    Reservation: [
        _NO_ITEMS,
        _batch(
            "Reserves a call, and holds its worst cost",
            {"id": _ID, **_CALL, "role": "teacher", "maxInputTokens": 200, "maxOutputTokens": 50},
        ),
    ],
    DispatchItem: [_batch("Marks the reserved example as sent", {"id": _ID, "claim": "worker-1"})],
    FinalizeItem: [_batch("Ends the reserved example", {"id": _ID, **_ENDING})],
    Settlement: [
        _batch("Settles the reserved example", {"correlationId": _ID, "servedBy": "teacher"})
    ],
    RecordItem: [
        _NO_ITEMS,
        _batch(
            "Records a call for good",
            {"id": "0b9d6c52-3e47-4f1b-8c2a-71e5a4d9f603", **_CALL, **_ENDING},
        ),
    ],
    Limits: [
        _NO_FIELDS,
        Example("Sets a quota, and keeps the other limits", {"dailyAttempts": 100_000}),
        Example("Sets a budget", {"currency": "USD", "monthlyBudget": "500"}),
    ],
    RateEdit: _after(
        "Refused, because it does not name the current revision",
        {"revision": 999_999},
        "Adds a model's first rate",
        {
            "model": _MODEL,
            "currency": "USD",
            "perMillion": "0.15",
            "cacheReadPerMillion": "0.075",
            "outputPerMillion": "0.60",
            "revision": 0,
        },
    ),
    RevisionMove: _with_catch(
        "Moves a revision to another time",
        {"model": _MODEL, "revision": 1, "effectiveAt": "2026-01-01T00:00:00Z"},
    ),
    NamedRevision: _with_catch("Withdraws a revision", {"model": _MODEL, "revision": 2}),
    NamedRate: _with_catch("Retires the guild's own rate", {"model": _MODEL}),
    DiscountJson: _with_catch("Takes 10% off", {"percent": "10"}),
    CredentialTest: _with_catch("Makes one billed call", {"model": _MODEL}),
    Registration: _with_catch("Registers or renames the guild", {"name": "Tea Room"}),
    EvaluationRequest: _after(
        "Refused, because no provider has this name",
        {"provider": "your-jev-provider"},
        "Queues one billed call",
        {
            "id": "c4a7e9d1-52b8-4e06-b3f9-8d1a6c2e7f45",
            "model": "jev-latest",
            "comparisons": [
                {"state": "Free gift cards, click here!", "questions": {"spam": _QUESTION}}
            ],
        },
    ),
    NewScan: _after(
        _NOT_YET,
        {"cutoff": _FUTURE},
        "Opens a scan of up to 1,000 attempts",
        {"label": "Older messages", "ceiling": 1000},
    ),
    ScanChange: _with_catch("Pauses the scan", {"state": "paused"}),
    ScanProgress: [_NO_FIELDS, Example("Moves its place", {"reachedAt": "2026-01-01T12:00:00Z"})],
    CostSettings: [
        _NO_FIELDS,
        Example(
            "Names the models and the currency",
            {"teacherModel": "gpt-4o", "fallbackModel": _MODEL, "currency": "USD"},
        ),
    ],
    EndpointChange: _after(
        _NOT_YET, {"at": _FUTURE}, "Counts GPU time from now", {"state": "up", "perHour": "1.55"}
    ),
    Closing: _after(
        _NOT_YET, {"at": _FUTURE}, "Closes the open training job", {"kind": "training_job"}
    ),
    Correction: [
        _NO_FIELDS,
        Example("Corrects its price, and keeps the rest", {"perHour": "1.55"}),
    ],
    ClosedInterval: _after(
        _NOT_YET,
        {"end": _FUTURE},
        "Records an hour of training",
        {
            "kind": "training_job",
            "start": "2026-01-01T02:00:00Z",
            "end": "2026-01-01T03:00:00Z",
            "perHour": "1.55",
        },
    ),
}


def examples_of(body: Any) -> list[Example]:
    """A body with none of its own gets one that is empty or refused."""
    if body is Upload:
        rows = (
            f"day,model,input_tokens,amount,currency\n{clock.today()},{_MODEL},120000,0.018,USD\n"
        )
        return [Example("A plain bill. Nothing is stored", rows)]
    if isinstance(body, Items):
        return EXAMPLES.get(body.shapes[0], [_NO_ITEMS])
    refused = Example("Refused until its line is replaced: see the schema", {SAFETY_CATCH: True})
    return EXAMPLES.get(body, [refused])
