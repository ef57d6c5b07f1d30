"""Recording in bulk, beside the driver's own bulk insert of the same rows."""

import json
import subprocess
import uuid

import httpx
from django.db import connection, transaction

from attempts.values.rows import AttemptRow
from benchmarks import scene
from benchmarks.rig import COSTLEDGER, kill
from benchmarks.scene import in_turns, report, seconds_of
from costledger import clock
from costledger.db.bulk.statements import listed

ROWS, BATCH = 50_000, 1000


def items():
    for number in range(ROWS):
        usage = {"inputTokens": 100 + number % 900, "outputTokens": number % 70}
        yield {
            "id": str(uuid.uuid4()),
            "model": "m",
            "purpose": "moderation",
            "outcome": "success",
            "usage": usage,
        }


def versus_the_driver(rig, options):
    key, server = scene.add_guild("writes"), rig.serve()
    scene.add_guild("driver")
    client = httpx.Client(
        base_url=server.url, headers={"Authorization": f"Bearer {key}"}, timeout=60
    )

    def record():
        given = list(items())
        bodies = [json.dumps({"items": given[n : n + BATCH]}) for n in range(0, ROWS, BATCH)]
        return ROWS / seconds_of(
            lambda: [
                client.post("/api/g/writes/attempts/record", content=b).raise_for_status()
                for b in bodies
            ]
        )

    def backfill():
        path, started = rig.folder / "calls.jsonl", {"startedAt": clock.format_time(clock.now())}
        path.write_text("".join(json.dumps({"attempt": item | started}) + "\n" for item in items()))
        return ROWS / seconds_of(
            lambda: subprocess.run(
                [*COSTLEDGER, "backfill", "writes", path], check=True, capture_output=True
            )
        )

    def driver():
        columns = AttemptRow.__struct_fields__
        selected = listed(columns).replace('"rule_ids"', "'[]'")
        insert = f"INSERT INTO usage_attempts ({listed(columns)}) VALUES ({', '.join(['%s'] * len(columns))})"
        with connection.cursor() as cursor:
            cursor.execute(
                f"SELECT {selected} FROM usage_attempts WHERE guild_id = 'writes' LIMIT {ROWS}"
            )
            rows = [["driver", *row[1:]] for row in cursor.fetchall()]
        for row in rows:
            row[columns.index("uuid")] = row[columns.index("correlation_id")] = uuid.uuid4().hex

        def insert_all():
            for start in range(0, ROWS, BATCH):
                with transaction.atomic(), bulk_cursor() as cursor:
                    cursor.executemany(insert, rows[start : start + BATCH])

        return ROWS / seconds_of(insert_all)

    recorded, backfilled, inserted = in_turns(record, backfill, driver)
    report(
        "`/attempts/record`, beside the driver's `executemany`",
        recorded,
        inserted,
        "rows/s",
        "0.33 or more",
    )
    report(
        "`backfill` of 50,000 lines, start-up included, beside the same",
        backfilled,
        inserted,
        "rows/s",
        "0.33 or more",
    )
    connection.close()
    kill(server)


def bulk_cursor():
    """On PostgreSQL, psycopg's own cursor, which prepares and pipelines. Django's does neither."""
    if connection.vendor != "postgresql":
        return connection.cursor()
    import psycopg

    connection.connection.prepare_threshold = 0
    return psycopg.Cursor(connection.connection)
