import pytest

from guilds import providers
from tests.support.reports import words


@pytest.mark.parametrize(
    ("protocol", "preset", "advice"),
    [
        ("gemini", "vertex", "Unset GOOGLE_CLOUD_PROJECT"),
        ("azure", "azure", "costledger provider alias cloud DEPLOYMENT MODEL"),
        ("azure", "azure", "one of your deployments in place of DEPLOYMENT"),
        ("bedrock", "bedrock", "do not export them"),
    ],
)
def test_what_was_said_on_connecting_stays(sandbox, visit, protocol, preset, advice):
    url = sandbox.base_url(protocol)
    providers.save_provider("cloud", protocol, url, "test", new=True, preset=preset)
    providers.set_credential("tea", "cloud", "sandbox", "test")
    assert advice in words(visit("setup"))
