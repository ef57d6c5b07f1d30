import json
from datetime import UTC, datetime, timedelta
from hashlib import sha256
from unittest.mock import patch

import pytest
import time_machine
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey
from django.db import connection
from django.test import Client
from pymerkle import InmemoryTree

from attempts import retention
from attempts.limits.models import Event
from costledger.errors import Forbidden
from guilds.directory import delete_guild
from reports.receipts import evidence, merkle, sealing
from reports.receipts.models import StoredReceipt
from tests.hosting.conftest import by, serve
from tests.hosting.populations import POPULATIONS, trials
from tests.ledger.test_races import race
from tests.support.cast import Api, attempts, command

NOON = datetime(2030, 3, 1, 12, tzinfo=UTC)


@pytest.fixture
def traveller(router):
    with (
        time_machine.travel(NOON, tick=False) as traveller,
        patch.object(sealing, "CHUNK_LEAVES", 4),
        patch.object(evidence, "CHUNK_LEAVES", 4),
    ):
        yield traveller


def seal_after(traveller, **delta):
    traveller.shift(timedelta(**delta))
    return [line.split("\t")[1] for line in command("receipt", "seal").splitlines()]


def canonical(value):
    return json.dumps(value, sort_keys=True, separators=(",", ":"), ensure_ascii=False).encode()


def leaves_of(api, day):
    return json.loads(b"".join(api.send("GET", f"/receipts/{day}/leaves").streaming_content))


@pytest.mark.parametrize("audits", [35, 330])
@pytest.mark.parametrize("name", POPULATIONS)
def test_the_bound_holds_95_times_in_100(name, audits):
    held, size = trials(name, audits, runs=400)
    assert held >= 0.95 - 2 * (0.95 * 0.05 / 400) ** 0.5
    assert size > 0.7


def test_trees_agree_with_an_independent_implementation():
    theirs, hashes = InmemoryTree(algorithm="sha256"), []
    assert merkle.root([]) == theirs.get_root()
    for size in range(1, 40):
        theirs.append_entry(b"%d" % size)
        hashes.append(merkle.leaf_hash(b"%d" % size))
        assert (root := merkle.root(hashes)) == theirs.get_root()
        for index, leaf in enumerate(hashes):
            path = merkle.path(hashes, index)
            assert path == [node for node in theirs.prove_inclusion(index + 1).path if node != leaf]
            assert merkle.root_from_path(leaf, index, size, path) == root
            assert merkle.root_from_path(leaf, index + 1, size, path) != root


def test_the_fee_is_a_share_of_the_bound(router, traveller):
    command("receipt", "terms", "--house", "--min-audits", 2)
    for output in (100, 300):
        serve(
            router,
            "student",
            by("student"),
            by("audit", output=output),
            task="spam",
            auditProbability="0.1",
        )
    for _ in range(18):
        serve(router, "student", by("student"), task="spam", auditProbability="0.1")
    serve(router, "student", by("student"), by("audit"), task="too few audits")
    serve(router, "teacher", by("student"), by("escalation"))
    serve(router, "teacher", by("teacher"), by("student", None))
    router.record(by("audit", 40, 0))
    seal_after(traveller, days=1)
    totals = router.get("/receipts/2030-03-01")["totals"]

    others = -(20 * 84 + 1300 + 1900) - 84 - 1300 - 40
    bills = [1300, 1900, 0]  # The two audits, and the one that is added for caution.
    mean = sum(bills) / 3
    deviation = (20**2 * (1 - 2 / 20) * sum((y - mean) ** 2 for y in bills) / 2 / 3) ** 0.5
    assert int(totals["billableSavingsMicros"]) == 20 * 1600 + others
    assert int(totals["boundMicros"]) == pytest.approx(
        20 * mean + others - 1.645 * deviation, abs=2
    )
    assert int(totals["feeMicros"]) == max(int(totals["boundMicros"]), 0) // 4
    assert [line["billed"] for line in totals["tasks"]] == [True, False]


def test_sealing_waits_chains_and_closes_the_day(router, admin, traveller, tmp_path):
    other = Api.with_new_key("tea", "client", "other")
    serve(router, "student", by("student"))
    serve(other, "teacher", by("teacher"))
    assert seal_after(traveller, hours=12, minutes=4) == []
    assert seal_after(traveller, days=1, minutes=1) == ["2030-03-01", "2030-03-02"]
    assert [api.get("/receipts/2030-03-01")["leaves"] for api in (admin, router, other)] == [
        2,
        1,
        1,
    ]
    assert router.send("GET", "/receipts?key=other").status_code == 403

    second, first = router.get("/receipts")["items"]
    signature, published = first.pop("signature"), Client().get("/api/receipts/public-key").json()
    Ed25519PublicKey.from_public_bytes(bytes.fromhex(published["publicKey"])).verify(
        bytes.fromhex(signature), canonical(first)
    )
    assert (first["previous"], second["previous"]) == (None, sha256(canonical(first)).hexdigest())

    [late] = router.record(by("student"))
    line = {
        "request": {
            "correlationId": late["correlationId"],
            "servedBy": "student",
            "at": "2030-03-02",
        }
    }
    (tmp_path / "late.jsonl").write_text(json.dumps(line))
    with pytest.raises(Exception, match="sealed"):
        command("backfill", "tea", tmp_path / "late.jsonl")
    with pytest.raises(Forbidden, match="has receipts"):
        delete_guild("tea", "alice", by_operator=False)


def test_each_attempts_cost_counts_once_across_receipts(router, admin, traveller):
    serve(router, "teacher", by("teacher"))
    [settled_tomorrow] = router.record(by("teacher", 700, 0))
    ends_tomorrow = router.dispatched(model="teacher", role="audit")
    seal_after(traveller, days=1)
    assert router.settle(settled_tomorrow, "teacher")["deductedMicros"] == "700"
    router.finalize(ends_tomorrow, 20)
    seal_after(traveller, days=2)
    costs = [int(receipt["totals"]["costMicros"]) for receipt in admin.get("/receipts")["items"]]
    assert costs == [0, 20, 2000]
    assert {receipt["totals"]["feeMicros"] for receipt in admin.get("/receipts")["items"]} == {"0"}
    assert (
        int(admin.get("/cost")["perToken"]["totalMicros"])
        == sum(e.cost_micros for e in attempts())
        == 2020
    )


def test_two_sealers_at_once_make_one_receipt(router, guild, traveller):
    serve(router, "student", by("student"))
    router.record(by("audit"))
    traveller.shift(timedelta(days=5))
    sealed = race(lambda _: list(sealing.seal_due_days(guild)), range(4))
    assert sum(map(len, sealed)) == StoredReceipt.objects.of("tea").filter(key="").count() == 5
    assert (
        sum(receipt["totals"]["unsettledAttempts"] for receipt in router.get("/receipts")["items"])
        == 1
    )


def test_offline_checks_catch_tampering(router, traveller, tmp_path, spawn):
    requests = [
        serve(router, "student", by("student", 1000 + number), task="späm") for number in range(11)
    ]
    router.record(by("audit"))
    seal_after(traveller, days=3)
    receipt, following, third = (router.get(f"/receipts/2030-03-0{day}") for day in (1, 2, 3))
    rows, tree = leaves_of(router, "2030-03-01"), InmemoryTree(algorithm="sha256")
    for leaf in rows["items"]:
        tree.append_entry(canonical(leaf))
    assert tree.get_root().hex() == receipt["root"]

    def arguments(document, **files):
        for name, content in (files | {"file": document}).items():
            (tmp_path / name).write_text(json.dumps(content, indent=1))
        flags = [f"--{name}={tmp_path / name}" for name in files]
        return [
            "receipt",
            "verify",
            tmp_path / "file",
            "--public-key",
            receipt["publicKey"],
            *flags,
        ]

    def passes(document, **files):
        try:
            return "ok" in command(*arguments(document, **files))
        except SystemExit as failure:
            return failure.code != 1

    proofs = [
        router.get(f"/receipts/2030-03-01/proof/{each['correlationId']}") for each in requests
    ]
    assert all(passes(receipt, proof=proof) for proof in proofs) and passes(following, prev=receipt)
    no_database = {
        "DATABASE_URL": "postgres://127.0.0.1:1/none",
        "COSTLEDGER_DATA_DIR": str(tmp_path / "none"),
    }
    offline = spawn.run(*arguments(receipt, rows=rows), **no_database)
    assert (offline.returncode, offline.stdout.count("ok"), (tmp_path / "none").exists()) == (
        0,
        4,
        False,
    )

    first, *rest = rows["items"]
    assert not passes(receipt, rows={"items": [first | {"costMicros": "1"}, *rest]})
    assert not passes(receipt, rows={"items": rest})
    assert not passes(receipt, proof=proofs[0] | {"leaf": proofs[0]["leaf"] | {"costMicros": "1"}})
    assert not passes(receipt | {"day": "2030-03-02"})
    assert not passes(
        receipt | {"totals": receipt["totals"] | {"boundMicros": "4", "feeMicros": "1"}}
    )
    assert not passes(third, prev=receipt)


def test_no_proof_is_served_from_changed_or_expired_rows(router, traveller):
    request = serve(router, "student", by("student"))
    seal_after(traveller, days=1)
    path = f"/receipts/2030-03-01/proof/{request['correlationId']}"
    with connection.cursor() as cursor:
        cursor.execute("UPDATE requests SET task = 'changed'")
    assert router.send("GET", path).json()["error"] == "receipt_mismatch"
    assert "no longer give" in Event.objects.of("tea").get().message
    traveller.shift(timedelta(days=99))
    assert retention.clean_up()["requests"] == 1
    assert (router.send("GET", path).status_code, router.get("/receipts/2030-03-01")["leaves"]) == (
        410,
        1,
    )
    command("guild", "delete", "tea")
    assert not StoredReceipt.objects.of("tea").exists()
