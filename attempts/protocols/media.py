"""How long a recording is, and how many pages a document has, at most."""

import io
import re
import zlib
from itertools import islice

# The least that speech is ever stored in: 6 kbit/s for Opus, and 8 kHz of bytes for WAV.
MIN_BYTES_PER_SECOND, MIN_WAV_BYTES_PER_SECOND = 750, 8000
MAX_READS = 20_000
MAX_OBJECT_STREAMS, MAX_INFLATED_BYTES = 200, 16 * 2**20

_PAGE = re.compile(rb"/Type\s{0,8}/Page\b")
_PACKED_OBJECTS = re.compile(rb"/ObjStm\b.{0,300}?stream\r?\n", re.DOTALL)
_PAGE_COUNT = re.compile(rb"/Count\s{1,8}(\d{1,6})")


class _Impatient(io.BytesIO):
    """A header is found in a few reads. A file that has none would be searched byte by byte."""

    _reads = 0

    def read(self, size: int | None = -1, /) -> bytes:
        self._reads += 1
        if self._reads > MAX_READS:
            raise OSError("The recording does not state its length.")
        return super().read(size)


def stated_seconds(recording: bytes) -> float | None:
    from tinytag import TinyTag, TinyTagException

    try:
        return TinyTag.get(file_obj=_Impatient(recording), tags=False).duration or None
    except (TinyTagException, OSError):
        return None


def max_seconds(audio: bytes, kind: str = "") -> int:
    is_wav = "wav" in kind or "pcm" in kind or audio.startswith(b"RIFF")
    by_size = len(audio) / (MIN_WAV_BYTES_PER_SECOND if is_wav else MIN_BYTES_PER_SECOND)
    return int(min(stated_seconds(audio) or by_size, len(audio)) * 1.05) + 1


def max_pages(pdf: bytes) -> int | None:
    """None if the list of its pages cannot be read."""
    parts, room = [pdf], MAX_INFLATED_BYTES
    for packed in islice(_PACKED_OBJECTS.finditer(pdf), MAX_OBJECT_STREAMS + 1):
        try:
            parts.append(
                zlib.decompressobj().decompress(memoryview(pdf)[packed.end() :][: 2**20], room)
            )
        except zlib.error:
            return None
        if (room := room - len(parts[-1])) <= 0 or len(parts) > MAX_OBJECT_STREAMS:
            return None
    text = b"\n".join(parts)
    pages, counts = len(_PAGE.findall(text)), _PAGE_COUNT.findall(text)
    return max(pages, *map(int, counts)) if pages and counts else None
