import shlex
import signal
import subprocess
import sys
from argparse import ArgumentParser
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import msgspec
from django.core.exceptions import ImproperlyConfigured
from django.db import Error as DatabaseError
from django.db import connection

from attempts.hosting import corrections, intervals
from attempts.hosting.corrections import Correction
from attempts.hosting.intervals import Author, Details, Kind
from attempts.hosting.models import GpuInterval
from costledger import clock, wire
from costledger.cli import commands
from costledger.errors import Invalid, Refusal
from costledger.runtime import startup
from guilds.changes import COMMAND_LINE
from guilds.directory import get_guild
from reports.hosting import terminal
from reports.hosting.report import cost_report
from reports.hosting.shapes import CostQuery

_DETAILS = Details.__struct_fields__


class Command(commands.Command):
    help = "Report whether self-hosting pays, and record when GPUs ran."

    def add_arguments(self, parser: ArgumentParser) -> None:
        report = self.add_action(parser, self.report)
        report.add_argument("guild")
        report.add_argument("--days", default="7", help="today included")
        report.add_argument("--per-hour", help="try another price for the endpoint's GPUs")
        report.add_argument("--json", action="store_true")
        endpoint, close, record, job = writers = [
            self.add_action(parser, method)
            for method in (self.endpoint, self.close, self.record, self.job)
        ]
        for action in writers:
            action.set_defaults(needs_database=False)  # `_ledger` reaches it, or does without.
            action.add_argument("guild")
            action.add_argument("--per-hour", help="the price of one GPU for an hour")
            action.add_argument("--gpus")
            action.add_argument("--note")
            action.add_argument("--source", help="such as the name of a deploy script")
            action.add_argument(
                "--best-effort",
                action="store_true",
                help="if the ledger cannot be reached, go on and print the command to run later",
            )
        endpoint.add_argument("state", choices=["up", "down"])
        for action in (close, record):
            action.add_argument("kind", choices=Kind.values)
        job.add_argument("kind", choices=[Kind.TRAINING.value, Kind.EVALUATION.value])
        for action in (endpoint, close):
            action.add_argument("--at", help="now if absent")
        record.add_argument("--start", required=True)
        record.add_argument("--end", required=True)
        job.add_argument("command", nargs="+", help="after --")
        which = close.add_mutually_exclusive_group()
        which.add_argument("--id", type=int, help="which one, if several are open")
        which.add_argument("--all", action="store_true")
        self._add_corrections(parser)

    def _add_corrections(self, parser: ArgumentParser) -> None:
        self.add_action(parser, self.intervals).add_argument("guild")
        correct = self.add_action(parser, self.correct)
        for action in (correct, self.add_action(parser, self.void)):
            action.add_argument("guild")
            action.add_argument("id", type=int, help="as `cost intervals` prints it")
        for name in Correction.__struct_fields__:
            hint = "'' if it is still running" if name == "end" else None
            correct.add_argument(f"--{name.replace('_', '-')}", help=hint)

    def report(self, guild: str, days: str, per_hour: str | None, json: bool, **_: Any) -> None:
        """Print the cost report."""
        query = wire.convert({"days": days, "perHour": per_hour}, CostQuery)
        report = cost_report(get_guild(guild), query)
        self.stdout.write(msgspec.json.encode(report).decode() if json else terminal.render(report))

    def endpoint(self, state: str, at: str | None, **options: Any) -> None:
        """Say that the student's endpoint went up or down."""
        moment, details = intervals.time_or_now(at), _details(options)
        with self._ledger(options, ["endpoint", state, "--at", clock.format_time(moment)]):
            if state == "up":
                intervals.begin(_writer(options), Kind.ENDPOINT, moment, details)
            else:
                intervals.switch_off(_writer(options), moment, details)
            self.note(f"The endpoint went {state} at {clock.format_time(moment)}.")
            running = intervals.still_open(options["guild"], Kind.ENDPOINT).first()
            if running and state == "down":
                since = clock.format_time(running.started_at)
                self.note(f"It went up later, at {since}, and still costs (interval {running.pk}).")
            elif not running and state == "up":
                self.note("It went down later, and is not running now.")

    def close(self, kind: str, at: str | None, id: int | None, all: bool, **options: Any) -> None:
        """Close the open interval of a kind."""
        moment, details = intervals.time_or_now(at), _details(options)
        which = ["--all"] if all else [] if id is None else [f"--id={id}"]
        with self._ledger(options, ["close", kind, "--at", clock.format_time(moment), *which]):
            closed = intervals.close(_writer(options), kind, moment, details, only=id, every=all)
            self.note(f"Closed {len(closed)}.")

    def record(self, kind: str, start: str, end: str, **options: Any) -> None:
        """Record an interval that has ended."""
        times, details = (
            (clock.parse_time(start, "--start"), clock.parse_time(end, "--end")),
            _details(options),
        )
        with self._ledger(options, ["record", kind, "--start", start, "--end", end]):
            interval = intervals.record(_writer(options), kind, *times, details)
            self.note(f"Recorded the interval {interval.pk}.")

    def job(self, kind: str, command: list[str], **options: Any) -> None:
        """Run a command, record how long it took, and exit as it did."""
        start, details, opened = clock.now(), _details(options), None
        with self._ledger(options, later=None):
            opened = intervals.begin(_writer(options), kind, start, details)
        connection.close()  # It would not last through a long job.
        try:
            status = _run(command)
        finally:
            end = clock.now()
            times = [clock.format_time(start), clock.format_time(end)]
            if opened is None:
                self.record(kind, *times, **options)
            else:
                # The job has run, so nothing may hide its status now.
                later = ["close", kind, "--at", times[1], f"--id={opened.pk}"]
                with self._ledger(options | {"best_effort": True}, later):
                    intervals.close(_writer(options), kind, end, details, only=opened.pk)
        sys.exit(status)

    def intervals(self, guild: str, **_: Any) -> None:
        """Print each interval's id, kind, start, end, price, currency, GPUs and note."""
        for interval in intervals.listed(get_guild(guild).id).order_by("started_at"):
            self._print(interval)

    def correct(self, id: int, **options: Any) -> None:
        """Change an interval that was recorded wrongly. Sealed receipts do not change."""
        names = [name for name in Correction.__struct_fields__ if options[name] is not None]
        if not names:
            raise Invalid("Say what to correct, such as --per-hour 1.55.")
        changes = wire.Changes.of(Correction, **{name: options[name] or None for name in names})
        self._print(corrections.correct(_writer(options), id, changes))

    def void(self, id: int, **options: Any) -> None:
        """Take an interval out of the report."""
        self.note(f"Voided the interval {corrections.void(_writer(options), id).pk}.")

    def _print(self, interval: GpuInterval) -> None:
        id, *terms = intervals.terms_of(interval).values()
        self.stdout.write("\t".join(str(each or "-") for each in (id, interval.kind, *terms)))

    @contextmanager
    def _ledger(self, options: dict[str, Any], later: list[str] | None) -> Iterator[None]:
        try:
            yield
        except (DatabaseError, ImproperlyConfigured, Refusal, OSError) as error:
            if not options["best_effort"]:
                raise
            connection.close()
            if later:
                cause = error if isinstance(error, Refusal) else "The ledger cannot be reached."
                flags = [f"--{n.replace('_', '-')}={options[n]}" for n in _DETAILS if options[n]]
                command = ["costledger", "cost", later[0], options["guild"], *later[1:], *flags]
                self.note(f"Not recorded: {cause}\nRun this later:\n  {shlex.join(command)}")


def _details(options: dict[str, Any]) -> Details:
    return wire.convert({wire.camel(name): options[name] for name in _DETAILS}, Details)


def _writer(options: dict[str, Any]) -> Author:
    startup.open_existing()
    return Author(get_guild(options["guild"]).id, COMMAND_LINE, "cli")


def _run(command: list[str]) -> int:
    with subprocess.Popen(command) as job:
        signal.signal(signal.SIGINT, lambda *_: None)  # The terminal sends it to the job too.
        signal.signal(signal.SIGTERM, lambda *_: job.terminate())
    return job.returncode if job.returncode >= 0 else 128 - job.returncode
