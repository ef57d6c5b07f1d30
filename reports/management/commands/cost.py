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

from attempts.hosting import intervals
from attempts.hosting.intervals import Author, Details, Kind
from costledger import clock, wire
from costledger.cli import commands
from costledger.errors import Refusal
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
                intervals.close(_writer(options), Kind.ENDPOINT, moment, details)
            self.note(f"The endpoint is {state} from {clock.format_time(moment)}.")

    def close(self, kind: str, at: str | None, **options: Any) -> None:
        """Close the open intervals of a kind."""
        moment, details = intervals.time_or_now(at), _details(options)
        with self._ledger(options, ["close", kind, "--at", clock.format_time(moment)]):
            self.note(f"Closed {len(intervals.close(_writer(options), kind, moment, details))}.")

    def record(self, kind: str, start: str, end: str, **options: Any) -> None:
        """Record an interval that has ended."""
        times, details = (
            (clock.parse_time(start, "--start"), clock.parse_time(end, "--end")),
            _details(options),
        )
        with self._ledger(options, ["record", kind, "--start", start, "--end", end]):
            intervals.record(_writer(options), kind, *times, details)
            self.note("Recorded the interval.")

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
                with self._ledger(
                    options | {"best_effort": True}, ["close", kind, "--at", times[1]]
                ):
                    intervals.close(_writer(options), kind, end, details, only=opened.pk)
        sys.exit(status)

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
