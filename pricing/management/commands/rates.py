from argparse import ArgumentParser
from typing import Any

from costledger import clock, wire
from costledger.cli import commands
from costledger.errors import NotFound
from guilds.changes import COMMAND_LINE
from guilds.management import add_owner, owner_id
from pricing.rates import revisions
from pricing.rates.book import RateBook
from pricing.rates.changes import Change
from pricing.rates.history_api import NamedRate
from pricing.rates.timeline import Timeline


class Command(commands.Command):
    help = "Show a rate's revisions, withdraw or move one, or retire the rate."

    def add_arguments(self, parser: ArgumentParser) -> None:
        _, withdraw, move, retire = actions = [
            self.add_action(parser, method)
            for method in (self.history, self.withdraw, self.move, self.retire)
        ]
        for action in actions:
            add_owner(action, "--house", "one of the operator's rates")
            action.add_argument("model")
            action.add_argument("--provider", help="if the rate is for one provider")
        for action in (withdraw, move):
            action.add_argument("--revision", type=int, required=True)
        move.add_argument("--to", required=True, metavar="TIME", help="a UTC time or date")
        for action in (withdraw, move, retire):
            action.add_argument("--dry-run", action="store_true", help="show what would change")

    def history(self, **options: Any) -> None:
        """List the revisions, the latest effective time first."""
        guild_id, model, provider = _series(options)
        timelines = RateBook(guild_id).timelines(model)
        if provider not in timelines:
            others = ", ".join(name or "any provider" for name in sorted(timelines))
            hint = f" It has rates for: {others}." if others else ""
            raise NotFound(f"{model} has no rate for {provider or 'any provider'}.{hint}")
        self._show(timelines[provider])

    def withdraw(self, revision: int, dry_run: bool, **options: Any) -> None:
        """Take back a revision, or cancel a scheduled one."""
        change = revisions.withdraw(_series(options), revision, COMMAND_LINE, dry_run=dry_run)
        self._report(change, dry_run)

    def move(self, revision: int, to: str, dry_run: bool, **options: Any) -> None:
        """Make a revision's prices start at another time."""
        start = clock.parse_time(to, "--to")
        change = revisions.move(_series(options), revision, start, COMMAND_LINE, dry_run=dry_run)
        self._report(change, dry_run)

    def retire(self, dry_run: bool, **options: Any) -> None:
        """End the rate, so that calls take the operator's or the list price."""
        self._report(revisions.retire(_series(options), COMMAND_LINE, dry_run=dry_run), dry_run)

    def _report(self, change: Change, dry_run: bool) -> None:
        self._show(change.after)
        if dry_run or not change:
            self.note("Nothing was saved." if change else "That is already so: nothing changed.")

    def _show(self, timeline: Timeline) -> None:
        statuses = timeline.statuses(clock.now())
        for rate in timeline.revisions:
            start = clock.format_time(rate.effective_at)
            self.stdout.write(
                f"{rate.revision}\t{statuses[rate.revision]}\t{start}\t{rate.summary()}"
            )


def _series(options: dict[str, Any]) -> revisions.Series:
    named = wire.convert({name: options[name] for name in ("model", "provider")}, NamedRate)
    return named.series(owner_id(options))
