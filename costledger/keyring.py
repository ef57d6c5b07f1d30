"""The deployment's own keys: taken from settings, or made once in the data folder."""

import hashlib
import secrets
from functools import cache
from pathlib import Path
from typing import Literal

from cryptography.fernet import Fernet, MultiFernet
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.kdf.hkdf import HKDF
from django.conf import settings
from django.utils.functional import lazy
from django.utils.http import urlsafe_base64_encode
from filelock import FileLock

from costledger.files import write_durably

Purpose = Literal["secret", "encryption", "signing"]
SETTING_NAMES: dict[Purpose, str] = {
    "secret": "SECRET_KEY",
    "encryption": "COSTLEDGER_ENCRYPTION_KEY",
    "signing": "COSTLEDGER_SIGNING_KEY",
}


def data_folder(*parts: str) -> Path:
    """The data folder or one inside it, made on first use for this user's eyes only."""
    folder: Path = settings.DATA_DIR
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    for part in parts:
        folder /= part
        folder.mkdir(mode=0o700, exist_ok=True)
    return folder


def key_file(name: str) -> Path:
    return settings.DATA_DIR / "keys" / name


def existing_key(purpose: Purpose) -> str | None:
    if configured := settings.CONFIGURED_KEYS[purpose]:
        return configured
    path = key_file(purpose)
    return path.read_text().strip() if path.exists() else None


@cache
def key(purpose: Purpose) -> str:
    """Makes the key if there is none."""
    if existing := existing_key(purpose):
        return existing
    path = key_file(purpose)
    with FileLock(data_folder("keys") / ".lock"):
        if not path.exists():
            write_durably(path, secrets.token_urlsafe(48).encode())
    return path.read_text().strip()


def with_old_keys(purpose: Purpose) -> list[str]:
    """The current key, and then all that are being rotated out."""
    return [key(purpose), *settings.OLD_KEYS]


def lazy_secret_key() -> str:
    return lazy(key, str)("secret")


def derive(material: str, use: str) -> bytes:
    return HKDF(hashes.SHA256(), 32, salt=None, info=use.encode()).derive(material.encode())


def fingerprint(material: str) -> str:
    return hashlib.sha256(derive(material, "fingerprint")).hexdigest()


@cache
def cipher() -> MultiFernet:
    """Encrypts with the current key; also decrypts with those that it replaces."""
    materials = with_old_keys("encryption")
    return MultiFernet(Fernet(urlsafe_base64_encode(derive(m, "fernet")) + "=") for m in materials)
