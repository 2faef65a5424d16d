"""Proxies and tokens are managed in the browser, and only by those who may."""

import re

from playwright.sync_api import expect

from pilotfish.entry.host.gate import Gate
from tests.entry.dashboard.using import answer, both_widths, click, faults, field, region, row, visit
from tests.entry.http.hosting import HttpHost, app_on
from tests.support.proxy import HttpProxy
from tests.support.real_proxies import free_port
from tests.support.web import Reply


@both_widths
def test_proxies_are_added_checked_and_removed(page, rig, running, web):
    web.route("site", "/", "A page")
    with HttpProxy(credentials=("me", "s3cret")) as proxy:
        good, dead = f"127.0.0.1:{proxy.port}", f"127.0.0.1:{free_port()}"
        visit(page, running, "proxies")
        field(page, "Proxies, one on each line").fill(f"{proxy.url}\nnot a proxy")
        click(page, "Add proxies")
        expect(page.locator("small.problems")).to_contain_text("line 2")
        page.locator("textarea").fill(f"{proxy.url}\nhttp://{dead}")
        click(page, "Add proxies")
        expect(page.locator("[data-label=Health]")).to_have_text(["untried"] * 2)
        expect(page.locator("textarea")).to_have_value("")
        field(page, "URL to check them with").fill(web.url("site"))
        click(page, "Check all")
        expect(row(page, good)).to_contain_text("HTTP 200")
        expect(row(page, dead).locator(".badge.bad")).to_have_text("failed")
        answer(page, yes=True)
        click(row(page, dead), "Remove")
        expect(row(page, dead)).to_have_count(0)
        for path in ("/", "/robots.txt"):
            web.route("shut", path, Reply(status=403))
        rig.crawl(web.url("shut"))
        expect(page.locator("[data-label=Health]")).to_have_text("in doubt")
        expect(row(page, good)).to_contain_text("failed, by its fault or the sites'")
    assert faults(page) == [] and "s3cret" not in page.content()
    answer(page, yes=True)
    click(page, "Stop using proxies")
    expect(page.get_by_text("requests go out directly")).to_be_visible()


@both_widths
def test_the_first_token_signs_in_and_a_readers_shows_nothing_that_it_cannot_use(page, rig, web):
    web.route("site", "/", "A page")
    rig.crawl(web.url("site"))
    with HttpHost(rig.app, gate=Gate(rig.app.tokens)) as host:
        visit(page, host, "tokens")
        expect(page.get_by_text("Once there is a token, everyone needs one")).to_be_visible()
        for name, role in (("Owner", "admin"), ("Screen", "read"), ("Spare", "read")):
            field(page, "Who or what it is for").fill(name)
            click(page, "Make a token")
            expect(row(page, name).locator("[data-label=Role]")).to_have_text(role)
            if name == "Screen":
                reader = region(page, "New token").locator("code").inner_text()
        assert faults(page) == []
        answer(page, yes=True)
        click(row(page, "Spare"), "Remove")
        expect(row(page, "Spare")).to_have_count(0)
        assert [token["name"] for token in rig.app.tokens.all()] == ["Owner", "Screen"]

        click(page, "Sign out (admin)")
        expect(field(page, "Token")).to_be_visible()
        assert faults(page) == []
        field(page, "Token").fill(reader)
        click(page, "Sign in")
        expect(page.get_by_text("Not for this token")).to_be_visible()
        changes = re.compile("^(Add|Proxies|Tokens|Manage|Track|Stop|Delete|Broken links|Pause|Edit|Remove)")
        for view, subject, shown in (
            ("fleet", "", "Domains"),
            ("prices", "", "Products"),
            ("domain", "site.localhost", "Targets"),
        ):
            visit(page, host, view, subject)
            expect(region(page, shown)).to_be_visible()
            expect(page.get_by_text("Loading…")).to_have_count(0)
            expect(page.locator("a, button").filter(has_text=changes, visible=True)).to_have_count(0)
            assert faults(page) == []


@both_widths
def test_the_last_admin_token_goes_only_when_it_leaves_the_server_open(page, storage):
    app = app_on(storage)
    owner, _ = app.tokens.create("admin", "Owner"), app.tokens.create("read", "Screen")
    with HttpHost(app, gate=Gate(app.tokens)) as host:
        visit(page, host, "tokens")
        expect(page.get_by_text("If no admin has a token")).to_be_visible()
        field(page, "Token").fill(owner["token"])
        click(page, "Sign in")
        answer(page, yes=True)
        click(row(page, "Owner"), "Remove")
        expect(page.locator("#toast")).to_contain_text("it is the last admin token")
        assert faults(page) == []
        for name in ("Screen", "Owner"):
            asked = answer(page, yes=True)
            click(row(page, name), "Remove")
            expect(row(page, name)).to_have_count(0)
        assert "open to anyone there" in asked[0]
        expect(page.get_by_text("Once there is a token, everyone needs one")).to_be_visible()
