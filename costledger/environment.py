"""Reads settings from the environment and `.env`. A bad value stops start-up and is named."""

import warnings
from pathlib import Path
from typing import Annotated, Any

import environ
from django.core.exceptions import ImproperlyConfigured
from msgspec import Meta

from costledger import wire
from costledger.errors import Invalid

Positive = Annotated[int, Meta(gt=0)]
Seconds = Annotated[float, Meta(gt=0, le=30 * 86_400)]
Percent = Annotated[int, Meta(gt=0, le=100)]
Origin = Annotated[str, wire.matching(r"https?://[^/\s]+/?", "an address such as https://host")]
RedisUrl = Annotated[str, wire.matching(r"rediss?://\S+", "a redis:// or rediss:// address")]
HttpUrl = Annotated[str, wire.matching(r"https?://[^\s/]\S*", "an https:// or http:// address")]
SmtpUrl = Annotated[
    str, wire.matching(r"smtp(\+tls|\+ssl)?://\S+", "smtp://, smtp+tls:// or smtp+ssl://")
]

_ENGINES = {
    "django.db.backends.sqlite3": "costledger.db.sqlite",
    "django.db.backends.postgresql": "costledger.db.postgresql",
    "django.db.backends.mysql": "costledger.db.mysql",
}
_OPTIONS: dict[str, dict[str, Any]] = {
    "costledger.db.sqlite": {
        # Take the write lock at BEGIN: a reader that asks for it later fails instead of waiting.
        "transaction_mode": "IMMEDIATE",
        "init_command": "PRAGMA synchronous = FULL",  # A commit must survive a power cut.
    },
    "costledger.db.postgresql": {
        "connect_timeout": 5,
        "tcp_user_timeout": 15_000,
        "keepalives_idle": 5,
        "keepalives_interval": 2,
    },
    "costledger.db.mysql": {"connect_timeout": 5},
}

if Path(".env").is_file():
    environ.Env.read_env(".env")
_env = environ.Env()


def _convert(name: str, text: str, shape: Any) -> Any:
    try:
        return wire.convert(text.strip(), shape, name)
    except Invalid as error:
        raise ImproperlyConfigured(error.detail) from None


def setting(name: str, default: Any, shape: Any = str) -> Any:
    text = _env.ENVIRON.get(name)
    return _convert(name, text, shape) if text else default


def settings_list(name: str, default: list[Any], shape: Any = str) -> list[Any]:
    return [_convert(name, part, shape) for part in _env.list(name, default=[])] or default


def database(default_file: Path) -> dict[str, Any]:
    config: dict[str, Any] = {"ENGINE": "django.db.backends.sqlite3", "NAME": str(default_file)}
    if url := setting("DATABASE_URL", ""):
        try:
            with warnings.catch_warnings(action="ignore"):  # The error below says it better.
                config = _env.db_url_config(url)
        except ValueError:
            config = {}
    if config.get("ENGINE") not in _ENGINES or config.get("NAME") in ("", ":memory:"):
        raise ImproperlyConfigured(
            "DATABASE_URL: Expected postgres://…/NAME, mysql://…/NAME or sqlite:///FILE"
        )
    engine = _ENGINES[config["ENGINE"]]
    return config | {
        "ENGINE": engine,
        "OPTIONS": _OPTIONS.get(engine, {}) | config.get("OPTIONS", {}),
        "CONN_MAX_AGE": 600,
        "CONN_HEALTH_CHECKS": True,
    }


def email() -> dict[str, Any]:
    """Django's EMAIL_* settings, or none where no mail server is named."""
    url = setting("COSTLEDGER_EMAIL_URL", "", SmtpUrl)
    return _env.email_url_config(url) | {"EMAIL_TIMEOUT": 10} if url else {}


def together(**names: str) -> dict[str, str]:
    """Settings of which either all or none must be given."""
    values = {key: setting(name, "") for key, name in names.items()}
    if any(values.values()) and not all(values.values()):
        raise ImproperlyConfigured(f"Set {' and '.join(names.values())} together.")
    return values if all(values.values()) else {}
