"""A form that takes spreadsheets, and asks where one has two meanings."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django import forms
from django.core.cache import cache
from django.core.files.uploadedfile import SimpleUploadedFile
from django.http import HttpRequest
from django.utils.datastructures import MultiValueDict

from costledger import wire
from costledger.spreadsheets.answers import Ambiguous, Answers, answering
from guilds.pages.forms import Form

KEPT_MINUTES = 10

_Uploads = dict[str, list[tuple[str, bytes]]]  # Each field's files, by name and content.


def _digest(uploads: _Uploads) -> str:
    digest = hashlib.sha256()
    for field in sorted(uploads):
        for _, content in uploads[field]:
            digest.update(content)
    return digest.hexdigest()


class TableForm(Form):
    """Read the files inside `showing_refusals`.

    A browser cannot be handed a file back, so while a question is open its files wait in the cache.
    """

    def __init__(self, request: HttpRequest, **kwargs: Any) -> None:
        super().__init__(request, **kwargs)
        self._cache_key = f"upload:{request.user.pk}:{request.path}"
        self._asked_about = self.data.get("asked_about")
        if self._asked_about and not self.files:
            kept: _Uploads = cache.get(self._cache_key, {})
            if _digest(kept) == self._asked_about:
                self.files = MultiValueDict(
                    {
                        field: [SimpleUploadedFile(*f) for f in files]
                        for field, files in kept.items()
                    }
                )

    def clean(self) -> None:
        if self._asked_about and not self.files:
            raise forms.ValidationError("The file is no longer kept. Choose it again.")

    def _uploads(self) -> _Uploads:
        def whole(file: Any) -> tuple[str, bytes]:
            content = b"".join(file.chunks())
            file.seek(0)
            return file.name, content

        return {field: list(map(whole, self.files.getlist(field))) for field in self.files}

    def _answers(self) -> dict[str, str]:
        """Those about one file say nothing of the next."""
        if not self._asked_about or self._asked_about != _digest(self._uploads()):
            return {}
        return {name: self.data[name] for name in Answers.__struct_fields__ if self.data.get(name)}

    @contextmanager
    def showing_refusals(self) -> Iterator[None]:
        given = self._answers()
        with super().showing_refusals():
            try:
                with answering(wire.Changes.of(Answers, **given).values):
                    yield
            except Ambiguous as doubt:
                self._ask(doubt, given)

    def _ask(self, doubt: Ambiguous, given: dict[str, str]) -> None:
        uploads, question = self._uploads(), doubt.question
        cache.set(self._cache_key, uploads, KEPT_MINUTES * 60)
        data = self.data.copy()  # type: ignore[attr-defined]
        for name, value in (given | {"asked_about": _digest(uploads), question.name: ""}).items():
            self.fields[name], data[name] = forms.CharField(widget=forms.HiddenInput), value
        self.data = data
        self.fields[question.name] = forms.ChoiceField(
            label=question.text,
            choices={"": "Choose", **question.choices},
            help_text=doubt.detail,
        )
        self.order_fields([question.name])
        for name, files in uploads.items():
            if name in self.fields:
                names = ", ".join(file_name for file_name, _ in files)
                self.fields[name].required = False
                self[
                    name
                ].help_text = f"{names} is kept for {KEPT_MINUTES} minutes while you answer."
