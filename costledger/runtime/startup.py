"""What a process checks before it touches the ledger."""

import sqlite3
import sys
from contextlib import closing
from pathlib import Path

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.core.management import call_command
from django.db import connection, transaction

from costledger import clock, keyring
from costledger.db.migrating import has_table, pending_migrations
from costledger.models import Deployment


def prepare(*, serving: bool = False) -> None:
    """Stop on an outdated schema or on another deployment's keys.

    An SQLite database is the server's own: any command creates it, and `serve` upgrades it.
    """
    if pending_migrations():
        embedded = connection.vendor == "sqlite"
        new = not has_table(Deployment)
        if not (settings.MIGRATE_ON_START or (embedded and (new or serving))):
            raise ImproperlyConfigured(
                "The database schema is out of date. Run `costledger migrate`."
            )
        if embedded and not new:
            print(f"Copied the database to {_copy_sqlite()} before migrating.", file=sys.stderr)
        call_command("migrate", interactive=False, verbosity=0)
    _check_keys()


def _copy_sqlite() -> Path:
    path = keyring.data_folder("backups") / f"before-{clock.now():%Y%m%dT%H%M%S}.sqlite3"
    with closing(sqlite3.connect(path)) as copy:
        connection.connection.backup(copy)
    return path


def current_fingerprints() -> dict[str, str]:
    return {name: keyring.fingerprint(keyring.key(name)) for name in keyring.SETTING_NAMES}


def _check_keys() -> None:
    ours = current_fingerprints()
    deployment = Deployment.objects.filter(pk=1).first()
    if deployment is None:  # A migration was interrupted after its last statement.
        raise ImproperlyConfigured("The last migration did not finish. Run `costledger migrate`.")
    if not deployment.key_fingerprints:
        with transaction.atomic():
            deployment = Deployment.objects.select_for_update().get(pk=1)
            deployment.key_fingerprints = deployment.key_fingerprints or ours
            deployment.save(update_fields=["key_fingerprints"])
    replaced = {keyring.fingerprint(old) for old in settings.OLD_KEYS}
    for purpose, name in keyring.SETTING_NAMES.items():
        expected = deployment.key_fingerprints[purpose]
        if expected != ours[purpose] and (purpose == "signing" or expected not in replaced):
            raise ImproperlyConfigured(
                f"{name} is not the key that this database was set up with. Set it, or restore "
                f"keys/{purpose} in the data folder."
            )
