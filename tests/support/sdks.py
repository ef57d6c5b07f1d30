"""The official SDKs, changed only in base URL and key."""

import anthropic
import httpx
import openai
from typesafe_sdk import TypeSafeClient

QUESTIONS = {"scam": {"type": "noul", "instructions": "Is the post a scam?"}}
MESSAGES = [{"role": "user", "content": "Hello"}]


class Sdks:
    def __init__(self, url, key):
        self.url, self.key = url, key
        self.jev = TypeSafeClient(api_key=key, base_url=url)
        self.openai = openai.OpenAI(api_key=key, base_url=f"{url}/v1")
        self.anthropic = anthropic.Anthropic(api_key=key, base_url=url)

    def ask_jev(self, state="Claim your prize", **options):
        return self.jev.system_one(state=state, questions=QUESTIONS, **options)

    def chat(self, **options):
        return self.openai.chat.completions.create(model="m", messages=MESSAGES, **options)

    def message(self, **options):
        return self.anthropic.messages.create(
            model="m", messages=MESSAGES, max_tokens=50, **options
        )

    def post(self, path="/v1/chat/completions", headers=None, **body):
        """With no SDK, and so with no retries."""
        headers = {"Authorization": f"Bearer {self.key}"} | (headers or {})
        body = {"model": "m", "messages": MESSAGES} | body
        return httpx.post(self.url + path, json=body, headers=headers, verify=False, timeout=60)
