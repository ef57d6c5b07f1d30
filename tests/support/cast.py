"""Short ways to set a scene and to call the API."""

import io
import json
import time
import uuid
from contextlib import contextmanager
from unittest.mock import patch

from django.contrib.auth.models import User
from django.core.management import call_command
from django.db import OperationalError, transaction
from django.test import Client

from attempts.calls import journal
from attempts.ledger import transaction as ledger_transaction
from attempts.ledger.models import Attempt
from attempts.ledger.queries import read_attempts
from costledger import wire
from guilds import keys, people, providers
from guilds.models import HOUSE
from guilds.presets import PRESETS
from pricing.rates import revisions
from pricing.rates.shapes import RateTerms

PROVIDER_SECRET = "sk-provider-secret-4711"
RATE_P = {
    "perMillion": "3",
    "cacheReadPerMillion": "0.30",
    "cacheWritePerMillion": "3.75",
    "outputPerMillion": "15",
    "tier": {
        "above": 200_000,
        "perMillion": "6",
        "cacheReadPerMillion": "0.60",
        "cacheWritePerMillion": "7.50",
        "outputPerMillion": "22.50",
    },
}


def new_id():
    return str(uuid.uuid4())


def set_rate(guild_id="tea", model="m", **fields):
    given = {"model": model, "currency": "USD", "perMillion": "1", "effectiveAt": "2020-01-01"}
    terms = wire.convert(given | fields, RateTerms)
    current = revisions.latest_revision(guild_id, model, terms.provider or "")
    return revisions.revise(guild_id, terms, current.revision if current else 0, "test")


def line(unit, price, per=None, above=None, **when):
    return {"unit": unit, "price": price, "per": per, "above": above, "when": when}


def connect_providers(guild_id, sandbox, pace=""):
    for protocol in ("jev", "openai", "anthropic"):
        url = sandbox.base_url(protocol, pace)
        providers.save_provider(protocol, protocol, url, "test", new=False)
        providers.set_credential(guild_id, protocol, PROVIDER_SECRET, "test")


def connect_preset(sandbox, preset, guild_id="tea", secret=PROVIDER_SECRET):
    """With its list prices."""
    url = sandbox.base_url(PRESETS[preset].protocol)
    providers.add_from_preset(preset, preset, "test", base_url=url, list_prices=True)
    providers.set_credential(guild_id, preset, secret, "test")


def call(tokens=100, **fields):
    """An item for /attempts/record. With `tokens=None`, its usage is unknown."""
    usage = None if tokens is None else {"inputTokens": tokens, "outputTokens": 0}
    return {"id": new_id(), "model": "m", "outcome": "success", "usage": usage} | fields


def attempts(guild_id="tea"):
    return read_attempts(Attempt.objects.of(guild_id).order_by("pk"))


def command(*args, **options):
    output = io.StringIO()
    call_command(*map(str, args), stdout=output, stderr=io.StringIO(), **options)
    return output.getvalue()


def wait_for(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.02)
    return result


def make_user(name, role=None, guild_id="tea", operator=False):
    user = User.objects.create_user(
        name, password="correct horse", is_superuser=operator, is_staff=operator
    )
    if role:
        people.set_member(guild_id, user, role, "test")
    return user


def browser_of(user):
    client = Client(headers={"Origin": "http://testserver"})
    client.force_login(user)
    return client


@contextmanager
def failing_commits(times=10**9, *, after_commit=False, when=lambda ledger: True):
    """Make ledger commits fail, or succeed with their acknowledgement lost."""
    save, failures = ledger_transaction.LedgerTransaction.save, []

    def fail():
        failures.append(1)
        raise OperationalError("injected")

    def faulty_save(self):
        save(self)
        if len(failures) < times and when(self):
            transaction.on_commit(fail) if after_commit else fail()

    with (
        patch.object(ledger_transaction.LedgerTransaction, "save", faulty_save),
        patch.object(ledger_transaction, "RETRY_DELAYS_SECONDS", (0, 0, 0)),
        patch.object(journal, "RESULT_WAIT_SECONDS", 0.2),
    ):
        yield failures


def ends_an_attempt(ledger):
    return any(not entry.is_pending for entry in ledger._changed.values())


class Api:
    def __init__(self, guild_id, key):
        self.guild_id, self.key = guild_id, key
        self.headers = {"Authorization": f"Bearer {key}"}

    @classmethod
    def with_new_key(cls, guild_id, role, name=None):
        return cls(guild_id, keys.create_key(guild_id, name or role, role, "test"))

    @classmethod
    def service(cls, guild_id, name="fleet"):
        api = cls(guild_id, keys.create_key(HOUSE, name, "service", "test"))
        keys.attach_service_key(guild_id, name, "test")
        return api

    def send(self, method, path, body=None):
        data = body if isinstance(body, bytes) else b"" if body is None else json.dumps(body)
        url = f"/api/g/{self.guild_id}{path}"
        return Client().generic(method, url, data, "application/json", headers=self.headers)

    def ok(self, method, path, body=None):
        response = self.send(method, path, body)
        assert response.status_code < 300, response.content
        return response.json()

    def get(self, path):
        return self.ok("GET", path)

    def put(self, path, **body):
        return self.ok("PUT", path, body)

    def batch(self, operation, *items):
        return self.ok("POST", f"/attempts/{operation}", {"items": items})["items"]

    def record(self, *items):
        return self.batch("record", *items)

    def reserve(self, **fields):
        return self.batch("reserve", {"id": new_id(), "model": "m"} | fields)[0]

    def dispatched(self, **fields):
        reserved = self.reserve(**fields)
        assert "refused" not in reserved, reserved
        return self.batch("dispatch", {"id": reserved["id"]})[0]

    def finalize(self, attempt, tokens=100, **fields):
        item = call(tokens, id=attempt["id"]) | fields
        del item["model"]
        return self.batch("finalize", item)[0]

    def settle(self, attempt, served_by, **fields):
        item = {"correlationId": attempt["correlationId"], "servedBy": served_by} | fields
        return self.ok("POST", "/requests", {"items": [item]})["items"][0]

    def summary(self, query=""):
        [bucket] = self.get(f"/analytics/summary?{query}")["buckets"]
        return bucket

    def all_attempts(self):
        items, query = [], ""
        while True:
            page = self.get(f"/analytics/attempts?limit=100{query}")
            items += page["items"]
            if not page["next"]:
                return items
            query = "&before={before}&beforeId={beforeId}".format(**page["next"])
