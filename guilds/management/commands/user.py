from argparse import ArgumentParser
from typing import Any

from django.contrib.auth.models import User

from costledger.cli import commands
from costledger.errors import Invalid
from guilds import people, recovery
from guilds.changes import COMMAND_LINE
from guilds.directory import get_guild


class Command(commands.Command):
    help = "Create a user if there is none, and print a link with which they choose a password."

    def creates_database(self, options: dict[str, Any]) -> bool:
        return not options["guild"]

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("name")
        parser.add_argument("--operator", action="store_true", help="make them an operator")
        parser.add_argument("--email", help="where a forgotten password's link goes")
        parser.add_argument("--guild", help="make them a member of this guild")
        parser.add_argument(
            "--existing", action="store_true", help="give rights or an address to a user who exists"
        )
        roles = [str(role) for role in people.MEMBER_ROLES]
        parser.add_argument("--role", choices=roles, default=roles[0])

    def run(
        self,
        name: str,
        email: str | None,
        operator: bool,
        guild: str | None,
        role: str,
        existing: bool,
        **_: Any,
    ) -> None:
        # Anyone on Discord can take a name here by signing in.
        if (
            (operator or guild or email)
            and not existing
            and User.objects.filter(username__iexact=name).exists()
        ):
            raise Invalid(f"A user named {name} exists. If that is who you mean, add --existing.")
        if email:
            recovery.check_email(email)
        guild_id = get_guild(guild).id if guild else None
        user = people.ensure_user(name, COMMAND_LINE, operator=operator)
        if email is not None:
            recovery.set_email(user, email, COMMAND_LINE)
        if guild_id:
            people.set_member(guild_id, user, role, COMMAND_LINE)
        self.stdout.write(people.password_link(user, self.server_url()))
