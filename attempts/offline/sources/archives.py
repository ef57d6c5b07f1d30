"""Members of ZIP files, local or remote. Of a remote one, only the bytes needed are fetched."""

import io
import re
import zipfile
import zlib
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import PurePosixPath
from typing import Any

import httpx

from attempts.offline.sources.images import MAX_IMAGE_BYTES
from costledger.errors import Invalid

READ_AHEAD_BYTES = 64 * 1024
MAX_RANGE_BYTES = 256 * 2**20


class _RemoteFile(io.RawIOBase):
    def __init__(self, client: httpx.Client, url: str) -> None:
        self._client, self._url, self._position = client, url, 0
        self._name = url.partition("?")[0]  # A signed URL's query stays out of messages.
        self._size = self._fetch(0, 1)[1]

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = max((0, self._position, self._size)[whence] + offset, 0)
        return self._position

    def readinto(self, buffer: Any) -> int:
        length = min(len(buffer), self._size - self._position, MAX_RANGE_BYTES)
        if length <= 0:
            return 0
        buffer[:length] = self._fetch(self._position, length)[0]
        self._position += length
        return length

    def _fetch(self, start: int, length: int) -> tuple[bytes, int]:
        """The bytes, and the size of the whole file."""
        wanted, data = f"{start}-{start + length - 1}", bytearray()
        headers = {"Range": f"bytes={wanted}", "Accept-Encoding": "identity"}
        try:
            with self._client.stream("GET", self._url, headers=headers) as response:
                if response.is_error:
                    raise Invalid(f"{self._name} answered {response.status_code}.")
                given = re.fullmatch(
                    rf"bytes {wanted}/(\d+)", response.headers.get("content-range", "")
                )
                if response.status_code != 206 or not given:
                    raise Invalid(
                        f"{self._name} ignores byte ranges. Download it, and name the file."
                    )
                for chunk in response.iter_raw():
                    data += chunk
                    if len(data) > length:
                        break
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            raise Invalid(f"{self._name} could not be read ({type(error).__name__}).") from None
        if len(data) != length:
            raise Invalid(f"{self._name} sent {len(data):,} bytes for a range of {length:,}.")
        return bytes(data), int(given[1])


class Archives(ExitStack):
    """Finds members by their file name without its suffix, in any of several archives."""

    def open(self, locations: Sequence[str]) -> None:
        client = self.enter_context(httpx.Client(timeout=60, follow_redirects=True))
        self._members: dict[str, tuple[zipfile.ZipFile, zipfile.ZipInfo]] = {}
        for location in locations:
            source: Any = location
            if location.startswith(("http://", "https://")):
                source = io.BufferedReader(_RemoteFile(client, location), READ_AHEAD_BYTES)
            try:
                archive = self.enter_context(zipfile.ZipFile(source))
            except zipfile.BadZipFile:
                raise Invalid(f"{location.partition('?')[0]} is not a ZIP file.") from None
            for member in archive.infolist():
                self._members[PurePosixPath(member.filename).stem] = (archive, member)

    def __contains__(self, stem: str) -> bool:
        return stem in self._members

    def read(self, stem: str) -> bytes:
        archive, member = self._members[stem]
        if member.file_size > MAX_IMAGE_BYTES:
            raise Invalid(f"{member.filename} is larger than 16 MiB.")
        try:
            with archive.open(member) as file:
                data = file.read(member.file_size + 1)  # zipfile checks the CRC at its end.
        except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
            raise Invalid(f"{member.filename} is damaged: {error}") from None
        if len(data) != member.file_size:
            raise Invalid(f"{member.filename} is damaged: its length is not the one listed.")
        return data
