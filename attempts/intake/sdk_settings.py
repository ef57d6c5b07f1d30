"""What an SDK is told, so that it calls through the gateway."""

import shlex

from attempts.protocols import PROTOCOLS
from guilds.connecting import Connection
from guilds.models import Provider
from guilds.presets import preset_of


def gateway_url(server_url: str, provider: Provider, is_default: bool) -> str:
    return server_url if is_default else f"{server_url}/p/{provider.name}"


def preset_name(provider: Provider) -> str:
    preset = preset_of(provider.preset, provider.base_url)
    return preset.name if preset else ""


def sdk_lines(server_url: str, connection: Connection) -> list[str]:
    """`NAME=value`, for a shell or an .env file."""
    protocol = PROTOCOLS[connection.provider.protocol]
    url = gateway_url(server_url, connection.provider, connection.is_default)
    values = protocol.sdk_settings(url, connection.key, preset_name(connection.provider))
    return [f"{name}={shlex.quote(value)}" for name, value in values.items()]
