import sys
from argparse import ArgumentParser
from typing import Any

from attempts.hosting.verification import verify_requests
from attempts.ledger import verification
from costledger.cli import commands
from costledger.errors import NotFound
from guilds.directory import get_guild
from guilds.models import Guild


class Command(commands.Command):
    help = "Recompute every cost and running total of the last 90 days from the attempts."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("guild", nargs="?", help="all guilds if absent")

    def run(self, guild: str | None, **_: Any) -> None:
        guilds = [get_guild(guild)] if guild else list(Guild.objects.tenants().order_by("id"))
        faults = [
            f"{each.id}: {fault}"
            for each in guilds
            for fault in verification.verify(each.id) + verify_requests(each.id)
        ]
        if not guild:
            faults += [f"deployment: {fault}" for fault in verification.verify_deployment()]
        if faults:
            self.stdout.write("\n".join(faults))
            sys.exit(1)
        if not guilds:
            raise NotFound("This database has no guilds to verify. Is it the right one?")
        self.stdout.write(f"ok: costs and totals agree in {len(guilds)} guild(s)")
