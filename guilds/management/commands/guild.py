from argparse import ArgumentParser
from typing import Any

from costledger.cli import commands
from guilds import directory
from guilds.changes import COMMAND_LINE
from guilds.models import Guild


class Command(commands.Command):
    help = "Create, list and delete guilds."

    def creates_database(self, options: dict[str, Any]) -> bool:
        return options["action"] == "create"

    def add_arguments(self, parser: ArgumentParser) -> None:
        create = self.add_action(parser, self.create)
        create.add_argument("id", help="1 to 32 letters, digits, _ or -")
        create.add_argument("--name", required=True)
        create.add_argument("--simulated", action="store_true", help="for `simulate` to write to")
        self.add_action(parser, self.list)
        self.add_action(parser, self.delete).add_argument("id")

    def create(self, id: str, name: str, simulated: bool, **_: Any) -> None:
        """Create a guild."""
        directory.create_guild(id, name, COMMAND_LINE, simulated=simulated)
        self.note(f"Created the guild {id}.")

    def list(self, **_: Any) -> None:
        """Print each guild's id, name and state."""
        for guild in Guild.objects.tenants().order_by("id"):
            self.stdout.write(
                f"{guild.id}\t{guild.name}\t{'active' if guild.active else 'inactive'}"
            )

    def delete(self, id: str, **_: Any) -> None:
        """Delete a guild and all of its data."""
        directory.delete_guild(directory.get_guild(id).id, COMMAND_LINE, by_operator=True)
        directory.purge_deleted_guilds()
        self.note(f"Deleted the guild {id}.")
