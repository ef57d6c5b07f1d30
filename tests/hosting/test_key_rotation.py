"""Receipts on both sides of a change of the signing key."""

import json
from contextlib import contextmanager

import pytest
from django.core.exceptions import ImproperlyConfigured
from django.test import Client

from costledger import keyring
from costledger.models import Deployment
from costledger.runtime import startup
from tests.hosting.conftest import by, serve
from tests.hosting.test_receipts import leaves_of, seal_after, traveller  # noqa: F401
from tests.support.cast import command, make_user

NEW_KEY = "a new signing key of 32 or more characters"


@contextmanager
def restarted(settings, signing, old=()):
    before = settings.CONFIGURED_KEYS, settings.OLD_KEYS
    settings.CONFIGURED_KEYS, settings.OLD_KEYS = before[0] | {"signing": signing}, old
    keyring.key.cache_clear()
    try:
        yield
    finally:
        settings.CONFIGURED_KEYS, settings.OLD_KEYS = before
        keyring.key.cache_clear()


@pytest.fixture
def first_day(router, traveller):  # noqa: F811
    """1 March, sealed with the old key. Gives its one request."""
    startup.prepare()
    request = serve(router, "student", by("student"))
    seal_after(traveller, days=1)
    yield request
    Deployment.objects.update(key_fingerprints={})


@pytest.fixture
def rotated(first_day, router, traveller, settings):  # noqa: F811
    """The receipts of 1 and 2 March, once the old key is gone from the settings."""
    sealed = router.send("GET", "/receipts/2030-03-01").content
    with restarted(settings, NEW_KEY, old=[keyring.key("signing")]):
        command("rotate_keys")
    with restarted(settings, NEW_KEY):
        seal_after(traveller, days=1)
        assert router.send("GET", "/receipts/2030-03-01").content == sealed
        yield json.loads(sealed), router.get("/receipts/2030-03-02")


@pytest.fixture
def verify(spawn, tmp_path):
    """The checks that fail, offline."""

    def run(receipt, *keys, **files):
        for name, content in (files | {"receipt": receipt}).items():
            (tmp_path / name).write_text(json.dumps(content))
        flags = [*(f"--public-key={key}" for key in keys), *(f"--{n}={n}" for n in files)]
        result = spawn.run("receipt", "verify", "receipt", *flags, DATABASE_URL="sqlite:///none")
        failed = [line.split()[0] for line in result.stdout.splitlines() if "FAILED" in line]
        assert result.returncode == bool(failed), result.stderr
        return failed

    return run


def test_old_receipts_and_the_chain_still_verify(rotated, first_day, router, verify):
    first, second = rotated
    old, new = first["publicKey"], second["publicKey"]
    proof = router.get(f"/receipts/2030-03-01/proof/{first_day['correlationId']}")
    assert verify(first, new, old, proof=proof, rows=leaves_of(router, "2030-03-01")) == []
    assert verify(second, new, prev=first) == []
    assert verify(first, new) == verify(second, old) == ["signature"]
    assert verify(second, new, prev=first | {"signature": second["signature"]}) == ["chain"]
    assert verify(second, new, prev=first | {"publicKey": new}) == ["chain"]


def test_both_keys_stay_published(rotated):
    old, new = (receipt["publicKey"] for receipt in rotated)
    assert Client().get("/api/receipts/public-key").json() == {
        "algorithm": "Ed25519",
        "publicKey": new,
        "earlierKeys": [{"publicKey": old, "lastDay": "2030-03-01"}],
    }
    assert command("receipt", "key") == f"{new}\n"
    assert command("receipt", "key", "--all") == f"{new}\n{old}\n"
    browser = Client()
    browser.force_login(make_user("ada", "admin"))
    page = browser.get("/g/tea/receipts").text
    assert f"--public-key {old}" in page and f"--public-key {new}" in page
    assert "up to 1 Mar 2030" in page


def test_a_new_key_needs_the_old_one_which_is_refused_afterwards(first_day, settings):
    refused = pytest.raises(ImproperlyConfigured, match="COSTLEDGER_SIGNING_KEY is not the key")
    with restarted(settings, NEW_KEY), refused:
        startup.prepare()
    old = keyring.key("signing")
    with restarted(settings, NEW_KEY, old=[old]):
        command("rotate_keys")
    with refused:
        startup.prepare()


def test_the_upgrade_records_the_key_of_receipts_sealed_before_it(first_day, router, settings):
    old = router.get("/receipts/2030-03-01")["publicKey"]
    command("migrate", "reports", "0001")
    command("migrate")
    with restarted(settings, NEW_KEY):
        published = Client().get("/api/receipts/public-key").json()
    assert published["earlierKeys"] == [{"publicKey": old, "lastDay": "2030-03-01"}]
