from django.apps import AppConfig


class ReportsConfig(AppConfig):
    name = "reports"

    def ready(self) -> None:
        from guilds.directory import member_deleting_guild
        from reports.receipts.sealing import protect_receipts

        member_deleting_guild.connect(protect_receipts)
