"""What the sandbox keeps: files, other objects, and work that has ended by the time it is read."""

from typing import Any

import msgspec

from attempts.protocols.openai.routes import BATCH
from attempts.sandbox import answers

MAX_OBJECTS = 50  # The oldest go, so that a load test cannot fill the memory.

Fields = dict[str, Any]


class Store:
    def __init__(self) -> None:
        self.objects: dict[str, Fields] = {}
        self.contents: dict[str, bytes] = {}
        self.is_paused = False  # No work ends meanwhile.
        self._endings: dict[str, Fields] = {}

    def add(self, made: Fields, content: bytes = b"", ending: Fields | None = None) -> Fields:
        self.objects[made["id"]], self.contents[made["id"]] = made, content
        self._endings[made["id"]] = ending or {}
        if len(self.objects) > MAX_OBJECTS:
            self.delete(next(iter(self.objects)))
        return made

    def read(self, object_id: str) -> Fields:
        if not self.is_paused:
            self.objects[object_id] |= self._endings[object_id]
        return self.objects[object_id]

    def cancel(self, object_id: str) -> Fields:
        self._endings[object_id] = {"status": "cancelled", "processing_status": "ended"}
        self.objects[object_id] |= self._endings[object_id]
        return self.objects[object_id]

    def delete(self, object_id: str) -> Fields:
        del self.objects[object_id], self.contents[object_id], self._endings[object_id]
        return {"id": object_id, "deleted": True}

    def add_file(self, content: bytes) -> Fields:
        return self.add(
            {"id": answers.new_id("file"), "object": "file", "bytes": len(content)}, content
        )

    def add_in_background(self, response: Fields) -> Fields:
        return self.add(
            response | {"status": "queued", "output": [], "usage": None}, ending=response
        )

    def add_file_batch(self, asked: Fields) -> Fields:
        endpoint = BATCH.endpoint_at(asked["endpoint"])
        items = map(msgspec.json.decode, self.contents[asked["input_file_id"]].splitlines())
        lines = [
            {
                "custom_id": item["custom_id"],
                "response": {"status_code": 200, "body": _answer(endpoint.name, item["body"])},
            }
            for item in items
            if endpoint
        ]
        output = self.add_file(msgspec.json.Encoder().encode_lines(lines))
        ending = {
            "status": "completed",
            "output_file_id": output["id"],
            "request_counts": {"completed": len(lines)},
        }
        made = asked | {"id": answers.new_id("batch"), "object": "batch", "status": "validating"}
        return self.add(made, ending=ending)

    def add_message_batch(self, asked: Fields, url: str) -> Fields:
        lines = [
            {
                "custom_id": item["custom_id"],
                "result": {"type": "succeeded", "message": _answer("messages", item["params"])},
            }
            for item in asked["requests"]
        ]
        made = {
            "id": answers.new_id("msgbatch"),
            "processing_status": "in_progress",
            "results_url": None,
        }
        ending = {
            "processing_status": "ended",
            "results_url": f"{url}/{made['id']}/results",
            "request_counts": {"succeeded": len(lines)},
        }
        return self.add(made, msgspec.json.Encoder().encode_lines(lines), ending)


def _answer(endpoint: str, request: Fields) -> Fields:
    tokens = max(len(msgspec.json.encode(request)) // 4, 1)
    return answers.whole(endpoint, request, answers.usage_for(endpoint, tokens))
