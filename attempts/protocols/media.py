"""How long a recording is, and how many pages a document has, at most."""

import io
import re

# The least that speech is ever stored in: 6 kbit/s for Opus, and 8 kHz of bytes for WAV.
MIN_BYTES_PER_SECOND, MIN_WAV_BYTES_PER_SECOND = 750, 8000
MAX_READS = 20_000

_PAGE = re.compile(rb"/Type\s{0,8}/Page\b")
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
    """None if the list of its pages is compressed, or missing."""
    if b"/Pages" not in pdf or not (counts := _PAGE_COUNT.findall(pdf)):
        return None
    pages = len(_PAGE.findall(pdf))
    return max(pages, *map(int, counts)) if pages else None
