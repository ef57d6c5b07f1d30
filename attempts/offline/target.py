"""Whom a run calls. Anything but the sandbox needs a key of its own and the user's word."""

import os
from argparse import ArgumentParser
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from attempts.dispatch.dispatcher import Upstream
from attempts.dispatch.retries import MAX_RETRIES
from attempts.protocols.jev import JEV
from attempts.sandbox.server import Sandbox
from costledger import wire
from costledger.addresses import Secret, clean_base_url
from costledger.errors import Invalid

KEY_VARIABLE = "JEV_EVAL_API_KEY"
MAX_CONCURRENCY = 64


def add_target_arguments(parser: ArgumentParser) -> None:
    where = parser.add_mutually_exclusive_group(required=True)
    where.add_argument("--sandbox", action="store_true", help="call a built-in provider, for free")
    where.add_argument("--base-url", help=f"call this Jev provider, with the key in {KEY_VARIABLE}")
    parser.add_argument("--authorize", action="store_true", help="agree to pay for the calls")
    parser.add_argument("--model", default="jev-latest")
    parser.add_argument("--concurrency", type=int, default=4)


@dataclass(frozen=True)
class Target:
    base_url: str | None  # None is the sandbox.
    authorized: bool
    model: str
    concurrency: int

    @classmethod
    def from_options(cls, options: dict[str, Any]) -> "Target":
        if not 1 <= options["concurrency"] <= MAX_CONCURRENCY:
            raise Invalid(f"--concurrency must be from 1 to {MAX_CONCURRENCY}.")
        base_url = None if options["sandbox"] else clean_base_url(options["base_url"])
        model = wire.convert(options["model"], wire.ModelName, "--model")
        return cls(base_url, options["authorize"], model, options["concurrency"])

    def plan(self, calls: int) -> str:
        most = calls * (1 + MAX_RETRIES)
        where = self.base_url or "the sandbox"
        return f"This will make {calls:,} call{'' if calls == 1 else 's'} to {where}, and {most:,} at most with retries."

    @contextmanager
    def upstream(self) -> Iterator[Upstream]:
        if self.base_url is None:
            with Sandbox() as sandbox:
                yield Upstream("sandbox", JEV, sandbox.url, "sandbox")
            return
        if not (key := os.environ.get(KEY_VARIABLE, "").strip()):
            raise Invalid(f"Set {KEY_VARIABLE} to a key that is kept for evaluations.")
        if not self.authorized:
            raise Invalid("These calls cost money. Add --authorize to make them.")
        yield Upstream("evaluation", JEV, self.base_url, wire.convert(key, Secret, KEY_VARIABLE))
