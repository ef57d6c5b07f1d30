from argparse import ArgumentParser
from typing import Any

from tqdm import tqdm

from costledger.cli import commands
from reports.hosting.simulation import Simulation


class Command(commands.Command):
    help = "Fill a simulated guild, made if need be, with student and teacher traffic up to now."

    def creates_database(self, options: dict[str, Any]) -> bool:
        return True

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("guild")
        parser.add_argument("--days", type=int, default=10, help="today included")
        parser.add_argument("--requests", type=int, default=20_000, help="in all")
        parser.add_argument("--seed", type=int, default=0)
        parser.add_argument("--endpoint-hours", type=int, default=24, help="hours up each day")

    def run(
        self, guild: str, days: int, requests: int, seed: int, endpoint_hours: int, **_: Any
    ) -> None:
        simulation = Simulation(guild, days, requests, seed, endpoint_hours)
        with tqdm(total=requests, unit=" requests", disable=None) as bar:
            for count in simulation.run():
                bar.update(count)
        self.stdout.write(f"Simulated {requests:,} requests in {guild}.")
        self.note(f"See them with: costledger cost report {guild} --days {days}")
