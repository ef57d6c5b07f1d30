"""A guild in which every page has something to show."""

from datetime import timedelta

import time_machine

from attempts.alerts.delivery import raise_event
from costledger import clock
from guilds import people
from tests.support.cast import RATE_P, Api, call, command, line, make_user, new_id, set_rate


def fill_guild(admin, label):
    """Adds one more of everything, named with `label`. Returns the paths of the guild's pages."""
    name = f"key-{new_id()[:8]}"
    bot = Api.with_new_key("tea", "client", name)
    set_rate(model=label, note=label, lines=[line("webSearches", "0.01", region=label)], **RATE_P)
    set_rate(model=label, effectiveAt="2999-01-01")
    admin.put("/limits", currency="USD", monthlyBudget="50")
    admin.put(f"/keys/{name}/limits", dailyAttempts=100, tasks=[label])
    scan = admin.ok("POST", "/scans", {"label": label, "ceiling": 10})
    tags = {
        "model": label,
        "task": label,
        "mode": label,
        "ruleIds": [label],
        "correlationId": scan["id"],
    }
    bot.record(call(None, outcome="failure", error=label, **tags), call(model=f"{label} unpriced"))
    usage = {"inputTokens": 3000, "outputTokens": 0, "webSearches": 2, "region": label}
    [attempt] = bot.record(call(usage=usage, retry=1, scanId=scan["id"], **tags))
    with time_machine.travel(clock.now() - timedelta(minutes=20)):
        bot.dispatched(model=label, task=label)
    with time_machine.travel(clock.now() - timedelta(days=2)):
        [answer] = bot.record(call(model=label, role="student"))
        bot.settle(answer, "student", task=label)
    admin.put(
        "/cost/settings", teacherModel=label, fallbackModel=f"{label} unpriced", currency="USD"
    )
    admin.ok("POST", "/cost/endpoint", {"state": "up", "perHour": "1", "note": label})
    command("receipt", "seal")
    raise_event("tea", name, label)
    make_user(name, "moderator")
    people.invite("tea", "moderator", label)
    pages = ["", "?chart=tokens", "attempts", f"attempts/{attempt['id']}", "rates", "rates/import"]
    pages += [f"rates/edit?model={label}", "limits", f"limits/key:{name}", "keys", "credentials"]
    pages += ["self-hosting", "self-hosting/settings", "receipts", "reconcile", "connect"]
    pages += ["?range=today"]
    return [f"/g/tea/{page}" for page in (*pages, "setup", "members", "scans", "audit", "delete")]
