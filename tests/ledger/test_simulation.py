"""Seeded random steps, checked after each against a simple model and against `verify`."""

import random
import uuid
from collections import Counter
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta

import pytest
import time_machine

from attempts.ledger import verification
from attempts.ledger.steps import Dispatch, Finalize, ReleaseHold, Reserve
from attempts.ledger.transaction import commit
from attempts.values.completion import Completion
from attempts.values.reservation import Reservation
from attempts.values.rows import Caller
from costledger import clock
from costledger.errors import AccountingUnavailable
from pricing.usage import Usage
from tests.support.cast import attempts, failing_commits, set_rate

QUOTA, BUDGET_MICROS, MAX_TOKENS = 9, 15_000, 1000
BOT = Caller("tea", "bot")


@dataclass
class Expected:
    day: date
    price: int
    hold: int
    outcome: str = "reserved"
    cost: int | None = None


class Model(dict):
    price = 1

    def apply(self, step):
        known = self.get(step.id)
        if isinstance(step, Reserve) and not known:
            today = [each for each in self.values() if each.day == clock.today()]
            hold = MAX_TOKENS * self.price
            used = sum(each.hold + (each.cost or 0) for each in today)
            if len(today) < QUOTA and used + hold <= BUDGET_MICROS:
                self[step.id] = Expected(clock.today(), self.price, hold)
        elif isinstance(step, ReleaseHold) and known:
            known.hold = 0
        elif isinstance(step, Dispatch) and known and known.outcome == "reserved":
            known.outcome = "dispatching"
        elif isinstance(step, Finalize) and known:
            outcome, tokens = step.completion.outcome, step.completion.usage.input_tokens
            cancels = known.outcome == "reserved" and (outcome, tokens) == ("failure", None)
            if known.outcome == "dispatching" or cancels:
                known.outcome, known.cost = (
                    outcome,
                    None if tokens is None else tokens * known.price,
                )
                if tokens is not None or outcome == "failure":
                    known.hold = 0


def random_step(chance, history):
    kind = chance.choices(
        ["reserve", "dispatch", "finalize", "replay", "release"], [6, 6, 6, 3, 1]
    )[0]
    if kind == "reserve" or not history:
        attempt_id = uuid.UUID(int=chance.getrandbits(128))
        item = Reservation(
            id=attempt_id, model="m", max_input_tokens=MAX_TOKENS, max_output_tokens=0
        )
        return Reserve(caller=BOT, item=item)
    earlier = chance.choice(history[-12:])
    if kind == "dispatch":
        return Dispatch(BOT, earlier.id, str(chance.random()))
    if kind == "finalize":
        usage = chance.choice([Usage(), Usage(chance.randrange(MAX_TOKENS), 0)])
        outcome = chance.choice(["success", "failure", "uncertain"])
        return Finalize(BOT, earlier.id, Completion(outcome, usage=usage))
    return earlier if kind == "replay" else ReleaseHold(BOT, earlier.id, "test")


@pytest.mark.parametrize("seed", range(3))
def test_the_ledger_follows_the_model(admin, seed):
    chance, model, history, seen = random.Random(seed), Model(), [], Counter()
    set_rate()
    admin.put("/limits", dailyAttempts=QUOTA, currency="USD", dailyBudget=f"{BUDGET_MICROS / 1e6}")
    with time_machine.travel(
        datetime(2027, 1, 29, 23, 59, 59, tzinfo=UTC), tick=False
    ) as traveller:
        for _ in range(120):
            event = chance.choices(
                ["commit", "fail", "lose ack", "midnight", "edit"], [20, 3, 3, 2, 2]
            )[0]
            seen[event] += 1
            if event == "midnight":
                traveller.shift(timedelta(days=1))
            elif event == "edit":
                model.price = chance.randint(1, 4)
                set_rate(perMillion=str(model.price))
            else:
                steps = [random_step(chance, history) for _ in range(chance.randint(1, 4))]
                history += steps
                # A retry after a lost acknowledgement applies the steps again.
                runs = {"commit": 1, "fail": 0, "lose ack": 2}[event]
                fault = failing_commits(
                    4 if event == "fail" else 1, after_commit=event == "lose ack"
                )
                with nullcontext() if event == "commit" else fault, suppress(AccountingUnavailable):
                    commit(steps)
                for step in steps * runs:
                    model.apply(step)
            actual = {e.uuid: (e.day, e.outcome, e.cost_micros, e.hold_micros) for e in attempts()}
            assert actual == {key: (e.day, e.outcome, e.cost, e.hold) for key, e in model.items()}
            assert verification.verify("tea") == []
    assert len(seen) == 5
    assert {"success", "failure", "uncertain"} <= {each.outcome for each in model.values()}
