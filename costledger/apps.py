from typing import Any

from django.apps import AppConfig
from django.db.models.signals import post_migrate


class CostledgerConfig(AppConfig):
    name = "costledger"

    def ready(self) -> None:
        post_migrate.connect(self.create_deployment, sender=self)

    def create_deployment(self, **_: Any) -> None:
        from costledger.db.migrating import has_table
        from costledger.models import Deployment

        if has_table(Deployment):
            Deployment.objects.get_or_create(pk=1)
