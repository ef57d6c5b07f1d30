"""Folders of `spam` and `ham` images, and the form in which Jev takes an image."""

import hashlib
import io
from collections.abc import Callable, Iterator
from pathlib import Path

from PIL import Image, ImageOps

from attempts.offline.manifest import AttemptRow, seeded_sample
from costledger.errors import Invalid, Refusal
from costledger.files import write_durably
from costledger.spreadsheets.reader import read_file

MAX_IMAGE_BYTES = 16 * 2**20
MIN_SIDE, MAX_SIDE = 280, 1568
_FORMATS = {"PNG": "png", "JPEG": "jpg"}


def store_image(data: bytes, assets: Path, name: str) -> str:
    """Keep it as it is if Jev takes that. Otherwise shrink or pad it, as Jev never resizes."""
    try:
        with Image.open(io.BytesIO(data), formats=["PNG", "JPEG", "GIF", "BMP", "WEBP"]) as image:
            image.load()
            suffix = _FORMATS.get(image.format or "")
            if not suffix or min(image.size) < MIN_SIDE or max(image.size) > MAX_SIDE:
                data, suffix = _fitted(image), "png"
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError):
        raise Invalid(f"{name} is not a readable image.") from None
    path = assets / f"{hashlib.sha256(data).hexdigest()}.{suffix}"
    assets.mkdir(parents=True, exist_ok=True)
    write_durably(path, data)
    return path.name


def _fitted(image: Image.Image) -> bytes:
    fitted, encoded = image.convert("RGB"), io.BytesIO()
    fitted.thumbnail((MAX_SIDE, MAX_SIDE))
    right, bottom = (max(MIN_SIDE - side, 0) for side in fitted.size)
    ImageOps.expand(fitted, (0, 0, right, bottom), fill="white").save(encoded, "PNG")
    return encoded.getvalue()


def read(
    folder: Path, assets: Path, count: int, seed: int, note: Callable[[str], None]
) -> list[AttemptRow]:
    classes = {path.name.lower(): path for path in folder.iterdir() if path.is_dir()}
    if not {"spam", "ham"} <= classes.keys():
        raise Invalid(f"{folder} needs the folders spam and ham.")

    def files() -> Iterator[tuple[bytes, tuple[Path, bool]]]:
        for name in ("ham", "spam"):
            for path in sorted(classes[name].rglob("[!.]*")):
                if path.is_file():
                    with path.open("rb") as file:
                        yield hashlib.file_digest(file, "sha256").digest(), (path, name == "spam")

    entries = []
    for path, is_spam in seeded_sample(files(), count, seed):
        try:
            asset = store_image(read_file(path, MAX_IMAGE_BYTES), assets, "It")
        except Refusal as refusal:  # Collections of spam are full of broken files.
            note(f"Left out {path}: {refusal.detail}")
            continue
        entries.append(
            AttemptRow(f"image:{path.relative_to(folder)}", "image", is_spam, images=[asset])
        )
    return entries
