from typing import Any
from unittest.mock import patch

from django.core.management.commands import migrate

from costledger.cli.commands import reporting_errors
from costledger.db.migrating import ResumableExecutor, migration_lock


class Command(migrate.Command):
    help = "Bring the schema up to date. Safe to run twice at once, and again after a crash."

    def run_from_argv(self, argv: list[str]) -> None:
        with reporting_errors():
            super().run_from_argv(argv)

    def handle(self, *args: Any, **options: Any) -> None:
        # Django's command has no hook for its executor, and everything else in it is wanted.
        executor = patch.object(
            migrate, "MigrationExecutor", lambda _, progress: ResumableExecutor(progress)
        )
        with migration_lock(), executor:
            super().handle(*args, **options)
