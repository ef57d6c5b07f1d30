"""Run as a script by either release, through the documented API and commands alone.

`build` fills a ledger, and `read` prints every report on it as JSON.
"""

import json
import random
import sys
from datetime import timedelta
from pathlib import Path

import django
import time_machine

django.setup()

from costledger import clock  # noqa: E402
from tests.support.cast import RATE_P, Api, call, command, new_id, set_rate  # noqa: E402

RATES = {
    "m": RATE_P,
    "input alone": {"perMillion": "0.042"},
    "free output": {"perMillion": "0.1", "outputPerMillion": "0"},
    "half a tier": RATE_P | {"tier": {"above": 1000, "perMillion": "7"}},
    "a fuller tier": {
        "tier": {
            "above": 0,
            "perMillion": "2",
            "outputPerMillion": "9",
            "longCacheWritePerMillion": "4",
        }
    },
    "in euros": {"currency": "EUR", "perMillion": "999999999.999999", "outputPerMillion": "100"},
}
COUNTS = ["input", "output", "cacheRead", "cacheWrite", "longCacheWrite", "reasoning"]
HELD = {"maxInputTokens": 1000, "maxOutputTokens": 100}


def varied_call(chance):
    sizes = [None, None, 0, 7, 900, 1001, 250_000]
    usage = {f"{name}Tokens": chance.choice(sizes) for name in COUNTS}
    return call(
        model=chance.choice([*RATES, "house", "unpriced"]),
        servedModel=chance.choice([None, "m"]),
        provider=chance.choice([None, "jev"]),
        outcome=chance.choice(["success", "success", "failure", "uncertain"]),
        task=chance.choice([None, "spam"]),
        maxOutputTokens=chance.choice([None, 0]),
        usage=usage,
    )


def build(admin):
    chance, today = random.Random(1), clock.now()
    set_rate("@house", "house", **RATE_P)
    for model, prices in RATES.items():
        set_rate(model=model, **prices)
    admin.put("/cost/settings", teacherModel="m", fallbackModel="m", currency="USD")
    for days_ago in (3, 2, 0):
        with time_machine.travel(today - timedelta(days=days_ago)):
            admin.record(*(varied_call(chance) for _ in range(400)))
            for role in ("student", "student", "teacher"):
                admin.settle(admin.record(call(5000, role=role))[0], role)
    set_rate(perMillion="4", outputPerMillion="16")
    set_rate(effectiveAt="2999-01-01")
    admin.put("/limits", currency="USD", dailyBudget="999999999")
    admin.reserve(**HELD), admin.dispatched(**HELD), admin.dispatched(role="student", **HELD)
    admin.finalize(admin.dispatched(correlationId=new_id(), **HELD), None, outcome="uncertain")
    Path("legacy.csv").write_text(
        f"guild_id,day,calls,input_tokens\ntea,{today.date() - 9 * clock.DAY},4,900"
    )
    command("import_legacy", "legacy.csv")
    command("receipt", "seal")


def all_attempts(admin, filters=""):
    items, query = [], ""
    while True:
        page = admin.get(f"/analytics/attempts?range=90d&limit=100{filters}{query}")
        items += page["items"]
        if not page["next"]:
            return items
        query = "&before={before}&beforeId={beforeId}".format(**page["next"])


def read(admin):
    paths = ["/analytics/pricing", "/limits", "/receipts", "/analytics/daily?range=90d"]
    paths += [f"/analytics/breakdown?range=90d&group={g}" for g in ("model", "outcome", "task")]
    reports = {path: admin.get(path) for path in paths}
    reports["attempts"] = all_attempts(admin)
    reports["filtered"] = [each["id"] for each in all_attempts(admin, "&task=spam&outcome=failure")]
    print(json.dumps(reports))


if __name__ == "__main__":
    {"build": build, "read": read}[sys.argv[1]](Api("tea", sys.argv[2]))
