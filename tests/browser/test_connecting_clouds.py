import pytest
from playwright.sync_api import expect

from attempts.sandbox.clouds import service_account
from guilds import providers
from tests.browser.test_connecting import check_looks, paste
from tests.browser.test_journeys import click


def choose(page, label):
    page.goto("/g/tea/connect")
    page.get_by_label("Provider", exact=True).select_option(label=label)


def make_the_call(page, **replacing):
    curl = page.locator("pre").last.inner_text()
    for placeholder, value in replacing.items():
        curl = curl.replace(placeholder, value)
    paste(curl)
    expect(page.get_by_role("status")).to_contain_text("has arrived")
    expect(page.get_by_role("status")).to_contain_text("USD")
    check_looks(page)


def test_azure_asks_for_its_address_and_for_a_deployment(guild, sandbox, sign_in):
    page = sign_in("root", operator=True, viewport={"width": 375, "height": 700})
    choose(page, "Azure OpenAI")
    page.get_by_label("The provider's key").fill("azure-real")
    click(page, "Connect")
    expect(page.get_by_label("Address")).to_be_focused()
    expect(page.get_by_text("Your resource's endpoint")).to_be_visible()
    page.get_by_label("Address").fill(f"{sandbox.url}/openai/v1/")
    click(page, "Connect")
    expect(page.get_by_text("provider alias azure")).to_be_visible()
    make_the_call(page, DEPLOYMENT="gpt-4o")


def test_an_admin_pastes_a_service_accounts_file(guild, sandbox, sign_in):
    providers.add_from_preset("vertex", "vertex", "test", base_url=sandbox.url, list_prices=True)
    page, file = (
        sign_in("alice", "admin", viewport={"width": 900, "height": 500}),
        service_account(),
    )
    choose(page, "vertex")
    expect(page.get_by_text("service account's key file")).to_be_visible()

    def submit(text):
        page.get_by_label("The provider's key").focus()
        page.keyboard.insert_text(text)
        click(page, "Connect")

    submit(file[:300])
    expect(page.get_by_role("alert")).to_contain_text("not a service account's key file")
    assert "PRIVATE KEY" not in page.content()
    submit(file)
    make_the_call(page)
    assert "/projects/sandbox/" in sandbox.seen[0].request.path


@pytest.mark.parametrize(
    ("label", "secret", "variable"),
    [
        ("Gemini API", "AIza-real", "GOOGLE_GEMINI_BASE_URL"),
        ("Amazon Bedrock", "AKIAREAL:se/cret", "AWS_ENDPOINT_URL_BEDROCK_RUNTIME"),
    ],
)
def test_a_preset_leads_to_a_priced_call(guild, sandbox, sign_in, label, secret, variable):
    page = sign_in("root", operator=True, viewport={"width": 900, "height": 500})
    choose(page, label)
    page.get_by_label("Address").fill(sandbox.url)
    page.get_by_label("The provider's key").fill(secret)
    click(page, "Connect")
    expect(page.locator("pre").first).to_contain_text(variable)
    make_the_call(page)
