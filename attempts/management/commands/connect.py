import os
import sys
from argparse import ArgumentParser
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from attempts.intake.sdk_settings import sdk_lines
from attempts.protocols import PROTOCOLS
from costledger.cli import commands
from costledger.cli.terminal import MAX_SECRET_CHARACTERS, read_secret
from costledger.errors import Invalid
from costledger.runtime import startup
from guilds import connecting, keys, providers
from guilds.changes import COMMAND_LINE
from guilds.connecting import Connection, PresetChoice, SecretNeeded
from guilds.preset_hints import hints_for
from guilds.presets import Preset, get_preset


class Command(commands.Command):
    help = "Set up all that a guild's first call needs, and print the SDK's settings."
    needs_database = False  # `run` prepares it, after checking the arguments.

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("guild", help="its id; it is created if there is none")
        parser.add_argument("preset", help="one of `provider presets`")
        parser.add_argument(
            "--base-url", help="the provider's address, if not the usual one; Azure has none"
        )
        parser.add_argument(
            "--key-file", type=Path, help="holds the provider's key, or a service account's"
        )
        parser.add_argument("--name", default="", help="for a new guild; by default, its id")

    def run(
        self,
        guild: str,
        preset: str,
        base_url: str | None,
        key_file: Path | None,
        name: str,
        **_: Any,
    ) -> None:
        choice = PresetChoice(get_preset(preset), base_url)
        connecting.check_input(guild, name, choice)
        secret, source = _key_in_file(key_file) if key_file else _given_secret(choice.preset)
        startup.prepare(setting_up=True)
        connect = partial(connecting.connect_as_operator, guild, name, COMMAND_LINE, choice)
        held_keys = _held_keys(choice.preset)
        try:
            connection = connect(secret, held_keys)
        except SecretNeeded:
            connection, source = connect(_typed_secret(choice.preset), held_keys), "the terminal"
        for note in _notes(connection, choice, source, connection.key in held_keys):
            self.note(note)
        self.stdout.write("\n".join(sdk_lines(self.server_url(), connection)))


def _key_in_file(path: Path) -> tuple[str, str]:
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        if not (secret := file.read(MAX_SECRET_CHARACTERS).strip()):
            raise Invalid(f"{path} is empty.")
    return secret, str(path)


def _given_secret(preset: Preset) -> tuple[str, str]:
    """The provider's key and where it was. Once the printed lines are exported, the variable
    holds our own key, which counts as none."""
    secret, source = os.environ.get(preset.key_variable, "").strip(), preset.key_variable
    if not secret or keys.looks_like_key(secret):
        secret, source = read_secret(None), "standard input"
    if keys.looks_like_key(secret):
        return "", source
    return providers.clean_secret(secret, preset.protocol), source


def _typed_secret(preset: Preset) -> str:
    if sys.stdin and sys.stdin.isatty() and (secret := read_secret(f"{preset.label}'s key: ")):
        return secret
    where = f"in {preset.key_variable} or " if preset.key_variable else ""
    wanted = f"Give {preset.label}'s own key, not costledger's, {where}on standard input, or with --key-file."
    raise Invalid(f"{wanted} {hints_for(preset.name).secret}".strip())


def _held_keys(preset: Preset) -> list[str]:
    variables = (PROTOCOLS[preset.protocol].key_variable, preset.key_variable)
    return [os.environ.get(variable, "").strip() for variable in variables]


def _notes(connection: Connection, choice: PresetChoice, source: str, held: bool) -> Iterator[str]:
    provider, preset = connection.provider, choice.preset
    yield f"{connection.guild.id} calls the provider {provider.name} at {provider.base_url}"
    if connection.stored_secret:
        yield f"Stored the provider's key from {source}."
    if not connection.is_default:
        yield (
            "Another provider is the default. To change that: "
            f"costledger credential set {connection.guild.id} {provider.name} --default"
        )
    if preset.vendor and not provider.list_prices:
        yield (
            "It has no list prices. To turn them on for all its guilds: "
            f"costledger provider set {provider.name} --preset {preset.name} --list-prices"
        )
    elif not (provider.list_prices or provider.quirks.states_cost):
        yield "It has no list prices, so its calls have no cost until you enter a rate."
    if advice := hints_for(preset.name).afterwards:
        yield advice.format(provider=provider.name)
    if held:
        yield f"The key is {connection.key_name}, which this shell already holds."
    else:
        yield f"The key is new, is named {connection.key_name}, and is not shown again."
