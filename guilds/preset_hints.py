"""What to tell someone who connects a provider that takes more than a key."""

from typing import NamedTuple


class Hints(NamedTuple):
    secret: str = ""
    address: str = "Only if it is not the usual one."
    afterwards: str = ""


_BY_PRESET = {
    "vertex": Hints(
        secret="It takes an express key, or the whole text of a service account's key file.",
        address="Only for a region, such as https://europe-west4-aiplatform.googleapis.com",
        afterwards="Unset GOOGLE_CLOUD_PROJECT and GOOGLE_CLOUD_LOCATION, and name neither in "
        "code. With one of them, the SDK sends its own Google credentials in place of this key.",
    ),
    "azure": Hints(
        address="Your resource's endpoint, such as https://NAME.openai.azure.com",
        afterwards="A call names a deployment in place of a model. Under a budget, an operator "
        "must first say which model that is: costledger provider alias {provider} DEPLOYMENT MODEL",
    ),
    "bedrock": Hints(
        secret="It takes a Bedrock API key, or an access key as ID:SECRET.",
        address="Only for another region, such as https://bedrock-runtime.eu-west-1.amazonaws.com",
        afterwards="Unset AWS_BEARER_TOKEN_BEDROCK unless it is set here: boto3 would prefer it. "
        "If your bot also calls other AWS services, pass these settings to its Bedrock client in "
        "code, and do not export them.",
    ),
}


def hints_for(preset_name: str) -> Hints:
    return _BY_PRESET.get(preset_name, Hints())
