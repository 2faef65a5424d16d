"""A logged-in crawl presses nothing."""

import threading

import pytest

from pilotfish.entry.client import Client
from pilotfish.extract.forms import login_form
from pilotfish.extract.page import Page
from pilotfish.fetch.cookies import CookieJar
from pilotfish.storage.migrations.targets import upgrade_targets
from pilotfish.urls.actions import ACTS, acting_part, is_taken_back, says_act
from pilotfish.urls.url import parse_link
from tests.fetch.logins.site import Site
from tests.support.rig import fetched, links, run_by_hand
from tests.support.waiting import wait_until
from tests.support.web import Reply

HOME = "https://a.test/"
PAGE = """
<a href=/orders/7>Order 7</a> <a href=/orders/7 data-method=delete>x</a>
<a href=/orders/8 data-method=delete>x</a>
<a href=/x/1>Delete</a> <a href=/x/2><img alt="Add to cart"></a> <a href=/x/3 data-confirm="Sure?">Go</a>
<a href=/x/4 onclick="return confirm('Sure?')">Go</a> <a href=/orders/7/cancel>Stop</a>
<a href="/x/5?_wpnonce=a">Go</a>
<a href=/stains>Remove stains from a teapot</a> <a href=#>Delete</a> <a href=/archive>Archive</a>
"""
SAFE = {"/", "/orders/7", "/stains", "/archive"}


COMMANDS = (
    "Delete|🗑 DELETE|Delete my account|Add to cart|Add to my wish list|Mark all notifications as read|Buy"
    "|In den Warenkorb|Supprimer|Удалить|削除する|Remove from my cart|Set as default shipping address"
)
ON_A_RECORD = "Cancel a booking|Eintrag löschen|Delete this account permanently|Confirm order|Publish post"
TITLES = (
    "|Cart|Archive|How to delete your account|Cancellation policy|Deleted scenes|Follow the money|Del Toro"
    "|Edit|Notas del autor|os.remove"
)


@pytest.mark.parametrize(
    ("path", "acting"),
    [("/x/7", f"{COMMANDS}|{ON_A_RECORD}"), ("/help", COMMANDS), ("/2024/05/news", COMMANDS)],
)
def test_labels_that_act(path, acting):
    labels = f"{COMMANDS}|{ON_A_RECORD}|{TITLES}".split("|")
    assert [each for each in labels if says_act(each, parse_link(path, HOME))] == acting.split("|")


def test_urls_that_act():
    acting = (
        "items/3/delete deleteItem.do?id=3 remove-item/3 ?do=delete ?action=add&id=3 ?add-to-cart=3"
        " delete-account cart/add/3 add_to_cart/3 ?id=3&sectok=abc ?csrfmiddlewaretoken=a ?delete=3"
        " #/items/3/destroy addresses/1/default_for_shipping/ deleteUserAccount?id=3 remove-from-cart/3"
        " cart/change?line=1&quantity=0 orders/7/confirm n/read-all ?action=watch&token=abc ?id=a&do=edit"
    )
    others = (
        "blog/how-to-delete-stains ?do=index ?q=delete deleted checkout-guide cart ?token=abc ciudad-del-este"
        " ?page=2 model blog/remove-stains 2024/05/smoking-ban 2024/05/vote"
    )
    assert [
        each for each in f"{acting} {others}".split() if acting_part(parse_link(each, HOME))
    ] == acting.split()


@pytest.mark.parametrize(
    ("pattern", "path", "is_meant"),
    [
        ("/manual/delete", "/manual/delete", True),
        ("/delete/", "/delete/3", True),
        ("/x/1", "/x/1", True),
        ("/orders/", "/orders/7/cancel", False),
        ("*", "/x/1", False),
        ("/page", "/page?do=delete", False),
    ],
)
def test_only_a_pattern_that_names_a_link_takes_it_back(pattern, path, is_meant):
    assert is_taken_back((pattern,), parse_link(path, HOME)) == is_meant


def asked(web):
    return set(fetched(web, "a")) - {"/login", "/session", "/welcome"}


@pytest.mark.parametrize("way", ["login", "cookie"])
def test_a_logged_in_crawl_skips_and_counts_links_that_act(rig, web, way):
    site = Site(web)
    site.pages = dict.fromkeys((*SAFE, "/x/1"), "<p>Fine") | {"/": PAGE}
    site.sessions.add("mine")
    rights = {"login": site.login} if way == "login" else {"headers": {"Cookie": "id=mine"}}
    rig.crawl(site.url(), **rights)
    assert (asked(web), rig.domain_status(site.url())["skipped_links"]) == (SAFE, {ACTS: 7})
    rig.crawl(site.url(), include=["/", "/x/1"])
    assert asked(web) == SAFE | {"/x/1"}


def test_a_crawl_with_no_rights_follows_them(rig, web):
    web.route("a", "*", PAGE)
    rig.crawl(web.url("a"))
    assert len(asked(web)) == len(SAFE) + 7


@pytest.mark.parametrize("max_pages", [2, 100])
@pytest.mark.parametrize("way", ["add", "edit", "edit while paused"])
def test_a_crawl_that_is_given_rights_presses_nothing_that_it_had_found(rig, web, way, max_pages):
    web.route("a", "*", PAGE)
    url, client, rights = web.url("a"), Client(rig.app), {"headers": {"Cookie": "id=mine"}, "max_pages": 100}
    rig.crawl(url, max_pages=max_pages)
    if way == "edit while paused":
        client.pause(url)
    (client.add if way == "add" else client.edit)(url, **rights)
    client.resume(url)
    rig.wait_until_done()
    assert {hit.path for hit in web.hits() if "cookie" in hit.headers} - {"/robots.txt"} == SAFE


def test_rights_that_are_given_during_a_pass_make_no_old_page_new(rig, web, hook):
    url, client = web.url("a"), Client(rig.app)
    web.route("a", "*", "<p>Fine")
    members = "<a href=/members></a>"
    web.route("a", "/", lambda hit: links(*(f"/{n}" for n in range(6))) + members * ("cookie" in hit.headers))
    rig.crawl(url, every="1d", depth=1, notify=hook.url)
    client.edit(url, delay=0.3)
    client.check(url)
    wait_until(lambda: fetched(web)["/"] == 2)
    client.edit(url, headers={"Cookie": "id=mine"}, delay=0)
    rig.wait_until_done()
    assert fetched(web)["/members"] == 1
    assert [each for each in rig.status()["events"] if each["type"] == "page_added"] == []


def test_a_stranger_gets_a_page_as_the_user_who_watches_it_does(rig, web, hook):
    web.route("a", "*", links("/shared"))
    web.route("a", "/shared", lambda hit: "<p>Member" if "cookie" in hit.headers else "<p>Guest")
    mine, public = web.url("a", "/mine"), web.url("a", "/public")
    for _ in range(2):
        rig.crawl(mine, every="1d", depth=1, notify=hook.url, headers={"Cookie": "id=mine"})
        rig.crawl(public, every="1d", depth=1, notify=hook.url)
    assert len(rig.row(web.url("a", "/shared")).versions) == 1
    assert not any("cookie" in hit.headers for hit in web.hits("a", "/public"))


def test_a_target_that_borrows_a_cookie_keeps_its_own_headers_and_a_pause_changes_nothing(rig, web):
    page, mine, client = web.url("a", "/page"), web.url("a", "/mine"), Client(rig.app)
    web.route("a", "*", links("/page"))
    rig.crawl(mine, every="1d", depth=1, headers={"Cookie": "id=mine"})
    rig.crawl(page, every="1d", headers={"X-Key": "k"})
    client.pause(mine)
    client.check(page)
    rig.wait_until_done()
    sent = [(hit.headers.get("cookie"), hit.headers.get("x-key")) for hit in web.hits("a", "/page")]
    assert sent == [("id=mine", None), ("id=mine", "k"), ("id=mine", "k")]


@pytest.mark.parametrize("order", ["stranger user", "user stranger user"])
def test_a_user_never_gets_a_strangers_session(rig, web, order):
    web.route("a", "*", "<p>Members")
    web.route("a", "/stranger", Reply("<p>Guest", headers={"Set-Cookie": "id=guest"}))
    for who in order.split():
        rig.crawl(web.url("a", f"/{who}"), depth=0, headers={"Cookie": "id=mine"} if who == "user" else {})
    assert [hit.headers["cookie"] for hit in web.hits("a", "/user")] == ["id=mine"] * order.count("user")


@pytest.mark.parametrize(("users", "heirs"), [([], {"/stranger"}), (["a"], {"/a"}), (["a", "b"], set())])
@pytest.mark.parametrize("schedule", [{"every": "1d"}, {"cron": "0 9 * * *"}])
def test_the_cookies_that_the_first_release_shared_go_to_the_only_user(idle_rig, users, heirs, schedule):
    client = Client(idle_rig.app)
    client.add("http://a.test/stranger", **schedule)
    for user in users:
        client.add(f"http://a.test/{user}", every="1d", headers={"Cookie": f"user={user}"})
    with run_by_hand(idle_rig.app, "a.test") as state:
        state.jars[""] = CookieJar([["a.test", "/", "id", "old", True, False, None]])
    with run_by_hand(idle_rig.app, "a.test") as state:
        specs = {target.spec.url.path: target.spec for target in state.targets.values()}
        assert {path for path, spec in specs.items() if state.jar_for("", spec).dump()} == heirs


@pytest.mark.parametrize("has_a_single_crawl", [False, True])
def test_the_cookies_that_the_first_release_kept_past_their_targets_are_dropped(idle_rig, has_a_single_crawl):
    client = Client(idle_rig.app)
    if has_a_single_crawl:
        client.add("http://a.test/stranger")
    client.add("http://a.test/mine", every="1d", headers={"Cookie": "id=mine"})
    client.remove("http://a.test/mine")
    with run_by_hand(idle_rig.app, "a.test") as state:
        state.jars[""] = CookieJar([["a.test", "/", "id", "old", True, False, None]])
    client.add("http://a.test/stranger", every="1d")
    with run_by_hand(idle_rig.app, "a.test") as state:
        [stranger] = state.targets.values()
        assert state.jar_for("", stranger.spec).dump() == []


def test_a_strangers_crawl_gets_neither_a_users_session_nor_the_links_that_act_for_them(rig, web):
    own = links("/logout?sid=abc", "/more") + '<a href="/x/1?t=abc">Delete</a>'
    web.route("a", "*", links("/page"))
    web.route("a", "/page", lambda hit: Reply(own, headers={"Set-Cookie": "id=renewed"}))
    rig.crawl(web.url("a", "/page"), every="1d", headers={"Cookie": "id=mine"})
    rig.crawl(web.url("a"))
    assert asked(web) == {"/", "/page", "/more"}
    assert {hit.path for hit in web.hits() if "cookie" in hit.headers} <= {"/robots.txt", "/page"}
    assert "id=renewed" in web.hits("a", "/page")[-1].headers["cookie"]


def test_a_page_that_was_on_its_way_to_a_stranger_is_fetched_again_for_the_user(rig, web):
    began, may_end = threading.Event(), threading.Event()

    def slow(hit):
        began.set()
        may_end.wait(20)
        return links("/members") if "cookie" in hit.headers else "<p>Guest"

    web.route("a", "*", links("/slow"))
    web.route("a", "/slow", slow)
    rig.add(web.url("a"), concurrency=2)
    assert began.wait(20)
    Client(rig.app).edit(web.url("a"), headers={"Cookie": "id=mine"})
    wait_until(lambda: fetched(web)["/"] == 2)
    may_end.set()
    rig.wait_until_done()
    assert "/members" in asked(web)


def test_a_retry_does_not_count_what_failed_before_the_crawl_had_rights(rig, web):
    web.route("a", "/", "<a href=/x/1>Delete</a>")
    rig.crawl(web.url("a"))
    client = Client(rig.app)
    assert client.retry() == 1
    rig.crawl(web.url("a"), headers={"Cookie": "id=mine"})
    assert client.retry() == 0


def test_an_older_crawl_does_not_revisit_what_it_pressed(idle_rig, web, hook):
    rig, site = idle_rig, Site(web)
    site.pages = {"/": "<a href=/x/1><img></a><a href=/more>More</a>", "/x/1": "<p>Done", "/more": "<p>More"}
    with rig.start():
        rig.crawl(site.url(), login=site.login, every="1d", depth=2, notify=hook.url)
    upgrade_targets(rig.store(site.url()).rows)
    site.pages["/"] = site.pages["/"].replace("<img>", "<img title=Delete>")
    rig.start()
    rig.crawl(site.url())
    assert ([fetched(web, "a")[path] for path in ("/x/1", "/more")], hook.alerts) == ([1, 2], [])


@pytest.mark.parametrize(
    ("buttons", "sent"),
    [
        (
            "<button name=f formaction=/reset>Forgot your password?</button><button name=go>Log in</button>",
            "go",
        ),
        ("<input type=submit name=r value=Registrieren><input type=submit name=go value=Weiter>", "go"),
        ("<button name=g>Sign in with Example</button><button name=go>Sign in</button>", "go"),
        ("<button name=help>?</button><button name=go>→</button><button name=other>→</button>", "go"),
        ("<button name=f>Forgot your password?</button><button type=button>Log in</button>", None),
        ("<button name=login_example>Example</button><button name=go>Log in</button>", "go"),
        ("<button name=c>Send me a code</button><button name=go>Continue</button>", "go"),
        ("<button name=go>Log in with password</button>", "go"),
    ],
)
def test_the_button_that_logs_in_is_pressed(buttons, sent):
    html = f"<form method=post action=/in><input name=u><input type=password name=p>{buttons}</form>"
    form = login_form(Page(HOME, html.encode(), "text/html"), ["u", "p"])
    assert (form.action, [name for name, _ in form.values]) == (HOME + "in", ["u", "p", *[sent] * bool(sent)])
