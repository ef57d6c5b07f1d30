"""What a journal adds up to. Each attempt is priced as the ledger would price it."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import Any
from uuid import UUID

from attempts.offline.journal import Ended, Finished, Record, Sent, Settled
from attempts.offline.prices import RunPrice
from attempts.protocols.jev import SYSTEM_ONE
from attempts.values.completion import Completion
from attempts.values.costs import Cost, cost_of, with_request_fee
from costledger import clock
from pricing.money import micros_text, readable

ESTIMATE = "An estimate from reported usage and the run's own price. It is not an invoice."


def priced(sent: Sent, completion: Completion, price: RunPrice | None) -> Cost:
    tariff, at = price.tariff() if price else None, clock.parse_time(sent.at, "at")
    currency = price.currency if price else ""
    return cost_of(with_request_fee(completion, tariff), tariff, currency, at, SYSTEM_ONE.billing)


@dataclass
class Spending:
    attempts: int = 0
    ended: int = 0
    usage_known: int = 0
    covered: int = 0
    unpriced: int = 0
    input_tokens: int = 0
    cases: int = 0
    micros: Counter[str] = field(default_factory=Counter)  # By currency.
    retrospective: Counter[str] = field(default_factory=Counter)

    def __str__(self) -> str:
        amounts = " + ".join(f"{readable(n)} {currency}" for currency, n in self.micros.items())
        if not amounts:
            return "unknown" if self.attempts else "nothing"
        return amounts if self.covered == self.attempts else f"{amounts} (partial)"

    def as_json(self) -> dict[str, Any]:
        return {
            "attempts": self.attempts,
            "pending": self.attempts - self.ended,
            "unknownUsage": self.attempts - self.usage_known,
            "unpriced": self.unpriced,
            "covered": self.covered,
            "partial": self.covered < self.attempts,
            "inputTokens": micros_text(self.input_tokens if self.usage_known else None),
            "estimates": [
                {
                    "currency": currency,
                    "costMicros": str(micros),
                    "perThousandCasesMicros": micros_text(self.per_thousand_cases(micros)),
                }
                for currency, micros in self.micros.items()
            ],
            "retrospectiveEstimates": [
                {"currency": currency, "costMicros": str(micros)}
                for currency, micros in self.retrospective.items()
            ],
        }

    def per_thousand_cases(self, micros: int) -> int | None:
        return (micros * 1000 + self.cases // 2) // self.cases if self.cases else None


class Standing:
    """Where a run stands. `price_now` gives unpriced attempts a separate, later estimate."""

    def __init__(self, price_now: RunPrice | None = None) -> None:
        self.total = Spending()
        self.by_modality: dict[str, Spending] = defaultdict(Spending)
        self.done: set[str] = set()
        self.skipped = 0
        self.unfinished: set[str] = set()  # Sent, with no result yet.
        self._price_now = price_now
        self._pending: dict[UUID, Sent] = {}

    def take(self, record: Record) -> None:
        match record:
            case Sent():
                self._pending[record.id] = record
                self.unfinished.add(record.case)
                for spending in self._both(record.modality):
                    spending.attempts += 1
                    spending.unpriced += record.price is None
            case Ended() if record.id in self._pending:
                self._end(self._pending.pop(record.id), record.completion)
            case Finished():
                self.unfinished.discard(record.case)
                self.done.add(record.case)
                for spending in self._both(record.modality):
                    spending.cases += 1
            case Settled():
                self.unfinished.discard(record.case)
                if record.choice == "skip":
                    self.done.add(record.case)
                    self.skipped += 1

    def _both(self, modality: str) -> tuple[Spending, Spending]:
        return self.total, self.by_modality[modality]

    def _end(self, sent: Sent, completion: Completion) -> None:
        price = sent.price or self._price_now
        cost, tokens = priced(sent, completion, price), completion.usage.input_tokens
        for spending in self._both(sent.modality):
            spending.ended += 1
            spending.usage_known += tokens is not None
            spending.input_tokens += tokens or 0
            spending.covered += cost.covered and sent.price is not None
            if price and cost.micros is not None:
                (spending.micros if sent.price else spending.retrospective)[price.currency] += (
                    cost.micros
                )

    def costs(self) -> dict[str, Any]:
        modalities = {name: each.as_json() for name, each in sorted(self.by_modality.items())}
        return {"label": ESTIMATE, "total": self.total.as_json(), "byModality": modalities}
