from typing import Any

from django.apps import apps

from costledger import keyring
from costledger.cli import commands
from costledger.db.fields import EncryptedField
from costledger.models import Deployment
from costledger.runtime import startup


class Command(commands.Command):
    help = (
        "Switch to the current keys and re-encrypt all secrets. Old keys go in COSTLEDGER_OLD_KEYS."
    )

    def run(self, **_: Any) -> None:
        rotated = 0
        for model in apps.get_models():
            rows = model._default_manager.all()
            for name in [f.name for f in model._meta.fields if isinstance(f, EncryptedField)]:
                for pk, token in list(rows.values_list("pk", name)):
                    # Only if unchanged, so that a secret set meanwhile is not overwritten.
                    sealed = keyring.cipher().rotate(token).decode()
                    rotated += rows.filter(pk=pk, **{name: token}).update(**{name: sealed})
        Deployment.objects.update(key_fingerprints=startup.current_fingerprints())
        self.stdout.write(f"Re-encrypted {rotated} secrets. The database now expects the new keys.")
