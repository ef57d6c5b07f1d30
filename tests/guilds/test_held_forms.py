import pytest
from django.test import Client

from tests.support.cast import make_user

FORM = {"csrfmiddlewaretoken": "x" * 64, "provider": '<b>"typed"', "secret": "sk-typed"}


@pytest.fixture
def browser(guild):
    browser = Client(enforce_csrf_checks=True)
    browser.force_login(make_user("alice", "admin"))
    return browser


def test_an_outdated_form_is_held_as_text_without_its_secret(browser):
    page = browser.post("/g/tea/credentials", FORM, headers={"Origin": "http://testserver"})
    assert (page.status_code, "sk-typed" in page.text) == (403, False)
    assert 'name="provider" value="&lt;b&gt;&quot;typed&quot;"' in page.text


@pytest.mark.parametrize("headers", [{"Origin": "https://elsewhere.example"}, {}])
def test_another_sites_form_is_never_offered(browser, headers):
    for each in (browser, Client(enforce_csrf_checks=True)):
        page = each.post("/g/tea/credentials", FORM, headers=headers)
        assert (page.status_code, "typed" in page.text) == (403, False)


@pytest.mark.parametrize(("wanted", "url"), [("/guilds", "/guilds"), ("//elsewhere.example", "/")])
def test_signing_in_a_second_time_just_goes_on(browser, wanted, url):
    form = FORM | {"next": wanted}
    assert (
        browser.post("/accounts/login/", form, headers={"Origin": "http://testserver"}).url == url
    )
