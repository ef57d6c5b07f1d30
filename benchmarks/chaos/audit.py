"""Sets the provider's and the clients' own records beside the ledger. Import after `Rig.set_up`."""

import subprocess
from collections import Counter, defaultdict

from attempts.evaluations.models import Evaluation
from attempts.ledger.models import Attempt
from attempts.ledger.queries import scan
from benchmarks.chaos.probes import comes_true
from benchmarks.rig import COSTLEDGER

# A result is synced after half a second. The rest is for a busy machine.
SYNC_SECONDS = 5


def checks(provider, traffic, stage, guild_ids, budget_micros):
    """Each promise, with the number of times that it was broken."""
    unfinished = _unfinished_evaluations()
    journal = stage.folder / "data" / "journal"
    comes_true(lambda: not list(journal.glob("*.json")))
    rows = defaultdict(list)
    for guild_id in guild_ids:
        for entry in scan(Attempt.objects.of(guild_id)):
            rows[str(entry.correlation_id)].append(entry)
    evaluations = {
        str(key): status for key, status in Evaluation.across_guilds.values_list("uuid", "status")
    }

    def is_counted_once(correlation_id, attempt_id=None, cost=None):
        successes = [entry for entry in rows[correlation_id] if entry.outcome == "success"]
        return len(successes) == 1 and all(
            entry.input_tokens == provider.input_tokens[correlation_id]
            and attempt_id in (None, str(entry.uuid))
            and cost in (None, str(entry.cost_micros))
            for entry in successes
        )

    capped = [entry for entries in rows.values() for entry in entries if entry.guild_id == "capped"]
    used = sum((entry.cost_micros or 0) + entry.hold_micros for entry in capped)
    answered = [key for key, status in evaluations.items() if status == "done"]
    print(
        f"attempts: {dict(Counter(entry.outcome for entries in rows.values() for entry in entries))}"
    )
    print(f"evaluations: {dict(Counter(evaluations.values()))}")
    print(f"budget: {used:,} of {budget_micros:,} millionths spent or held")
    return {
        "every request that the provider saw has a row": sum(
            len(rows[key]) < n for key, n in provider.requests.items()
        ),
        "every answer that a client got is counted once": sum(
            not is_counted_once(key, *got) for key, got in traffic.answers.items()
        )
        + sum(not is_counted_once(key) for key in answered),
        "every usage that a process lived long enough to sync is in the ledger": _lost_usages(
            provider,
            rows,
            stage.services.kill_times,
            traffic.unconfirmed | stage.probes.unconfirmed,
        ),
        "no call was sent for a client that had long left": _sent_for_nobody(
            provider, rows, stage.probes.abandoned
        ),
        "the journal emptied": len(list(journal.glob("*.json"))),
        "every evaluation that was accepted has ended, or waits on its budget": (
            unfinished + sum(evaluations.get(key) in (None, "expired") for key in traffic.queued)
        ),
        "the budget was reached and not exceeded": int(
            used > budget_micros or not traffic.statuses[429]
        ),
        "verify is clean": subprocess.run([*COSTLEDGER, "verify"]).returncode,
        "no reply was a 500": traffic.statuses[500],
    }


def _unfinished_evaluations():
    """How many never end. The capped guild's may rightly wait on the holds of killed calls."""
    unfinished = Evaluation.across_guilds.filter(due_at__isnull=False)
    unfinished = unfinished.exclude(guild_id="capped", status="queued")
    return 0 if comes_true(lambda: not unfinished.exists()) else unfinished.count()


def _lost_usages(provider, rows, kill_times, unconfirmed):
    """Only a kill at about the time of the answer excuses a loss, and never after a 424."""
    missing = [
        key
        for key, tokens in provider.input_tokens.items()
        if not any(entry.input_tokens == tokens for entry in rows[key])
    ]
    lost = [
        key
        for key in missing
        if key in unconfirmed
        or all(abs(at - provider.answered_at[key]) > SYNC_SECONDS for at in kill_times)
    ]
    print(
        f"usages: {len(provider.input_tokens):,} given, {len(missing) - len(lost)} cut off by a "
        f"kill, {len(lost)} lost {dict(_endings(rows, lost))}"
    )
    return len(lost)


def _sent_for_nobody(provider, rows, abandoned):
    print(f"clients that left: {len(abandoned)}, with attempts {dict(_endings(rows, abandoned))}")
    return sum(key in provider.requests for key in abandoned)


def _endings(rows, keys):
    return Counter(entry.error or entry.outcome for key in keys for entry in rows[key])
