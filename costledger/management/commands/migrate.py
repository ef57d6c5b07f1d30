from typing import Any
from unittest.mock import patch

from django.core.management.commands import migrate
from django.db import connection

from costledger.cli.commands import reporting_errors
from costledger.db import patience
from costledger.db.migrating import ResumableExecutor, migration_lock
from costledger.db.sqlite.files import create_database_file


class Command(migrate.Command):
    help = "Bring the schema up to date. Safe to run twice at once, and again after a crash."

    def run_from_argv(self, argv: list[str]) -> None:
        with reporting_errors():
            super().run_from_argv(argv)

    def execute(self, *args: Any, **options: Any) -> Any:
        # Here, because Django's checks connect before `handle` is called.
        only_looks = options["plan"] or options["check_unapplied"]
        if connection.vendor == "sqlite" and not only_looks:
            create_database_file()
        return super().execute(*args, **options)

    def handle(self, *args: Any, **options: Any) -> None:
        # Django's command offers no way to choose its executor, so ours is patched in.
        executor = patch.object(
            migrate, "MigrationExecutor", lambda _, progress: ResumableExecutor(progress)
        )
        with patience.of_a_command(), migration_lock(), executor:
            super().handle(*args, **options)
