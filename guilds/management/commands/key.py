from argparse import ArgumentParser
from typing import Any

from costledger import clock
from costledger.cli import commands
from guilds import keys
from guilds.changes import COMMAND_LINE
from guilds.directory import get_guild
from guilds.management import add_owner, owner_id
from guilds.models import HOUSE, ApiKey, Role


class Command(commands.Command):
    help = "Create, list and revoke API keys."

    def creates_database(self, options: dict[str, Any]) -> bool:
        return options["action"] == "create" and options["house"]

    def add_arguments(self, parser: ArgumentParser) -> None:
        create = self.add_action(parser, self.create)
        for action in (create, self.add_action(parser, self.revoke)):
            add_owner(action, "--service", "a key for one bot that serves many guilds")
            action.add_argument("name")
        roles = [role for role in Role.values if role != Role.SERVICE]
        create.add_argument("--role", choices=roles, default=Role.CLIENT.value)
        add_owner(self.add_action(parser, self.list), "--service", "the service keys")
        for method in (self.attach, self.detach):
            action = self.add_action(parser, method)
            action.add_argument("guild")
            action.add_argument("name", help="the service key's name")

    def create(self, name: str, role: str, **options: Any) -> None:
        """Print a new key. It is not shown again."""
        guild_id = owner_id(options)
        role = Role.SERVICE if guild_id == HOUSE else role
        self.stdout.write(keys.create_key(guild_id, name, role, COMMAND_LINE))

    def revoke(self, name: str, **options: Any) -> None:
        """Stop a key from working, everywhere within a second."""
        keys.revoke_key(owner_id(options), name, COMMAND_LINE)
        self.note(f"Revoked the key {name}.")

    def list(self, **options: Any) -> None:
        """Print each key's name, role, state, maker and last use."""
        for key in ApiKey.objects.of(owner_id(options)).order_by("name"):
            state = "revoked" if key.revoked_at else "live"
            used = clock.format_time(key.last_used_at) if key.last_used_at else "-"
            self.stdout.write("\t".join([key.name, key.role, state, key.created_by or "-", used]))

    def attach(self, guild: str, name: str, **_: Any) -> None:
        """Let a service key act in a guild that it did not register."""
        keys.attach_service_key(get_guild(guild).id, name, COMMAND_LINE)
        self.note(f"The service key {name} can act in {guild}.")

    def detach(self, guild: str, name: str, **_: Any) -> None:
        """Take a guild away from a service key."""
        keys.detach_service_key(get_guild(guild).id, name, COMMAND_LINE)
