"""The API reference: its examples, its roles and the gateway's routes."""

import json
from typing import NamedTuple

import httpx
import pytest
from django.apps import apps
from django.test import Client
from jsonschema import Draft202012Validator

from attempts.hosting.models import GpuInterval
from costledger import clock, wire
from costledger.errors import Invalid
from costledger.http.api import Items
from guilds.models import Provider
from reports.reference.examples import SAFETY_CATCH, examples_of
from reports.reference.gateway import gateway_routes
from tests.support.cast import Api, set_rate

PREFIX = "/api/g/{guild}"


class Route(NamedTuple):
    method: str
    path: str
    operation: dict

    @property
    def content(self):
        return next(iter(self.operation["requestBody"]["content"].values()))

    @property
    def bodies(self):
        return [each["value"] for each in self.content["examples"].values()]


@pytest.fixture
def schema(database):
    return Client().get("/api/schema").json()


@pytest.fixture
def routes(schema):
    paths = schema["paths"].items()
    return [Route(m.upper(), path, each) for path, methods in paths for m, each in methods.items()]


@pytest.fixture
def with_bodies(routes):
    return [
        each for each in routes if each.path.startswith(PREFIX) and "requestBody" in each.operation
    ]


@pytest.fixture
def send(admin, provider):
    """To a guild in which each route has something to spoil."""
    set_rate(model="gpt-4o-mini", provider="openai", outputPerMillion="2")
    admin.put("/limits", currency="USD", monthlyBudget="5", dailyAttempts=100)
    Provider.objects.filter(name="openai").update(preset="openai", list_prices=True)
    admin.put("/discounts/openai", percent="3")
    admin.ok("POST", "/cost/endpoint", {"state": "up", "perHour": "1"})
    interval = GpuInterval(
        guild_id="tea", kind="training_job", started_at=clock.now(), per_hour_micros=1, gpus=1
    )
    interval.save()
    scan = admin.ok("POST", "/scans", {"label": "old", "ceiling": 10})
    service = Api.service("tea")

    def send(route, body, api=None):
        given = {"id": scan["id"], "provider": "openai", "name": "admin"}
        names = {
            each["name"]: interval.pk
            if each["schema"].get("type") == "integer"
            else given.get(each["name"], "x")
            for each in route.operation["parameters"]
        }
        path = route.path.removeprefix(PREFIX).format_map(names)
        api = api or (admin if "admin" in route.operation["x-roles"] else service)
        return api.send(route.method, path, body.encode() if isinstance(body, str) else body)

    return send


def everything_stored():
    tables = {
        model._meta.db_table: list(model._base_manager.values()) for model in apps.get_models()
    }
    del tables["counters"]  # Metrics, which a server from an earlier test may write meanwhile.
    for key in tables["guild_keys"]:
        key.pop("last_used_at", None)
    return tables


def test_no_ready_made_body_changes_anything(with_bodies, send, provider):
    before = everything_stored()
    for route in with_bodies:
        assert send(route, route.bodies[0]).status_code < 500
        assert (route.path, everything_stored()) == (route.path, before)
    assert len(with_bodies) > 15 and not provider.seen


def test_each_example_is_real(schema, with_bodies, send):
    order = ["reserve", "dispatch", "finalize", "requests", "pricing", "move", "withdraw"]
    place = {name: index for index, name in enumerate(order)}
    for route in sorted(with_bodies, key=lambda each: place.get(each.path.split("/")[-1], 9)):
        body = route.bodies[-1]
        assert body != {SAFETY_CATCH: True}, f"{route.path} has no example of its own"
        if isinstance(body, dict):
            body.pop(SAFETY_CATCH, None)
        Draft202012Validator(schema | route.content["schema"]).validate(body)
        response = send(route, body)
        assert response.status_code < 300 and "refused" not in response.text, (
            route.path,
            response.text,
        )


def test_a_new_shape_gets_a_body_that_is_empty_or_refused():
    class Release(wire.Body):
        older_than: str | None = None

    assert examples_of(Items(Release))[0].value == {"items": []}
    with pytest.raises(Invalid, match=SAFETY_CATCH):
        wire.decode(json.dumps(examples_of(Release)[0].value).encode(), Release)


def test_the_stated_roles_are_those_that_are_let_in(routes, send, bot):
    for route in routes:
        roles = route.operation["x-roles"]
        assert roles and ", ".join(roles) in route.operation["summary"]
        if route.path.startswith(PREFIX):
            body = route.bodies[0] if "requestBody" in route.operation else None
            assert (route.path, send(route, body, bot).status_code != 403) == (
                route.path,
                "client" in roles,
            )


def test_the_gateways_routes_are_listed_and_trying_one_calls_nobody(routes, server, provider, bot):
    listed = {(each.method, each.path): each for each in routes}
    for label, method, path, _ in gateway_routes():
        assert f"gateway: {label}" in listed[method, path].operation["tags"]
    body = listed["POST", "/v1/chat/completions"].bodies[0]
    response = httpx.post(f"{server}/v1/chat/completions", json=body, headers=bot.headers)
    assert (response.status_code, provider.seen) == (400, [])
