from typing import Any

from django.apps import AppConfig
from django.db.models.signals import post_migrate


class GuildsConfig(AppConfig):
    name = "guilds"

    def ready(self) -> None:
        from allauth.account.signals import user_logged_in

        from guilds.discord import remember_token

        user_logged_in.connect(remember_token)
        post_migrate.connect(self.create_house, sender=self)

    def create_house(self, **_: Any) -> None:
        from costledger.db.migrating import has_table
        from guilds.models import HOUSE, Guild

        if has_table(Guild):
            Guild.objects.get_or_create(id=HOUSE, defaults={"name": "The operator"})
