"""Amazon Bedrock's runtime."""

import re
from functools import lru_cache
from typing import Any
from urllib.parse import quote, urlsplit

from attempts.protocols.bedrock.converse import Converse
from attempts.protocols.bedrock.invoke import Invoke
from attempts.protocols.protocol import Outgoing, Protocol
from attempts.protocols.routes import PASSES, REALTIME, Route
from attempts.values.completion import AUTHENTICATION_FAILED
from costledger import cloud_keys

USUAL_REGION = "us-east-1"

_REGION = re.compile(r"\.([a-z]{2,4}(?:-[a-z]+)+-\d+)\.")
_EXCEPTIONS = {
    401: "UnrecognizedClientException",
    403: "AccessDeniedException",
    404: "ResourceNotFoundException",
    408: "ModelTimeoutException",
    424: "ModelErrorException",
    429: "ThrottlingException",
    502: "ServiceUnavailableException",
    503: "ServiceUnavailableException",
    504: "ModelTimeoutException",
}
# It answers 403 both to a bad key and to a model that a good one may not call.
_BAD_KEY = re.compile(
    b"security token included in the request is|signature we calculated|Authentication failed"
    b"|Invalid API Key|Bearer Token has expired"
)


class Bedrock(Protocol):
    name = "bedrock"
    label = "Amazon Bedrock"
    mount = usual_mount = "/model"
    sdk_headers = ("amz-sdk-invocation-id",)
    base_url_variable = "AWS_ENDPOINT_URL_BEDROCK_RUNTIME"
    key_variable = "AWS_ACCESS_KEY_ID"

    def load(self, secret: str) -> None:
        import botocore.eventstream  # noqa: F401

        if cloud_keys.key_pair_in(secret):
            _signer(secret, USUAL_REGION)

    def authenticate(self, outgoing: Outgoing, secret: str) -> None:
        """The caller's signature was for our host, and with no real secret."""
        headers = outgoing.headers
        for name in [name for name in headers if name.startswith("x-amz-")]:
            del headers[name]
        if not cloud_keys.key_pair_in(secret):
            super().authenticate(outgoing, secret)
            return
        from botocore.awsrequest import AWSRequest

        signed = AWSRequest(outgoing.method, outgoing.url, data=outgoing.body)
        _signer(secret, _region_of(outgoing.base_url)).add_auth(signed)
        headers.update(signed.headers.items())

    def sdk_settings(self, url: str, key: str, preset: str) -> dict[str, str]:
        addresses = dict.fromkeys((self.base_url_variable, "ANTHROPIC_BEDROCK_BASE_URL"), url)
        # boto3 sends no bearer token to an http:// address, so there the key stands as a key's id.
        as_key_pair = {self.key_variable: key, "AWS_SECRET_ACCESS_KEY": "unused"}
        keys = {"AWS_BEARER_TOKEN_BEDROCK": key} if url.startswith("https:") else as_key_pair
        return addresses | keys | {"AWS_DEFAULT_REGION": USUAL_REGION}

    def minimal_request(self, model: str, preset: str) -> tuple[str, dict[str, Any]]:
        messages = [{"role": "user", "content": [{"text": "Hi"}]}]
        body = {"messages": messages, "inferenceConfig": {"maxTokens": 16}}
        return f"/model/{quote(model, safe='')}/converse", body

    def error_fields(self, status: int, code: str, message: str) -> dict[str, Any]:
        return {"message": message}

    def error_headers(self, status: int) -> dict[str, str]:
        return {"x-amzn-errortype": _EXCEPTIONS.get(status, "ValidationException")}

    def http_error(self, status: int, body: bytes) -> str:
        if status == 403 and _BAD_KEY.search(body):
            return AUTHENTICATION_FAILED
        return super().http_error(status, body)


@lru_cache(maxsize=256)
def _region_of(base_url: str) -> str:
    found = _REGION.search(urlsplit(base_url).hostname or "")
    return found[1] if found else USUAL_REGION


@lru_cache(maxsize=1024)
def _signer(secret: str, region: str) -> Any:
    from botocore.auth import SigV4Auth  # Keeps an idle server small.
    from botocore.credentials import Credentials

    return SigV4Auth(Credentials(*cloud_keys.key_pair_in(secret) or ()), "bedrock", region)


CONVERSE, INVOKE = Converse(), Invoke()

BEDROCK = Bedrock(
    Route("POST", "/{arn}/converse", CONVERSE),
    Route("POST", "/{arn}/converse-stream", CONVERSE),
    Route("POST", "/{arn}/invoke", INVOKE),
    Route("POST", "/{arn}/invoke-with-response-stream", INVOKE),
    Route("POST", "/{arn}/count-tokens", PASSES),
    Route("POST", "/{arn}/invoke-with-bidirectional-stream", REALTIME),
)
