"""Forms as a browser holds them, to be sent later, twice, or twice at once."""

import re
from concurrent.futures import ThreadPoolExecutor

import httpx


class Visitor(httpx.Client):
    """A browser with no scripts, on the real server."""

    def __init__(self, server, **options):
        super().__init__(base_url=server, headers={"Origin": server}, timeout=60, **options)

    def sign_in(self, name, password="correct horse"):
        return self.open("/accounts/login/", login=name, password=password).send()

    def open(self, path, **fields):
        page = self.get(path, follow_redirects=True)
        token = re.search(r'"csrfmiddlewaretoken" value="(\w+)"', page.text)[1]
        return Filled(self, page.url, fields | {"csrfmiddlewaretoken": token})


class Filled:
    def __init__(self, visitor, url, fields):
        self.visitor, self.url, self.fields = visitor, url, fields

    def send(self, files=None, **changes):
        return self.visitor.post(self.url, data=self.fields | changes, files=files)

    def send_unanswered(self):
        """As the first click of two: the browser never takes its answer, nor its cookies."""
        with Visitor(str(self.visitor.base_url), cookies=dict(self.visitor.cookies)) as twin:
            return twin.post(self.url, data=self.fields)

    def send_together(self, times=4):
        with ThreadPoolExecutor(times) as pool:
            return list(pool.map(lambda _: self.send_unanswered(), range(times)))
