"""Where a catalogue comes from."""

import subprocess
import sys
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

import httpx

from costledger.errors import Invalid, TooLarge
from costledger.spreadsheets.reader import read_file

MAX_CATALOGUE_BYTES = 30 * 2**20
FETCH_TIMEOUT_SECONDS = 30


class Catalogue(NamedTuple):
    data: bytes
    source: str


def bundled() -> Catalogue:
    command = [sys.executable, "-P", str(Path(__file__).with_name("bundled.py"))]
    data = subprocess.run(command, capture_output=True, check=True).stdout
    return Catalogue(data, f"genai-prices {version('genai-prices')}")


def from_file(path: Path) -> Catalogue:
    return Catalogue(read_file(path, MAX_CATALOGUE_BYTES), path.name)


def from_url(url: str) -> Catalogue:
    """Only the host is shown or stored, because the rest may hold a token."""
    host, data = httpx.URL(url).host, bytearray()
    try:
        with httpx.stream(
            "GET", url, timeout=FETCH_TIMEOUT_SECONDS, follow_redirects=True
        ) as reply:
            if not reply.is_success:
                raise Invalid(f"{host} answered {reply.status_code}, and gave no catalogue.")
            for piece in reply.iter_bytes():
                data += piece
                if len(data) > MAX_CATALOGUE_BYTES:
                    raise TooLarge("The catalogue", MAX_CATALOGUE_BYTES)
    except httpx.HTTPError as error:
        raise Invalid(f"No catalogue came from {host}: {type(error).__name__}.") from None
    return Catalogue(bytes(data), host)
