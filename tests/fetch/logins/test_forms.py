"""Reading a login's file and its form, and when its password may be sent."""

import asyncio
from urllib.parse import parse_qsl

import pytest

from pilotfish.crawl.frontier.login_sessions import LoginSession
from pilotfish.fetch.login import LoginForm
from pilotfish.fetch.messages import Response
from pilotfish.model.logins import read_login, read_login_file
from pilotfish.model.masks import unmasked
from pilotfish.model.settings import TargetSettings
from pilotfish.runtime.errors import InputError, PilotfishError
from pilotfish.urls.logouts import logs_out
from pilotfish.urls.url import parse_url

URL = "https://a.test/login"
LOGIN = read_login({"url": URL, "fields": {"user": "buyer", "password": " hunter2"}})
INPUTS = "<input name=user><input type=password name=password>"
GIVEN = [("user", "buyer"), ("password", " hunter2")]


def log_in(page, sent, status=200, body="<p>Welcome", location=None):
    async def send(url, request):
        if request.body:
            sent.append((url.href, parse_qsl(request.body.decode(), keep_blank_values=True)))
            return Response(status, {"content-type": "text/html"}, body.encode(), location, 0, 0, False)
        is_form = url.href == URL
        return Response(200 if is_form else 404, {}, f"<html>{page}".encode() * is_form, None, 0, 0, False)

    return asyncio.run(LoginForm(LOGIN, parse_url(URL), send, asyncio.to_thread).log_in({}))


def test_the_form_is_sent_as_a_browser_sends_it():
    page = f"""<form action=/search><input name=q></form>
    <form method=post action=/register>{INPUTS}<input type=password name=again></form>
    <form method=POST action=session id=f>{INPUTS}<input type=hidden name=csrf value="a&amp;b">
    <input type=checkbox name=stay checked><input type=checkbox name=news><input name=old value=1 disabled>
    <select name=shop><option>UK<option value=de selected>DE</select><input name=trap>
    <button name=do value=login>Go</button><button name=do value=reset>Forgot</button></form>
    <input type=hidden form=f name=outside value=1>"""
    assert log_in(page, sent := [], 302, location="/no-such-page")
    kept = {"csrf": "a&b", "stay": "on", "shop": "de", "trap": "", "do": "login", "outside": "1"}
    assert sent == [("https://a.test/session", [*kept.items(), *GIVEN])]
    log_in(f"<table><form method=post><tr><td>{INPUTS}</td></tr></form></table>", sent := [])
    assert sent == [(URL, GIVEN)]


@pytest.mark.parametrize(
    ("page", "problem"),
    [
        ("<form method=post><input name=email><input type=password name=password>", "are email, password"),
        (f"<form method=post>{INPUTS}<input type=password name=pin>", "are user, password, pin"),
        ("<div id=root></div>", "before JavaScript runs"),
        (f"<form>{INPUTS}", "not sent by POST"),
        (f"<form method=post action=http://a.test/>{INPUTS}", "without https"),
        (f"<form method=post action=https://nota.test/>{INPUTS}", "another site"),
    ],
)
def test_the_password_is_kept_from_a_form_that_does_not_fit(page, problem):
    with pytest.raises(PilotfishError, match=problem):
        log_in(page, sent := [])
    assert sent == []


def test_refusals_and_what_only_looks_like_one():
    page = f"<form method=post>{INPUTS}</form>"
    for answer in ({"status": 422}, {"body": page}, {"status": 303, "location": URL}):
        with pytest.raises(PilotfishError, match="refused"):
            log_in(page, [], **answer)
    assert not log_in(page, [], body=f"<form method=post action=/profile>{INPUTS}</form>")
    with pytest.raises(PilotfishError, match="another site"):
        log_in(page, [], 307, location="https://b.test/")


def test_each_refusal_doubles_the_pause_up_to_a_day():
    session, pauses = LoginSession("key"), []
    for _ in range(9):
        now = session.retry_at
        session.sends_password(now)
        session.refused("no", now)
        pauses.append((session.retry_at - now) / 60)
    assert pauses == [15, 30, 60, 120, 240, 480, 960, 1440, 1440]


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        (f'url = "{URL}"\n[fields]\npassword = hunter2', "not valid TOML.*line 3"),
        (f'url = "{URL}"\npassword = "hunter2"', "form values go in fields"),
        (f'url = "{URL}"\n[fields]\npin = 1234', 'value of "pin" in quotes'),
        (f'url = "{URL}"\n[fields]\np = "hunter2"\nlogged_out = "a"', "move it above"),
        (f'[fields]\np = "hunter2"\nurl = "{URL}"', "url is missing"),
        (f'url = "{URL}"\nlogged_out = "a[["\n[fields]\np = "hunter2"', "not a CSS selector"),
        (f'url = "{URL}"\n[fields]\np = "${{HOME}}"', "PILOTFISH_SECRET_NAME"),
        ('url = "https://me:hunter2@a.test/"\n[fields]\np = "x"', "credentials in fields"),
    ],
)
def test_a_bad_file_is_refused_without_its_password(text, problem):
    with pytest.raises(InputError, match=problem) as caught:
        read_login_file(text)
    assert "hunter2" not in str(caught.value)


def test_a_listing_shows_all_but_the_values():
    masked = {"url": URL, "logged_out": "input[type=password]", "fields": {"user": "***", "password": "***"}}
    assert TargetSettings(login=LOGIN).public()["login"] == masked


def test_links_that_log_out():
    out = "logout Account/LogOff users/sign_out wp-login.php?action=logout doLogout.do d%C3%A9connexion"
    others = "blog/outdoors catalog-out design-outlet signs login dialog_off"
    assert [path for path in f"{out} {others}".split() if logs_out(parse_url(path, URL))] == out.split()


def test_a_mask_keeps_the_password_only_for_its_own_form():
    listed = TargetSettings(login=LOGIN).public()["login"]
    assert unmasked({"login": listed}, {"login": LOGIN}) == {"login": LOGIN}
    with pytest.raises(InputError, match="not sent to another site"):
        unmasked({"login": listed | {"url": "https://b.test/"}}, {"login": LOGIN})
