"""Finds the ledger's models in a cloud's descriptions of its charges."""

import re
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

# Around a model's id: a path or an ARN, Bedrock's region and maker, and a version or a date.
_ID_TRIMMINGS = re.compile(
    r"^.*/|(?<![^/])(?:[a-z-]+\.)+(?=[a-z])|-v\d(?::\w+)*$|(?<=\d)-\d:\d$|:\w+$|@\w+$"
    r"|-\d{4}-\d\d-\d\d|-\d\d-(?:\d\d|\d{4})$"
)
_ID_FILLERS = {"preview", "latest", "instruct", "exp"}
# What would pass for part of a name: a price, a region, a scale, a version, or the kind of tokens.
_TEXT_TRIMMINGS = re.compile(
    r"[$€£][\d.,]+|\b[a-z]{2}(?:-[a-z]+)+-?\d\b|(?<![a-z])(?:us|eu|ap|ca|sa|me|af|ug)[a-z]{1,2}\d(?!\d)"
    r"|\d{4}-\d\d-\d\d|\d+(?:,\d{3})+|\b1 (?:thousand|million)|\b(?:us|east|west|central) \d\b"
    r"|(?:text|audio|image|video) (?=input|output)|(?:text|audio|image|video)$"
)
_WORD = re.compile(r"[a-z]{2,}|[a-z]\d*|\d+(?:[a-z](?![a-z]))?")
_MEASURE = re.compile(r"\d+[kmh]|v\d")
# A description with one of these is not of a model whose name lacks it.
_VARIANTS = {
    *(
        "mini",
        "nano",
        "micro",
        "lite",
        "small",
        "medium",
        "large",
        "pro",
        "max",
        "premier",
        "turbo",
    ),
    *("flash", "chat", "codex", "search", "research", "ft", "tuning", "training", "live"),
    *("realtime", "rt", "audio", "aud", "transcribe", "tts", "image", "img", "embedding"),
}


class _Name(NamedTuple):
    words: frozenset[str]
    version: tuple[str, ...]

    @classmethod
    def of(cls, words: list[str]) -> "_Name":
        """A number of three digits or more is a date or a snapshot, and 2.0 is 2."""
        version = (word for word in words if word.isdigit() and len(word) < 3 and word != "0")
        return cls(frozenset(word for word in words if not word.isdigit()), tuple(version))


def _name_of(model: str) -> _Name:
    words = _WORD.findall(_ID_TRIMMINGS.sub("", model.lower()))
    return _Name.of([word for word in words if word not in _ID_FILLERS])


def family(model: str) -> str:
    """The same for `us.anthropic.claude-haiku-4-5-20251001-v1:0` and `claude-haiku-4-5@20251001`."""
    name = _name_of(model)
    return "-".join((*sorted(name.words), *name.version)) or model


class Models:
    def __init__(self, models: Iterable[str]) -> None:
        self._by_version: dict[tuple[str, ...], dict[frozenset[str], str]] = defaultdict(dict)
        self._by_family: dict[str, str] = {}
        for model in sorted(models, key=lambda model: (len(model), model)):
            first = self._by_family.setdefault(family(model), model)
            if (name := _name_of(model)).words:
                self._by_version[name.version].setdefault(name.words, first)

    def described_by(self, text: str) -> str | None:
        """The one with the same version whose words are all there. A longer name wins."""
        if not text:
            return None
        if same := self._by_family.get(family(text)):
            return same
        spaced = re.sub("(?<=[a-z])(?=[A-Z])", " ", text).lower()
        # Azure leaves `gpt` off the front of its newer meters.
        spaced = re.sub(r"(^|- )(?=\d+(?:\.\d+|o)? )", " gpt ", _TEXT_TRIMMINGS.sub(" ", spaced))
        found = _Name.of(_WORD.findall(spaced))
        telling = {
            word
            for word in found.words
            if word in _VARIANTS or not (word.isalpha() or _MEASURE.fullmatch(word))
        }
        models = self._by_version.get(found.version, {})
        fitting = [words for words in models if telling <= words <= found.words]
        return models[max(fitting, key=len)] if fitting else None
