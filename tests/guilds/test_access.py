"""Every route, called as every kind of caller."""

import re

import pytest
from django.test import Client
from django.urls import URLResolver, get_resolver
from drf_spectacular.validation import validate_schema

from guilds.directory import create_guild
from guilds.models import ApiKey
from guilds.tenancy import ScopeError
from pricing.models import Rate
from tests.support.cast import Api, browser_of, call, make_user, new_id
from tests.support.sdks import Sdks

CALLERS = {"client", "service", "admin"}
READERS = {"moderator", "admin"}
ADMINS = {"admin"}
EVERYONE = CALLERS | READERS

API = {
    "PUT ": {"service"},
    "GET /analytics/summary": READERS | {"service"},
    "GET /analytics/daily": READERS,
    "GET /analytics/breakdown": READERS | {"service"},
    "GET /analytics/series": READERS,
    "GET /analytics/units": READERS,
    "GET /analytics/changes": READERS,
    "GET /analytics/attempts": READERS,
    "GET /analytics/export": READERS,
    "GET /analytics/pricing": READERS,
    "PUT /analytics/pricing": ADMINS,
    "GET /analytics/pricing/history": READERS,
    "POST /analytics/pricing/withdraw": ADMINS,
    "POST /analytics/pricing/move": ADMINS,
    "POST /analytics/pricing/retire": ADMINS,
    "GET /list-prices": READERS,
    "GET /discounts/<str:provider>": READERS,
    "PUT /discounts/<str:provider>": ADMINS,
    "POST /attempts/reserve": CALLERS,
    "POST /attempts/dispatch": CALLERS,
    "POST /attempts/finalize": CALLERS,
    "POST /attempts/record": CALLERS,
    "POST /attempts/<uuid:id>/release": ADMINS,
    "POST /credentials/<str:provider>/test": ADMINS,
    "POST /evaluations": CALLERS,
    "GET /evaluations/<uuid:id>": CALLERS,
    "POST /holds/release": ADMINS,
    "POST /alerts/test": ADMINS,
    "GET /limits/status": READERS | {"service"},
    "GET /limits": READERS | {"service"},
    "PUT /limits": ADMINS,
    "GET /keys/limits": READERS | {"service"},
    "PUT /keys/limits": ADMINS,
    "GET /keys/<str:name>/limits": READERS | {"service"},
    "PUT /keys/<str:name>/limits": ADMINS,
    "GET /scans": EVERYONE,
    "POST /scans": ADMINS,
    "GET /scans/<uuid:id>": EVERYONE,
    "PUT /scans/<uuid:id>": ADMINS,
    "PUT /scans/<uuid:id>/progress": CALLERS,
    "POST /requests": CALLERS,
    "POST /reconcile": READERS,
    "GET /cost": READERS,
    "GET /stats": READERS,
    "GET /cost/settings": READERS,
    "PUT /cost/settings": ADMINS,
    "POST /cost/endpoint": ADMINS,
    "POST /cost/close": ADMINS,
    "GET /cost/intervals": READERS,
    "POST /cost/intervals": ADMINS,
    "PUT /cost/intervals/<int:id>": ADMINS,
    "POST /cost/intervals/<int:id>/void": ADMINS,
    "GET /receipts": EVERYONE,
    "GET /receipts/<str:day>": EVERYONE,
    "GET /receipts/<str:day>/leaves": EVERYONE,
    "GET /receipts/<str:day>/proof/<uuid:id>": EVERYONE,
}
PAGES = {
    "/": READERS,
    "/attempts": READERS,
    "/attempts.csv": READERS,
    "/attempts/<uuid:id>": READERS,
    "/rates": READERS,
    "/rates/edit": READERS,
    "/rates/withdraw": ADMINS,
    "/rates/import": ADMINS,
    "/limits": READERS,
    "/limits/<scope_name>": ADMINS,
    "/self-hosting": READERS,
    "/self-hosting/settings": ADMINS,
    "/self-hosting/intervals/<int:id>": ADMINS,
    "/receipts": READERS,
    "/reconcile": READERS,
    "/setup": ADMINS,
    "/keys": ADMINS,
    "/credentials": ADMINS,
    "/connect": ADMINS,
    "/connect/first-call": ADMINS,
    "/members": ADMINS,
    "/scans": ADMINS,
    "/audit": ADMINS,
    "/delete": ADMINS,
}
# The status with no login, as a guild's admin, and as an operator.
OTHERS = {
    "": (302, 302, 302),
    "guilds": (302, 200, 200),
    "connect": (302, 404, 200),
    "overview": (302, 404, 200),
    "metrics": (401, 401, 200),
    "admin/": (302, 302, 200),
    "api/schema": (200, 200, 200),
    "api/receipts/public-key": (200, 200, 200),
    "api/docs": (200, 200, 200),
    "join/<token>": (404, 404, 404),
    "accounts/login/": (200, 302, 302),
    "accounts/logout/": (302, 200, 200),
    "accounts/inactive/": (200, 200, 200),
    "accounts/password/": (302, 200, 200),
    "accounts/password/<uidb64>/<token>/": (200, 200, 200),
    "accounts/password/forgotten/": (200, 200, 200),
    "accounts/email/": (302, 404, 404),
    "accounts/email/<token>/": (302, 400, 400),
    "accounts/discord/login/": (404, 404, 404),
    "accounts/discord/login/callback/": (404, 404, 404),
    "accounts/discord/cancelled/": (401, 401, 401),
}


def routes(patterns, prefix=""):
    for pattern in patterns:
        route = prefix + str(pattern.pattern)
        if isinstance(pattern, URLResolver) and route != "admin/":
            yield from routes(pattern.url_patterns, route)
        elif route.startswith("api/g/"):
            view = pattern.callback.cls
            methods = [method.upper() for method in view.http_method_names if hasattr(view, method)]
            yield from (f"{method} {route.removeprefix('api/g/<str:guild>')}" for method in methods)
        else:
            yield route.removeprefix("g/<str:guild>")


def filled(route, attempt_id=None, interval_id=1):
    values = {"<uuid:id>": attempt_id or new_id(), "<str:name>": "client", "<scope_name>": "guild"}
    values["<int:id>"] = str(interval_id)
    return re.sub("<.*?>", lambda found: values.get(found[0], "x"), route)


def test_no_route_is_missing_from_the_tables():
    assert set(routes(get_resolver().url_patterns)) == {*API, *PAGES, *OTHERS}


@pytest.fixture
def keys(guild):
    create_guild("other", "Other", "test")
    own = {role: Api.with_new_key("tea", role) for role in ("client", "moderator", "admin")}
    strangers = {
        "other admin": Api.with_new_key("other", "admin"),
        "other service": Api.service("other", "b"),
    }
    return own | {"service": Api.service("tea")} | strangers


@pytest.fixture
def logins(keys):
    users = {role: make_user(role, role) for role in READERS}
    users["other admin"] = make_user("stranger", "admin", "other")
    return {name: browser_of(user) for name, user in users.items()}


def verdict(response):
    error = response.json().get("error") if response.status_code >= 400 else None
    assert response.status_code < 500
    return error if error in ("unauthenticated", "forbidden", "guild_not_found") else "allowed"


def expected(name, allowed):
    if name.startswith("other"):
        return "guild_not_found"
    return "allowed" if name in allowed else "forbidden"


def test_api_routes(keys, logins):
    for route, allowed in API.items():
        method, _, path = filled(route).partition(" ")
        body = {"name": "Tea Room"} if path == "" else {}
        for name, api in keys.items():
            response = Api("tea", api.key).send(method, path, body)
            assert verdict(response) == expected(name, allowed), (route, name)
        for name, browser in logins.items():
            response = browser.generic(method, f"/api/g/tea{path}", "{}")
            by_login = set() if route == "POST /evaluations" else allowed
            assert verdict(response) == expected(name, by_login), (route, name)
        assert Client().generic(method, f"/api/g/tea{path}").status_code == 401
        assert Api("tea", "cl_wrong").send(method, path).status_code == 401


def test_pages(keys, logins):
    [attempt] = keys["client"].record(call())
    [interval] = keys["admin"].ok("POST", "/cost/endpoint", {"state": "up", "perHour": "1"})[
        "items"
    ]
    for route, allowed in PAGES.items():
        url = f"/g/tea{filled(route, attempt['id'], interval['id'])}"
        assert logins["admin"].get(url).status_code == 200, route
        assert logins["moderator"].get(url).status_code == (
            200 if "moderator" in allowed else 403
        ), route
        assert logins["moderator"].post(url).status_code == (
            200 if route == "/reconcile" else 403
        ), route
        assert (
            logins["other admin"].get(url).status_code
            == logins["other admin"].post(url).status_code
            == 404
        )
        assert logins["admin"].get(url.replace("/tea", "/@house")).status_code == 404
        assert Client().get(url, headers=keys["admin"].headers).url.startswith("/accounts/login/")
    assert logins["other admin"].get(f"/g/other/attempts/{attempt['id']}").status_code == 404


def test_other_routes(logins):
    browsers = [Client(), logins["admin"], browser_of(make_user("root", operator=True))]
    for route, statuses in OTHERS.items():
        assert tuple(each.get(f"/{filled(route)}").status_code for each in browsers) == statuses, (
            route
        )


def test_gateway_routes(keys, server, provider):
    billed = ("systemone", "chat/completions", "responses", "embeddings", "messages")
    for path in (*(f"/v1/{each}" for each in billed), "/v1/moderations"):
        for name, api in keys.items():
            response = Sdks(server, api.key).post(path, {"X-Costledger-Guild": "tea"})
            assert response.headers.get("x-costledger-error", "allowed") == expected(
                name, CALLERS
            ), (path, name)
        assert Sdks(server, "cl_wrong").post(path).status_code == 401


def test_a_browser_write_needs_our_origin_and_the_csrf_token(admin):
    browser = Client(enforce_csrf_checks=True)
    browser.force_login(make_user("alice", "admin"))
    token = {"X-CSRFToken": browser.get("/g/tea/keys").cookies["csrftoken"].value}
    ours, theirs = {"Origin": "http://testserver"}, {"Origin": "https://elsewhere.example"}

    def status(headers):
        return browser.put("/api/g/tea/limits", "{}", headers=headers).status_code

    assert [status(each) for each in (token | ours, token, ours, token | theirs)] == [
        200,
        403,
        403,
        403,
    ]
    assert (status(admin.headers), status(admin.headers | theirs)) == (200, 403)


@pytest.mark.parametrize(
    "query",
    [
        Rate.objects.all,
        Rate.objects.exists,
        lambda: Rate.objects.of(None),
        lambda: ApiKey.objects.get(pk=1),
    ],
)
def test_a_query_with_no_guild_fails_closed(query):
    with pytest.raises(ScopeError):
        query()


def test_the_schema_is_valid_and_has_every_route(database):
    schema = Client().get("/api/schema").json()
    validate_schema(schema)
    ours = [methods for path, methods in schema["paths"].items() if path.startswith("/api/")]
    assert sum(map(len, ours)) == len(API)
    referenced = set(re.findall(r"#/components/schemas/(\w+)", str(schema)))
    assert referenced == set(schema["components"]["schemas"])
