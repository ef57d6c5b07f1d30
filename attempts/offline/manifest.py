"""The cases of a benchmark, and the question that each kind is asked."""

import base64
import hashlib
import heapq
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Literal, TypeVar

import msgspec

from attempts.evaluations.comparisons import Comparison, Question
from attempts.offline.runner import Case
from costledger.errors import Invalid
from costledger.files import write_durably, write_json

T = TypeVar("T")

QUESTION = "flagged"
PROXY = "Published labels are proxies for a moderation policy, and not that policy itself."
_INSTRUCTIONS = {
    "text": "Is this comment toxic, obscene, threatening, insulting or hateful?",
    "image": "Is this image spam?",
    "pair": "Is the first image a copy of the second, even if it was edited?",
}


class AttemptRow(msgspec.Struct, omit_defaults=True):
    id: str
    modality: Literal["text", "image", "pair"]
    label: bool
    text: str = ""
    images: list[str] = []  # Files in the assets folder, named by their SHA-256.


def seeded_sample(items: Iterable[tuple[bytes, T]], count: int, seed: int) -> list[T]:
    """Items come with their content's identity. Repeats count once, and order is irrelevant."""

    def distinct() -> Iterator[tuple[bytes, T]]:
        seen = set()
        for identity, item in items:
            rank = hashlib.blake2b(b"%d:" % seed + identity, digest_size=16).digest()
            if rank not in seen:
                seen.add(rank)
                yield rank, item

    return [item for _, item in heapq.nsmallest(count, distinct(), key=lambda pair: pair[0])]


class Manifest:
    def __init__(self, root: Path) -> None:
        self.root, self.path, self.assets = root, root / "manifest.jsonl", root / "assets"

    def write(self, entries: list[AttemptRow], seed: int, credits: list[str]) -> None:
        if len({entry.id for entry in entries}) < len(entries):
            raise Invalid("Two different cases have the same id.")
        # Shuffled, so that a run which stops early has still seen every kind.
        shuffled = seeded_sample(((e.id.encode(), e) for e in entries), len(entries), seed)
        content = msgspec.json.Encoder().encode_lines(shuffled)
        if (
            any(self.root.glob("runs/*"))
            and self.path.exists()
            and self.path.read_bytes() != content
        ):
            raise Invalid(
                f"Runs in {self.root} depend on its manifest. Use another BENCHMARK_ROOT."
            )
        self.root.mkdir(parents=True, exist_ok=True)
        write_durably(self.path, content)
        write_json(self.root / "sources.json", {"seed": seed, "credits": credits, "labels": PROXY})

    def digest(self) -> str:
        if not self.path.exists():
            raise Invalid(f"There is no {self.path}. Run `costledger benchmark prepare` first.")
        with self.path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()

    def entries(self) -> Iterator[AttemptRow]:
        with self.path.open("rb") as lines:
            yield from (msgspec.json.decode(line, type=AttemptRow) for line in lines)

    def case(self, entry: AttemptRow) -> Case:
        assets = {f"<image{n}>": self._asset(name) for n, name in enumerate(entry.images, 1)}
        questions = {QUESTION: Question("noul", _INSTRUCTIONS[entry.modality])}
        comparison = Comparison(entry.text or " ".join(assets), questions, assets=assets or None)
        return Case(entry.id, entry.modality, entry.label, [comparison])

    def _asset(self, name: str) -> dict[str, str]:
        path = self.assets / name
        data = path.read_bytes()
        if hashlib.sha256(data).hexdigest() != path.stem:
            raise Invalid(f"{path} has changed since the manifest was made.")
        return {
            "type": "image",
            "format": path.suffix[1:],
            "data_base64": base64.b64encode(data).decode(),
        }
