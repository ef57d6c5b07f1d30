"""A form acts once. Sent again, by a double click or a reload, it gets the first answer again.

Django masks the CSRF token afresh for each page, so the token and the fields together name one
sending of one form. No view or template has to do anything.
"""

import hashlib
import logging
import re
import time
import zlib
from base64 import urlsafe_b64encode
from collections.abc import Callable
from datetime import timedelta
from typing import Any

import msgspec
from cryptography.fernet import Fernet
from django.conf import settings
from django.contrib.sessions.models import Session
from django.db import Error as DatabaseError
from django.db import IntegrityError, InterfaceError, OperationalError, connection
from django.http import HttpRequest, HttpResponse

from costledger import clock, keyring
from costledger.errors import Conflict
from costledger.http.errors import as_refusal, respond
from costledger.http.middleware import Handler
from guilds.models import Submission

logger = logging.getLogger(__name__)

TOKEN_FIELD = "csrfmiddlewaretoken"
MASKED_TOKEN_LENGTH = 64
WAIT_SECONDS = 30
POLL_SECONDS = 0.05
# A page may hold a new key. A redirect holds only news, which soon stops being true.
PAGE_LIFETIME = timedelta(hours=1)
REDIRECT_LIFETIME = timedelta(minutes=1)
_WRITE = re.compile(r"\s*(INSERT|UPDATE|DELETE)", re.IGNORECASE)


class Answer(msgspec.Struct):
    status: int
    headers: dict[str, str]
    cookies: list[str]
    body: bytes
    session_before: str
    session_after: str  # Another one, if the form signed its sender in.

    @classmethod
    def of(cls, response: HttpResponse, session: str) -> "Answer":
        cookies = [cookie.OutputString() for cookie in response.cookies.values()]
        renewed = response.cookies.get(settings.SESSION_COOKIE_NAME)
        after = session if renewed is None else renewed.value
        headers, body = dict(response.headers), zlib.compress(response.content)
        return cls(response.status_code, headers, cookies, body, session, after)

    def is_for(self, session: str) -> bool:
        is_same = session in (self.session_before, self.session_after)
        return is_same and _is_live(self.session_after)

    @property
    def lifetime(self) -> timedelta:
        return REDIRECT_LIFETIME if "Location" in self.headers else PAGE_LIFETIME

    def response(self) -> HttpResponse:
        body = zlib.decompress(self.body)
        response = HttpResponse(body, status=self.status, headers=self.headers)
        for cookie in self.cookies:
            response.cookies.load(cookie)
        return response


def _is_live(session: str) -> bool:
    return Session.objects.filter(pk=session, expire_date__gt=clock.now()).exists()


def _content_of(request: HttpRequest) -> str:
    files = []
    for field, uploads in request.FILES.lists():
        for upload in uploads:
            digest = hashlib.sha256()
            for chunk in upload.chunks():
                digest.update(chunk)
            upload.seek(0)
            files.append((field, upload.name, digest.hexdigest()))
    return ascii((request.get_full_path(), list(request.POST.lists()), files))


class _Sending:
    def __init__(self, request: HttpRequest) -> None:
        content = _content_of(request)
        self._digest = keyring.derive(content, "submission").hex()
        self._row = Submission.objects.filter(digest=self._digest)
        # The key is stored nowhere: only the browser that sent the form can open its answer.
        self._cipher = Fernet(urlsafe_b64encode(keyring.derive(content, "answer")))
        self._session = request.COOKIES.get(settings.SESSION_COOKIE_NAME, "")
        self._has_written = False
        self.is_first = False

    def earlier_response(self) -> HttpResponse | None:
        """Waits for an earlier sending to end. If there is none, this becomes the first."""
        has_session = _is_live(self._session)  # A stranger must not be able to make us write.
        deadline = time.monotonic() + WAIT_SECONDS
        while time.monotonic() < deadline:
            earlier = self._row.first()
            if earlier is None and (not has_session or self._claim()):
                return None
            if earlier and earlier.sealed_answer:
                return self._repeat(earlier)
            time.sleep(POLL_SECONDS)
        detail = "This form was sent already, and that has not ended. Look whether it took effect."
        raise Conflict("already_sent", detail)

    def _claim(self) -> bool:
        try:
            Submission.objects.create(digest=self._digest)
        except IntegrityError:
            return False
        self.is_first = True
        return True

    def _repeat(self, earlier: Submission) -> HttpResponse | None:
        answer = msgspec.msgpack.decode(self._cipher.decrypt(earlier.sealed_answer), type=Answer)
        if not answer.is_for(self._session):
            return None
        if clock.now() - earlier.at > answer.lifetime:
            detail = f"This form was sent at {earlier.at:%Y-%m-%d %H:%M} UTC, and acts only once."
            raise Conflict("already_sent", detail)
        return answer.response()

    def notice_writes(self, execute: Callable[..., Any], sql: str, *args: Any) -> Any:
        self._has_written |= bool(_WRITE.match(sql))
        return execute(sql, *args)

    def end(self, response: HttpResponse) -> None:
        """A refusal, a preview or a download is forgotten, so that a reload brings it up to date."""
        has_acted = self._has_written or response.has_header("Location")
        try:
            if has_acted and response.status_code < 400 and not response.streaming:
                answer = msgspec.msgpack.encode(Answer.of(response, self._session))
                self._row.update(sealed_answer=self._cipher.encrypt(answer).decode())
            else:
                self._row.delete()
        except DatabaseError:  # The response must still go out: it may hold a new key.
            logger.warning("The answer to a form could not be kept.")


def acts_once(get_response: Handler) -> Handler:
    """Middleware. It stands outside sessions and messages, and so repeats their cookies too."""

    def middleware(request: HttpRequest) -> HttpResponse:
        is_form = request.method == "POST" and not request.path.startswith("/api/")
        if not is_form or len(request.POST.get(TOKEN_FIELD, "")) != MASKED_TOKEN_LENGTH:
            return get_response(request)
        sending = _Sending(request)
        try:
            if (earlier := sending.earlier_response()) is not None:
                return earlier
        except (Conflict, OperationalError, InterfaceError) as error:
            refusal: Any = as_refusal(error)
            return respond(request, refusal)
        with connection.execute_wrapper(sending.notice_writes):
            response = get_response(request)
        if sending.is_first:
            sending.end(response)
        return response

    return middleware
