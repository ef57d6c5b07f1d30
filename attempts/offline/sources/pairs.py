"""Copy-detection pairs in DISC21's layout: a CSV of true matches, and images in ZIP files."""

import random
import re
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from tqdm import tqdm

from attempts.offline.manifest import AttemptRow, seeded_sample
from attempts.offline.sources.archives import Archives
from attempts.offline.sources.images import store_image
from costledger.errors import Invalid
from costledger.spreadsheets.grids import as_utf8
from costledger.spreadsheets.reader import Spreadsheet, read_file

CREDIT = "Pairs in the layout of DISC21, the Image Similarity Challenge data set made by Meta AI."
_COLUMNS = ("query_id", "reference_id")
_NO_HEADER = re.compile(rb"(Q\d+([,;\t]).*)", re.DOTALL)


def _listed_pairs(path: Path) -> set[tuple[str, str]]:
    data = as_utf8(read_file(path))
    if bare := _NO_HEADER.match(data):  # The published ground truth has no header row.
        data = b"query_id" + bare[2] + b"reference_id\n" + bare[1]
    return {(row.text("query_id"), row.text("reference_id")) for row in Spreadsheet(data, _COLUMNS)}


def read(
    path: Path, locations: Sequence[str], assets: Path, count: int, seed: int
) -> list[AttemptRow]:
    """Half are matches. The other half pair a query with a reference that is not its own."""
    listed = _listed_pairs(path)
    with Archives() as archives:
        archives.open(locations)
        present = [pair for pair in listed if pair[0] in archives and pair[1] in archives]
        matches = seeded_sample(((":".join(p).encode(), p) for p in present), count // 2, seed)
        if len(matches) < count // 2:
            raise Invalid(
                f"The archives hold both images of {len(matches):,} matches, not {count // 2:,}."
            )
        queries = sorted({query for query, _ in listed if query in archives})
        others = _other_pairs(
            queries, sorted({r for _, r in present}), listed, count - len(matches), seed
        )
        asset = cache(lambda stem: store_image(archives.read(stem), assets, stem))
        return [
            AttemptRow(
                f"pair:{query}:{reference}",
                "pair",
                (query, reference) in listed,
                images=[asset(query), asset(reference)],
            )
            for query, reference in tqdm(matches + others, unit=" pairs", disable=None)
        ]


def _other_pairs(
    queries: list[str], references: list[str], listed: set[tuple[str, str]], count: int, seed: int
) -> list[tuple[str, str]]:
    possible = len(queries) * len(references)
    draws = random.Random(seed).sample(range(possible), min(possible, count + len(listed)))
    pairs = (
        (queries[draw // len(references)], references[draw % len(references)]) for draw in draws
    )
    others = [pair for pair in pairs if pair not in listed][:count]
    if len(others) < count:
        raise Invalid(
            f"These images make only {len(others):,} pairs that do not match, not {count:,}."
        )
    return others
