"""Arguments for commands that act either on a guild or on the operator's house."""

from argparse import ArgumentParser
from typing import Any

from costledger.errors import Invalid
from guilds.directory import get_guild
from guilds.models import HOUSE


def add_owner(parser: ArgumentParser, house_flag: str, meaning: str) -> None:
    parser.add_argument("guild", nargs="?")
    parser.add_argument(house_flag, dest="house", action="store_true", help=meaning)
    parser.set_defaults(house_flag=house_flag)


def owner_id(options: dict[str, Any]) -> str:
    if options["house"] == bool(options["guild"]):
        raise Invalid(f"Give either a guild or {options['house_flag']}.")
    return HOUSE if options["house"] else get_guild(options["guild"]).id
