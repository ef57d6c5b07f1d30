import pytest
from django.contrib.auth.models import User

from guilds import directory, providers
from guilds.models import Provider
from tests.guilds.test_people import visitor
from tests.support.cast import browser_of, call, make_user, set_rate

PASSWORD = {"usable_password": "true", "password1": "plum orchard 9", "password2": "plum orchard 9"}


@pytest.fixture
def root(guild):
    return browser_of(make_user("root", operator=True))


def page_of(name, page="change"):
    return f"/admin/auth/user/{User.objects.get(username=name).pk}/{page}/"


@pytest.mark.parametrize(
    ("page", "form"),
    [
        ("change", {"username": "root", "is_active": "on"}),
        ("change", {"username": "root", "is_superuser": "on"}),
        ("password", {"usable_password": "false", "unset-password": "1"}),
        ("delete", {"post": "yes"}),
    ],
)
def test_the_only_operator_cannot_step_down(root, page, form):
    User.objects.create(username="next", is_superuser=True, is_active=False)
    assert "only operator" in root.post(page_of("root", page), form, follow=True).text
    assert root.get("/admin/").status_code == 200
    User.objects.update(is_active=True)
    done = root.post(page_of("root", page), form)
    assert done.status_code == 302 and "only operator" not in root.get(done.url).text


def test_names_differ_by_more_than_case(root):
    make_user("alice"), make_user("bob")
    added = root.post("/admin/auth/user/add/", PASSWORD | {"username": "Alice"})
    renamed = root.post(page_of("bob"), {"username": "ALICE", "is_active": "on"})
    assert all("A user named alice exists" in each.text for each in (added, renamed))
    assert root.post(page_of("alice"), {"username": "Alice"}).status_code == 302


def test_a_password_set_by_an_operator_lifts_the_lock(root):
    make_user("alice")
    for _ in range(5):
        visitor().post("/accounts/login/", {"login": "alice", "password": "wrong"})
    root.post(page_of("alice", "password"), PASSWORD)
    form = {"login": "alice", "password": "plum orchard 9"}
    assert visitor().post("/accounts/login/", form).status_code == 302


def test_a_deleted_guild_is_in_no_list(root, bot):
    set_rate()
    bot.record(call())
    make_user("alice", "admin")
    root.post("/admin/guilds/guild/tea/change/", {"name": "Tea Room", "active": "on"}, follow=True)
    assert '<a href="/g/tea/members">Tea Room</a> (admin)' in root.get(page_of("alice")).text
    directory.delete_guild("tea", "root", by_operator=True)
    for path in ("/guilds", "/overview", "/admin/", "/admin/guilds/guild/", page_of("alice")):
        assert "Tea Room" not in root.get(path).text, path
    for table in ("attempts/attempt", "pricing/rate"):
        assert not root.get(f"/admin/{table}/").context["cl"].result_list


def test_what_keeps_a_provider_from_being_deleted_is_named(root, provider):
    page = root.get(f"/admin/guilds/provider/{providers.get_provider('jev').pk}/delete/")
    assert "Tea Room&#x27;s credential for jev" in page.text


@pytest.mark.parametrize(
    ("fields", "error"),
    [
        ({"preset": ""}, "Give an address, or choose a preset."),
        ({"alias_lines": "bot gpt-4o"}, "as ALIAS = MODEL."),
        ({"alias_lines": "bot = a\nbot = b"}, "bot is given two models."),
    ],
)
def test_a_providers_mistakes_are_named(root, fields, error):
    form = {"name": "p", "protocol": "openai", "preset": "ollama", "alias_lines": "bot = a"}
    assert error in root.post("/admin/guilds/provider/add/", form | fields).text
    root.post("/admin/guilds/provider/add/", form)
    stored = Provider.objects.get()
    assert (stored.base_url, stored.aliases) == ("http://localhost:11434/v1", {"bot": "a"})
