"""What a process checks before it touches the ledger."""

import sys

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.core.management import call_command
from django.db import connection, transaction

from costledger import clock, keyring
from costledger.db.migrating import has_table, pending_migrations
from costledger.db.sqlite import files
from costledger.models import Deployment


def prepare(*, setting_up: bool = False, serving: bool = False) -> None:
    """For servers, workers and commands that set things up. The first of them records the keys.

    Without MIGRATE_ON_START, only an SQLite database is created here, and only `serve` upgrades it.
    """
    embedded = connection.vendor == "sqlite"
    may_create = settings.MIGRATE_ON_START or (embedded and (setting_up or serving))
    if may_create and not _has_ledger():
        call_command("migrate", interactive=False, verbosity=0)
    open_existing(may_upgrade=embedded and serving)
    if not _recorded_fingerprints():
        _record_fingerprints()
        check_keys()  # Another process may have recorded its own first.


def open_existing(*, may_upgrade: bool = False) -> None:
    """Stop on a missing database, an outdated schema or another deployment's keys."""
    require_ledger()
    if pending_migrations():
        if not (may_upgrade or settings.MIGRATE_ON_START):
            raise ImproperlyConfigured(
                "The database schema is out of date. Run `costledger migrate`."
            )
        _upgrade()
    check_keys()


def require_ledger() -> None:
    if not _has_ledger():
        name = connection.settings_dict["NAME"]
        place = f"at {files.database_file()}" if connection.vendor == "sqlite" else f"in {name}"
        raise ImproperlyConfigured(
            f"There is no costledger database {place}. Check DATABASE_URL and COSTLEDGER_DATA_DIR. "
            "Run `costledger migrate` to start a new one."
        )


def _has_ledger() -> bool:
    if connection.vendor == "sqlite" and not files.has_content(files.database_file()):
        return False
    return has_table(Deployment)


def _upgrade() -> None:
    if connection.vendor == "sqlite":
        copy = keyring.data_folder("backups") / f"before-{clock.now():%Y%m%dT%H%M%S}.sqlite3"
        files.copy_database(copy)
        print(f"Copied the database to {copy} before migrating.", file=sys.stderr)
    call_command("migrate", interactive=False, stdout=sys.stderr)


def current_fingerprints() -> dict[str, str]:
    return {name: keyring.fingerprint(keyring.key(name)) for name in keyring.SETTING_NAMES}


def _recorded_fingerprints() -> dict[str, str]:
    recorded = Deployment.objects.filter(pk=1).values_list("key_fingerprints", flat=True).first()
    if recorded is None:  # A migration was interrupted after its last statement.
        raise ImproperlyConfigured("The last migration did not finish. Run `costledger migrate`.")
    return recorded


def _record_fingerprints() -> None:
    ours = current_fingerprints()
    with transaction.atomic():
        deployment = Deployment.objects.select_for_update().get(pk=1)
        deployment.key_fingerprints = deployment.key_fingerprints or ours
        deployment.save(update_fields=["key_fingerprints"])


def check_keys() -> None:
    """Each key must be the one that the database knows, or be replacing it. Makes no key."""
    if not (recorded := _recorded_fingerprints()):
        return
    for purpose, name in keyring.SETTING_NAMES.items():
        ours = keyring.with_old_keys(purpose) if keyring.existing_key(purpose) else []
        if recorded[purpose] not in map(keyring.fingerprint, ours):
            raise ImproperlyConfigured(
                f"{name} is not the key that this database was set up with. Set it, or restore "
                f"{keyring.key_file(purpose)}."
            )
