"""Every other page, route and command, in a guild of the usual size and in one ten times that."""

import json
import uuid

from attempts.evaluations.scans import open_scan
from attempts.hosting.models import SettledRequest
from benchmarks import scene
from benchmarks.reads import milliseconds, operator_client
from benchmarks.rig import kill
from benchmarks.savings import run_measured
from benchmarks.scene import report
from costledger import clock
from guilds import keys, people
from guilds.models import Guild
from pricing.rates.revisions import revise
from pricing.rates.shapes import RateTerms
from reports.hosting.simulation import Simulation
from reports.receipts.sealing import seal_due_days

SIZES = {"tenfold": 10, "usual": 1}
PAGES = "rates rates/edit?model=m1 limits keys credentials members scans audit self-hosting?days=90 self-hosting/settings receipts attempts/{attempt}"
ROUTES = "analytics/pricing limits scans stats receipts receipts/{day} analytics/summary?range=90d&correlationId={request}"


def fill(guild_id, size):
    """The usual size is 10 models, keys and members, 2 scans, and 10,000 requests in 9 days."""
    scene.add_guild(guild_id)
    Guild.objects.filter(id=guild_id).update(simulated=True)
    for number in range(10 * size - 4):
        for revision in range(3):
            revise(
                guild_id,
                RateTerms(model=f"m{number}", currency="USD", per_million="1"),
                revision,
                "benchmark",
            )
        keys.create_key(guild_id, f"key-{number}", "client", "benchmark")
        people.set_member(
            guild_id, people.ensure_user(f"user-{number}", "benchmark"), "moderator", "benchmark"
        )
    for _ in range(2 * size):
        open_scan(guild_id, "Scan", None, 10, "benchmark")
    list(Simulation(guild_id, 9 * size, 10_000 * size, seed=size, endpoint_hours=24).run())
    list(seal_due_days(Guild.objects.get(id=guild_id)))
    request = SettledRequest.objects.of(guild_id).latest("pk")
    return {
        "attempt": request.calls[0]["id"],
        "request": request.correlation_id,
        "day": clock.today() - clock.DAY,
    }


def write_files(folder, guild_id, size):
    days = clock.days(clock.today() - 9 * size * clock.DAY, clock.today())
    old_days = clock.days(
        clock.today() - (100 + 300 * size) * clock.DAY, clock.today() - 100 * clock.DAY
    )
    case = {"comparisons": [{"state": "Post", "questions": {"q": {"type": "noul"}}}]}
    contents = {
        "bill": ["day,model,input_tokens,amount,currency"]
        + [f"{d},m{n},900,0.25,USD" for d in days for n in range(100)],
        "legacy": ["guild_id,day,calls,input_tokens"]
        + [f"{guild_id},{day},5,500" for day in old_days],
        "rates": ["model,currency,perMillion"] + [f"m{n},USD,2" for n in range(9 * size)],
        "text": ["id,comment_text,toxic"]
        + [f"{n},Comment {uuid.uuid4()},{n % 2}" for n in range(1500 * size)],
        "cases": [json.dumps(case | {"id": str(n)}) for n in range(200 * size)],
    }
    for name, lines in contents.items():
        (folder / f"{name}-{guild_id}").write_text("\n".join(lines))


def tenfold_beside_usual(rig, options):
    facts = {guild_id: fill(guild_id, size) for guild_id, size in SIZES.items()}
    scene.analyze()
    server = rig.serve(REDIS_URL=rig.redis().url)
    client = operator_client(server)
    for prefix, paths in (("/g", PAGES), ("/api/g", ROUTES)):
        for path in paths.split():
            times = milliseconds(
                client, *(f"{prefix}/{g}/{path.format(**facts[g])}" for g in SIZES)
            )
            report(f"`{prefix}/…/{path.split('?')[0]}`", *times, "ms", "10 or less")
    downloads = milliseconds(client, *(f"/g/{g}/attempts.csv?range=90d" for g in SIZES), rounds=3)
    report("`/g/…/attempts.csv`", *downloads, "ms", "10 or less")
    for path in ("/overview?range=90d", "/guilds", "/metrics", "/api/schema"):
        report(f"`{path}`, beside `/readyz`", *milliseconds(client, path, "/readyz"), "ms", "")
    kill(server)

    for guild_id, size in SIZES.items():
        write_files(rig.folder, guild_id, size)
    for line in (
        "export {0} --range 90d",
        "verify {0}",
        "cost report {0} --days 90",
        "reconcile {0} bill-{0}",
        "import_legacy legacy-{0}",
        "import_rates {0} rates-{0}",
        "evaluate cases-{0} --sandbox --output results-{0}",
        "benchmark prepare --text text-{0} --label-columns toxic --text-cases 15000",
        "benchmark run --sandbox",
        "benchmark run --sandbox --concurrency 1",  # Resumes a run that has finished.
        "benchmark summarize",
        "guild delete {0}",
    ):
        runs = [run_measured(*line.format(g).split(), BENCHMARK_ROOT=f"bench-{g}") for g in SIZES]
        report(f"`{line.format('G')}`", *(seconds for seconds, _ in runs), "s", "10 or less")
        if line == "benchmark run --sandbox":
            report(
                "Its peak memory at 15,000 cases, beside 1,500",
                *(memory for _, memory in runs),
                "MB",
                "flat",
            )
