from django.apps import AppConfig


class AttemptsConfig(AppConfig):
    name = "attempts"

    def ready(self) -> None:
        from attempts.evaluations.queue import forget_guild
        from attempts.ledger.callers import protect_operator_spend
        from attempts.limits.meters import release_deployment_holds
        from attempts.protocols import PROTOCOLS
        from guilds.directory import closing_guild, member_deleting_guild, purging_guild
        from guilds.models import PROTOCOL_LABELS

        PROTOCOL_LABELS.update({name: each.label for name, each in PROTOCOLS.items()})
        member_deleting_guild.connect(protect_operator_spend)
        closing_guild.connect(release_deployment_holds)
        purging_guild.connect(forget_guild)
