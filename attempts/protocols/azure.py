"""Azure OpenAI: OpenAI's routes, with a deployment's name for the model."""

from attempts.protocols.openai import OpenAi
from attempts.protocols.openai.routes import ROUTES
from attempts.protocols.protocol import Outgoing

API_VERSION = "2025-04-01-preview"  # Its SDK needs one. This one has Responses.


class Azure(OpenAi):
    name = "azure"
    label = "Azure OpenAI"
    mount = "/openai(?:/v1|/deployments/{model})?"
    usual_mount = "/openai/v1"
    sdk_headers = ("api-key",)
    base_path = ""
    base_url_variable = "AZURE_OPENAI_ENDPOINT"
    key_variable = "AZURE_OPENAI_API_KEY"

    def address(self, outgoing: Outgoing) -> None:
        """The portal shows a resource's address both with and without the mount."""
        outgoing.base_url = outgoing.base_url.removesuffix("/v1").removesuffix("/openai")

    def authenticate(self, outgoing: Outgoing, secret: str) -> None:
        if secret.count(".") == 2:  # An Entra token, which is a JWT.
            super().authenticate(outgoing, secret)
        else:
            outgoing.headers["api-key"] = secret

    def sdk_settings(self, url: str, key: str, preset: str) -> dict[str, str]:
        return super().sdk_settings(url, key, preset) | {"OPENAI_API_VERSION": API_VERSION}


AZURE = Azure(*ROUTES)
