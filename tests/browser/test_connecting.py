import subprocess

import pytest
from playwright.sync_api import expect

from guilds import providers
from guilds.models import Provider
from tests.browser.conftest import serious_findings
from tests.browser.test_journeys import click
from tests.support import provider as act
from tests.support.cast import set_rate


def paste(snippet):
    subprocess.run(snippet, shell=True, check=True, capture_output=True)


def check_looks(page):
    assert serious_findings(page) == []
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")


@pytest.mark.parametrize("width", [1100, 375])
def test_a_first_operator_gets_to_a_call_past_two_mistakes(sandbox, sign_in, width):
    page = sign_in("root", operator=True, viewport={"width": width, "height": 700})
    page.get_by_label("Guild's id").fill("tea")
    page.get_by_label("Provider", exact=True).select_option(label="Ollama")
    expect(page.get_by_label("Use its list prices")).to_be_hidden()
    page.get_by_label("Provider", exact=True).select_option(label="OpenAI")
    expect(page.get_by_label("Address")).to_have_attribute(
        "placeholder", "https://api.openai.com/v1"
    )
    check_looks(page)
    page.get_by_label("Address").fill(sandbox.base_url("openai"))
    click(page, "Connect")
    expect(page.get_by_role("alert")).to_have_text("The provider's key is missing.")
    page.get_by_label("The provider's key").fill("sk-mistyped")
    click(page, "Connect")
    expect(page.get_by_role("status")).to_contain_text("Waiting")
    provider = Provider.objects.get()
    assert (provider.base_url, provider.list_prices) == (sandbox.base_url("openai"), True)

    curl = page.locator("pre").last.inner_text()
    sandbox.script(act.reply({}, 401))
    paste(curl)
    expect(page.get_by_role("status")).to_contain_text("openai rejected its key")
    check_looks(page)
    with page.expect_popup() as opened:
        click(page, "Replace the credential", "link")
    opened.value.get_by_label("The provider's key").fill("sk-right")
    click(opened.value, "Store credential")
    expect(opened.value.get_by_role("status")).to_contain_text("is replaced")
    opened.value.close()
    page.wait_for_timeout(600)
    paste(curl)
    expect(page.get_by_role("status")).to_contain_text("has arrived: gpt-4o-mini, 0.0000")
    assert sandbox.seen[-1].request.headers["authorization"] == "Bearer sk-right"


def test_from_an_empty_guild_to_a_priced_call(guild, sandbox, sign_in):
    page = sign_in("alice", "admin", viewport={"width": 1100, "height": 600})
    check_looks(page)
    click(page, "Connect a provider", "link")
    expect(page.get_by_text("Ask its operator")).to_be_visible()
    providers.save_provider("jev", "jev", sandbox.url, "test", new=True)
    set_rate(model="jev-latest", perMillion="0.042")
    page.reload()
    expect(page.get_by_label("Address")).to_have_count(0)
    page.get_by_label("The provider's key").fill("sk-test")
    click(page, "Connect")
    exports = page.locator("pre").first.inner_text()

    click(page, "Cost & Usage", "link")
    sandbox.script(act.with_usage({"input_tokens": 300, "output_tokens": 1}))
    paste(f"{exports}\nCOSTLEDGER_KEY=$TYPESAFE_API_KEY\n{page.locator('pre').inner_text()}")
    expect(page.get_by_role("status")).to_contain_text("jev-latest, 0.000013 USD")
    check_looks(page)
    click(page, "Go to Cost & Usage", "link")
    expect(page.locator(".lead .value")).to_have_text("0.000013 USD Estimated")

    page.goto("/g/tea/credentials")
    click(page, "Test jev")
    expect(page.get_by_role("status")).to_have_text("jev accepted the credential.")


def test_a_second_provider_is_connected_and_made_the_default(provider, sign_in):
    page = sign_in("root", operator=True, viewport={"width": 375, "height": 700})
    page.on("dialog", lambda dialog: dialog.accept())
    page.goto("/g/tea/credentials")
    click(page, "Connect a provider", "link")
    page.get_by_label("Provider", exact=True).select_option(label="Ollama")
    page.get_by_label("Address").fill(provider.base_url("openai"))
    click(page, "Connect")
    expect(page.locator("pre").first).to_contain_text("/p/ollama/v1")
    check_looks(page)
    page.goto("/g/tea/credentials")
    click(page, "Make default: ollama")
    expect(page.locator(".row", has_text="ollama").locator(".badge").last).to_have_text("Default")
    check_looks(page)
