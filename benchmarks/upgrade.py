"""Migrating a ledger from format 1, with a million attempts beside a tenth of that."""

import subprocess

from django.db import connection

from benchmarks import reads, scene
from benchmarks.rig import COSTLEDGER


def large_beside_small(rig, options):
    def migrate(*target):
        subprocess.run([*COSTLEDGER, "migrate", "-v0", *target], check=True)

    def seconds():
        scene.analyze()
        connection.close()
        migrate("attempts", "0003")
        return scene.seconds_of(migrate)

    scene.add_guild("upgraded")
    reads.record_traffic("upgraded")
    small = seconds()
    with reads.without_indexes():
        reads.multiply("upgraded", 10)
    scene.report("`migrate` at 1,000,000 attempts, beside 100,000", seconds(), small, "s", "flat")
