"""A site with a login, on the test web."""

import secrets
from urllib.parse import parse_qs

from tests.support.web import Reply

FORM = """<form method=post action=/session><input type=hidden name=csrf value={}>
<input name=user><input type=password name=password></form>"""
TO_THE_FORM = Reply(status=302, headers={"Location": "/login?next=/"})


class Site:
    """`pages` are shown to a visitor who is logged in, and `wall` to any other."""

    def __init__(self, web, host="a"):
        self.web, self.host = web, host
        self.password, self.wall, self.refusal = "hunter2", TO_THE_FORM, None
        self.pages, self.sessions = {"/": "<p>Kettle 10"}, set()
        self.login = {"url": self.url("/login"), "fields": {"user": "buyer", "password": self.password}}
        web.route(host, "/robots.txt", Reply(status=404))
        web.route(host, "/login", self._form)
        web.route(host, "/session", self._log_in)
        web.route(host, "/welcome", "<p>Welcome")
        web.route(host, "*", self._page)

    def url(self, path="/"):
        return self.web.url(self.host, path)

    @property
    def tries(self):
        return len(self.web.hits(self.host, "/session"))

    def _form(self, hit):
        token = secrets.token_hex(8)
        return Reply(FORM.format(token), headers={"Set-Cookie": f"csrf={token}"})

    def _log_in(self, hit):
        sent = parse_qs(hit.body.decode())
        if sent.get("csrf") != [_cookie(hit, "csrf")]:
            return Reply(status=403)
        if sent["password"] != [self.password]:
            return self.refusal or self._form(hit)
        self.sessions.add(session := secrets.token_hex(8))
        return Reply(status=302, headers={"Location": "/welcome", "Set-Cookie": f"id={session}; HttpOnly"})

    def _page(self, hit):
        if _cookie(hit, "id") not in self.sessions:
            return self.wall
        page = self.pages.get(hit.path, Reply(status=404))
        return page(hit) if callable(page) else page


def _cookie(hit, name):
    return dict(pair.partition("=")[::2] for pair in hit.headers.get("cookie", "").split("; ")).get(name)
