"""Runs `migrate` again and again, each run killed just after one more statement has been sent.

It prints the schema and the legacy rows that it ends with. With `--clean`, nothing is killed.
Each run is a process of its own, because only a real death frees every lock as a crash does.
"""

import json
import multiprocessing
import os
import signal
import sys
from hashlib import sha256

import django
from django.core import checks
from django.core.management import call_command
from django.db import connection
from django.db.migrations.loader import MigrationLoader

WRITES = ("CREATE", "ALTER", "DROP", "INSERT", "UPDATE", "DELETE")

processes = multiprocessing.get_context("fork")


class KillAfterEachStatement:
    """Kills the process after each write that no earlier one was killed after."""

    def __init__(self):
        self.fatal, self.last_words = set(), processes.SimpleQueue()

    def __call__(self, execute, sql, params, many, context):
        result = execute(sql, params, many, context)
        statement = sha256(f"{sql}{params if 'migration_journal' in sql else ''}".encode()).digest()
        if sql.split()[0] in WRITES and statement not in self.fatal:
            self.last_words.put(statement)
            os.kill(os.getpid(), signal.SIGKILL)
        return result


def migrate(killer, *target):
    def run():
        connection.execute_wrappers += [killer] if killer else []
        call_command("migrate", *target, verbosity=0)

    connection.close()  # A child must not share it.
    while True:
        process = processes.Process(target=run)
        process.start()
        process.join()
        if process.exitcode == 0:
            return
        assert killer and not killer.last_words.empty(), "migrate failed by itself"
        killer.fatal.add(killer.last_words.get())


def describe():
    look = connection.introspection
    with connection.cursor() as cursor:
        schema = {
            table: [
                sorted(
                    (c.name, str(c.type_code), c.null_ok, c.collation)
                    for c in look.get_table_description(cursor, table)
                ),
                sorted(str(item) for item in look.get_constraints(cursor, table).items()),
            ]
            for table in look.table_names()
        }
        cursor.execute("SELECT guild_id, calls FROM usage_legacy")
        return {"schema": schema, "legacy": list(cursor.fetchall())}


if __name__ == "__main__":
    django.setup()
    # Load what each run needs once, before the forks.
    checks.run_checks()
    MigrationLoader(None)
    killer = None if "--clean" in sys.argv else KillAfterEachStatement()
    migrate(killer, "attempts", "0001")
    with connection.cursor() as cursor:
        cursor.execute(
            "INSERT INTO usage_daily (guild_id, day, calls, input_tokens) VALUES ('tea', '2026-01-01', 7, 9)"
        )
    migrate(killer)
    print(json.dumps(describe() | {"kills": len(killer.fatal) if killer else 0}))
