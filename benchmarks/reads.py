"""Reports and pages on a large ledger, beside a small one."""

import random
import uuid
from contextlib import contextmanager
from datetime import timedelta
from functools import partial
from itertools import product

import httpx
from django.contrib.auth.models import User
from django.db import connection
from django.test import Client

from attempts.ledger.hour_totals import HOUR_MEASURES, HOURS, HourRow
from attempts.ledger.models import Attempt, HourTotal, Total
from attempts.ledger.steps import Record
from attempts.ledger.totals import ITEMS, MEASURES, TOTALS, ItemizedRow
from attempts.ledger.tracking import move_tracking_back
from attempts.ledger.transaction import commit
from attempts.values.completion import Completion
from attempts.values.reservation import Reservation
from attempts.values.rows import AttemptRow, Caller
from benchmarks import scene
from benchmarks.rig import kill
from benchmarks.scene import in_turns, report, seconds_of
from costledger import clock
from costledger.db.bulk.statements import quote
from pricing.usage import Usage

SMALL, LARGE, RARE = 100_000, 10_000_000, 90


def record_traffic(guild_id):
    chance, start = random.Random(1), clock.midnight(clock.window_start())
    span = clock.now() - start

    def step(number):
        task = "rare" if number % (SMALL // RARE) == 0 else None
        purpose = chance.choice(["moderation", "rule_test"])
        item = Reservation(
            id=uuid.uuid4(),
            model="m",
            purpose=purpose,
            verification=chance.random() < 0.2,
            task=task,
        )
        ending = Completion(
            chance.choices(["success", "failure"], [9, 1])[0],
            usage=Usage() if task else Usage(chance.randrange(2000), 40),
        )
        at = start + timedelta(milliseconds=span * (number / SMALL) // timedelta(milliseconds=1))
        return Record(
            caller=Caller(guild_id, chance.choice("abc")),
            item=item,
            completion=ending,
            started_at=at,
        )

    for first in range(0, SMALL, 5000):
        commit([step(number) for number in range(first, first + 5000)])


def multiply(guild_id, times):
    """Copy all but the rare attempts in SQL, and add the copies to the running totals."""
    new_id = {
        "postgresql": "gen_random_uuid()",
        "mysql": "LOWER(HEX(RANDOM_BYTES(16)))",
        "sqlite": "lower(hex(randomblob(16)))",
    }
    columns = [quote(column) for column in AttemptRow.__struct_fields__]
    values = [
        new_id[connection.vendor] if c[1:-1] in ("uuid", "correlation_id") else c for c in columns
    ]
    with connection.cursor() as cursor:
        cursor.execute(
            "CREATE TEMPORARY TABLE originals AS"
            " SELECT * FROM usage_attempts WHERE guild_id = %s AND task <> 'rare'",
            [guild_id],
        )
        for _ in range(times - 1):
            cursor.execute(
                f"INSERT INTO usage_attempts ({', '.join(columns)})"
                f" SELECT {', '.join(values)} FROM originals"
            )
    for table, model, shape, measures in (
        (TOTALS, Total, ItemizedRow, MEASURES + ITEMS),
        (HOURS, HourTotal, HourRow, HOUR_MEASURES),
    ):
        stored = model.objects.of(guild_id).exclude(task="rare")
        rows = [shape(*values) for values in stored.values_list(*shape.__struct_fields__)]
        for row, measure in product(rows, measures):
            setattr(row, measure, getattr(row, measure) * (times - 1))
        table.add(rows, measures)


@contextmanager
def without_indexes():
    """Building them afterwards is many times quicker than growing them."""
    with connection.schema_editor() as editor:
        for index in Attempt._meta.indexes:
            editor.remove_index(Attempt, index)
        if connection.vendor != "sqlite":
            editor.remove_constraint(Attempt, *Attempt._meta.constraints)
    yield
    with connection.schema_editor() as editor:
        for index in Attempt._meta.indexes:
            editor.add_index(Attempt, index)
        if connection.vendor != "sqlite":
            editor.add_constraint(Attempt, *Attempt._meta.constraints)
    scene.analyze()


def operator_client(server):
    browser = Client()
    browser.force_login(
        User.objects.get_or_create(
            username="operator", defaults={"is_superuser": True, "is_staff": True}
        )[0]
    )
    return httpx.Client(
        base_url=server.url, cookies={"sessionid": browser.session.session_key}, timeout=600
    )


def milliseconds(client, *paths, rounds=15):
    def fetch(path):
        return 1000 * seconds_of(lambda: client.get(path).raise_for_status())

    return in_turns(*(partial(fetch, path) for path in paths), rounds=rounds)


def small_beside_large(rig, options):
    times = max(round(LARGE * options.scale / SMALL), 2)
    for guild_id in ("small", "large"):
        scene.add_guild(guild_id)
        record_traffic(guild_id)
        move_tracking_back(guild_id, clock.midnight(clock.window_start()))
    with without_indexes():
        multiply("large", times)
    server = rig.serve()
    client, sizes = operator_client(server), f"at {times * SMALL:,} attempts, beside {SMALL:,}"
    for what, path in (
        ("90-day summary", "/api/g/{}/analytics/summary?range=90d"),
        ("90-day daily report", "/api/g/{}/analytics/daily?range=90d"),
        ("90-day breakdown", "/api/g/{}/analytics/breakdown?range=90d&group=key"),
        ("Cost & Usage page", "/g/{}/?range=90d"),
        ("Cost & Usage page with what changed", "/g/{}/?range=30d&by=key"),
        ("Cost & Usage page by the hour", f"/g/{{}}/?start={clock.today() - clock.DAY}"),
        ("Attempts page", "/g/{}/attempts?range=90d"),
        ("Attempts page by cost", "/g/{}/attempts?range=90d&sort=cost"),
        ("Attempts page by cost, filtered", "/g/{}/attempts?range=7d&sort=cost&key=a"),
        ("Attempts page of unknown usage", "/g/{}/attempts?range=90d&problem=unknownUsage"),
        ("Search for an id", "/g/{}/attempts?range=90d&id=0123abcd"),
        ("Admin's list of attempts", "/admin/attempts/attempt/?q={}"),
    ):
        report(
            f"{what} {sizes}",
            *milliseconds(client, path.format("large"), path.format("small")),
            "ms",
            "1.5 or less",
        )
    newest = "/api/g/large/analytics/export?range=90d"
    early = clock.format_time(clock.midnight(clock.window_start() + clock.DAY))
    filters = (
        f"&before={early}&beforeId={uuid.UUID(int=0)}",
        "&task=rare",
        "&outcome=failure&key=a",
        "",
    )
    *others, first = milliseconds(client, *(newest + each for each in filters))
    for what, time in zip(
        (
            "The oldest day's CSV page",
            f"A filter that matches {RARE} rows",
            "A filter that matches 3%",
        ),
        others,
        strict=True,
    ):
        report(f"{what}, beside the newest page", time, first, "ms", "2 or less")
    kill(server)
