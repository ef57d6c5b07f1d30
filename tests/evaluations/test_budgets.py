"""How long an evaluation waits for room in a budget."""

import pytest

from attempts.evaluations.worker import run_due_evaluations
from tests.evaluations.test_running import evaluate, later, submit
from tests.support.cast import set_rate

pytestmark = pytest.mark.usefixtures("provider")


@pytest.fixture
def running(bot, admin):
    """A call that holds the whole budget."""
    set_rate(outputPerMillion="0")
    admin.put("/limits", currency="USD", monthlyBudget="0.1")
    return bot.dispatched(maxInputTokens=100_000, maxOutputTokens=0)


def run(bot, path, **delta):
    with later(**delta):
        run_due_evaluations()
        result = bot.get(path)
    return result["status"], result["error"]


def test_it_fails_at_once_if_the_money_is_gone(bot, running):
    bot.finalize(running, 100_000)
    assert evaluate(bot)["error"] == "budget_exceeded"


def test_it_waits_for_a_running_call_to_end(bot, running):
    path = submit(bot)
    assert run(bot, path) == ("queued", None)
    bot.finalize(running, 1)
    assert run(bot, path, seconds=3) == ("done", None)


def test_it_gives_up_on_holds_that_do_not_go(bot, running, provider):
    path = submit(bot)
    assert [run(bot, path, minutes=minutes) for minutes in (0, 2, 3)] == [
        ("queued", None),
        ("queued", None),
        ("failed", "budget_exceeded"),
    ]
    assert provider.seen == []


def test_its_time_in_a_backlog_does_not_count(bot, running):
    assert run(bot, submit(bot), minutes=5) == ("queued", None)
