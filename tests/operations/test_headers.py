import pytest
from django.test import Client

POLICY = {
    "default-src 'none'",
    "script-src 'self'",
    "style-src 'self'",
    "img-src 'self' data:",
    "connect-src 'self'",
    "base-uri 'none'",
    "frame-ancestors 'none'",
}


@pytest.mark.parametrize(
    ("path", "status", "caching"),
    [
        ("/accounts/login/", 200, "max-age=0, no-cache, no-store, must-revalidate, private"),
        ("/api/receipts/public-key", 200, "no-store"),
        ("/guilds", 302, "no-store"),
        ("/api/g/tea/scans", 401, "no-store"),
        ("/nowhere", 404, "no-store"),
        ("/static/favicon.svg", 200, "max-age=60, public"),
    ],
)
def test_every_reply_has_the_policy_and_only_static_files_are_cached(guild, path, status, caching):
    response = Client().get(path)
    assert (response.status_code, response["Cache-Control"]) == (status, caching)
    assert set(response["Content-Security-Policy"].split("; ")) == POLICY
