"""Runs `migrate` again and again, each run dying just after one more statement has been sent.

It prints the schema and the legacy rows that it ends with. With `--clean`, nothing dies.
"""

import json
import sys

import django
from django.core.management import call_command
from django.db import connection, connections


class Killed(BaseException):
    pass


class KillAfterEachStatement:
    """Dies after each write that it has not died after before."""

    def __init__(self):
        self.fatal, self.kills = set(), 0

    def __call__(self, execute, sql, params, many, context):
        result = execute(sql, params, many, context)
        statement = (sql, str(params) if "migration_journal" in sql else "")
        if (
            sql.split()[0] in ("CREATE", "ALTER", "DROP", "INSERT", "UPDATE", "DELETE")
            and statement not in self.fatal
        ):
            self.fatal.add(statement)
            self.kills += 1
            connection.connection.close()
            raise Killed
        return result


def migrate(killer, *target):
    while True:
        kills = killer.kills if killer else 0
        try:
            if not killer:
                return call_command("migrate", *target, verbosity=0)
            with connection.execute_wrapper(killer):
                return call_command("migrate", *target, verbosity=0)
        except BaseException:
            if not killer or killer.kills == kills:
                raise
            del connections["default"]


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
    killer = None if "--clean" in sys.argv else KillAfterEachStatement()
    migrate(killer, "attempts", "0001")
    with connection.cursor() as cursor:
        cursor.execute(
            "INSERT INTO usage_daily (guild_id, day, calls, input_tokens) VALUES ('tea', '2026-01-01', 7, 9)"
        )
    migrate(killer)
    print(json.dumps(describe() | {"kills": killer.kills if killer else 0}))
