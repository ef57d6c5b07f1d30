"""Prints the catalogue that came with genai-prices, in the form of its published file.

It is run as a program, so that no server keeps that package and its data in memory.
"""

import dataclasses
import json
import sys
from typing import Any


def _plain(value: Any) -> Any:
    if type(value) is list:
        return [_plain(each) for each in value]
    if not hasattr(value, "__dict__"):
        return value
    fields = {name.rstrip("_"): each for name, each in vars(value).items() if each is not None}
    if dataclasses.is_dataclass(value):
        fields.pop("extractors", None)
    return {name: _plain(each) for name, each in fields.items()}


def _number_or_time(value: Any) -> Any:
    return value.isoformat() if hasattr(value, "isoformat") else float(value)


if __name__ == "__main__":
    from genai_prices.data import providers

    json.dump(_plain(providers), sys.stdout, default=_number_or_time)
