from argparse import ArgumentParser
from typing import Any

from attempts.ledger import stored
from attempts.ledger.stored import StoredObject
from costledger.cli import commands
from guilds.changes import COMMAND_LINE
from guilds.management import add_owner, owner_id


class Command(commands.Command):
    help = "Say which stored objects a guild may reach on the operator's credential."

    def add_arguments(self, parser: ArgumentParser) -> None:
        for method in (self.give, self.take, self.list):
            action = self.add_action(parser, method)
            add_owner(action, "--house", "every guild may use these, and none change them")
            if method != self.list:
                action.add_argument("provider")
                action.add_argument("ids", help="with commas between")

    def give(self, provider: str, ids: str, **options: Any) -> None:
        """Let a guild reach objects that the gateway did not see it make."""
        stored.set_reach(owner_id(options), provider, ids.split(","), COMMAND_LINE, given=True)

    def take(self, provider: str, ids: str, **options: Any) -> None:
        """Put objects out of a guild's reach. The provider keeps them."""
        stored.set_reach(owner_id(options), provider, ids.split(","), COMMAND_LINE, given=False)

    def list(self, **options: Any) -> None:
        """Print each object's provider and id."""
        owned = StoredObject.objects.of(owner_id(options)).order_by("provider", "object_id")
        for provider, object_id in owned.values_list("provider", "object_id").iterator():
            self.stdout.write(f"{provider}\t{object_id}")
