"""No report walks the attempts. SQLite counts the steps of its queries, so nothing is timed."""

import pytest
from django.db import connection

from tests.support.cast import call, set_rate


def steps_of(work):
    steps = []
    connection.connection.set_progress_handler(lambda: steps.append(1), 10)
    try:
        work()
    finally:
        connection.connection.set_progress_handler(None, 0)
    return len(steps)


@pytest.mark.skipif(connection.vendor != "sqlite", reason="only SQLite counts its steps")
def test_the_work_of_a_page_does_not_grow_with_the_attempts(bot, ago, visit):
    set_rate()

    def record(count):
        for days in (1, 8):
            with ago(days=days, hours=2):
                bot.record(*(call(tokens) for tokens in range(count)))

    with ago(days=1):
        rare, _ = bot.record(call(None, task="rare"), call(None))
    paths = ["attempts?range=90d", "?range=7d", "?start=2030-04-15", f"?correlationId={rare['id']}"]
    paths += [f"attempts/{rare['id']}", f"attempts?id={rare['id'][:8]}", "attempts?task=rare"]
    paths += ["attempts?sort=cost", "attempts?problem=unknownUsage", "attempts?problem=notCovered"]
    record(60)
    before = {path: steps_of(lambda path=path: visit(path)) for path in paths}
    record(600)
    grown = [path for path in paths if steps_of(lambda p=path: visit(p)) > 1.2 * before[path]]
    assert grown == []
