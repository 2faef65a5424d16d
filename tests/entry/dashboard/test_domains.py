"""Domains and watches say what is really so, and a domain is read, searched, stopped and deleted."""

from playwright.sync_api import expect

from pilotfish.operations.targets import manage
from tests.entry.dashboard.using import answer, both_widths, click, faults, field, region, row, visit
from tests.support.rig import links
from tests.support.waiting import wait_until
from tests.support.web import Reply


def redirect(web, source, destination):
    web.route(source, "/", Reply(status=301, headers={"Location": web.url(destination)}))


@both_widths
def test_domains_in_trouble_are_found_and_one_that_a_redirect_reached_is_stopped_and_deleted(
    page, rig, running, web
):
    redirect(web, "old", "worn")
    web.route("worn", "/", links("/gone"))
    web.route("fine", "/", "A page")
    web.route("shy", "/", '<meta name="robots" content="noindex">A page')
    rig.crawl(*map(web.url, ("old", "fine", "shy")))
    visit(page, running, "")
    expect(page.get_by_text("Nothing is watched yet")).to_be_visible()
    click(page, "Fleet", "link")
    domains = region(page, "Domains")
    expect(row(domains, "fine.localhost").locator(".badge.good")).to_have_text("done")
    field(page, "With problems").check()
    field(page, "Order").select_option("-failed")
    expect(domains.get_by_role("link")).to_have_text(["worn.localhost", "old.localhost", "shy.localhost"])
    expect(domains.locator(".badge.warn")).to_have_count(3)
    expect(row(domains, "shy")).to_contain_text("since noindex is on 1 page; for your own site, set “Robots”")
    waiting, late = (
        page.locator(".legend li", has_text=state).evaluate("e => getComputedStyle(e, '::before').background")
        for state in ("waiting", "late")
    )
    assert waiting != late
    assert faults(page) == []

    click(domains, "old.localhost", "link")
    expect(page.get_by_text("on worn.localhost, 1 of 2 pages failed")).to_be_visible()
    click(page, "worn.localhost", "link")
    expect(page.get_by_text(f"reached by a redirect from {web.url('old')}")).to_be_visible()
    assert faults(page) == []
    click(page, "Stop domain")
    expect(page.get_by_role("button", name="Resume domain")).to_be_visible()
    asked = answer(page, yes=True)
    click(page, "Delete domain")
    expect(page).to_have_title("Fleet · Pilotfish")
    assert "2 pages" in asked[0] and web.url("old") in asked[0]
    assert rig.app.registry.domain("worn.localhost") is None


@both_widths
def test_a_robots_block_is_named_and_retried_once_it_is_lifted(page, rig, running, web):
    web.route("site", "/robots.txt", "User-agent: *\nDisallow: /")
    web.route("site", "/", links("/inner"))
    web.route("site", "/inner", "<title>Inner</title>")
    rig.crawl(web.url("site"))
    visit(page, running, "domain", "site.localhost")
    expect(page.locator(".notice.warn")).to_have_text("1 target failing (disallowed by robots.txt)")
    assert faults(page) == []
    web.route("site", "/robots.txt", "User-agent: *\nDisallow: /inner")
    click(page, "Retry failed")
    expect(region(page, "Details")).to_contain_text("Refused by robots.txt1 page")
    expect(page.locator(".heading .badge.good")).to_have_text("done")
    web.route("site", "/robots.txt", "")
    click(page, "Retry refused")
    expect(row(region(page, "Pages"), "Inner").locator(".badge")).to_have_text("visited")
    assert faults(page) == []


@both_widths
def test_stop_and_resume_leave_a_watch_that_was_paused_before(page, rig, running, web):
    web.route("site", "*", "A page")
    rig.crawl(web.url("site", "/a"), web.url("site", "/b"), every="1d")
    manage(rig.app, "pause", web.url("site", "/a"))
    visit(page, running, "domain", "site.localhost")
    states = region(page, "Targets").locator(".badge")
    click(page, "Stop domain")
    click(page, "Resume domain")
    expect(page.get_by_text("but for 1 target that you had paused")).to_be_visible()
    expect(states).to_have_text(["paused", "OK"])
    assert faults(page) == []
    click(page, "Resume all")
    expect(states).to_have_text(["OK", "OK"])


@both_widths
def test_deleting_a_redirects_source_says_where_the_pages_stay(page, rig, running, web):
    redirect(web, "old", "new")
    web.route("new", "*", links(*(f"/{number}" for number in range(90))))
    rig.add(web.url("old"), delay=1)
    wait_until(lambda: web.hits("new", "/"))
    visit(page, running, "domain", "old.localhost")
    expect(page.get_by_text("which has the pages")).to_be_visible()
    asked = answer(page, yes=True)
    click(page, "Delete domain")
    left = row(region(page, "Domains"), "new.localhost")
    expect(left.locator(".badge")).to_have_text("unfinished")
    expect(left).to_contain_text("a crawl was cut off")
    assert "Its pages on new.localhost stay" in asked[0]
    assert faults(page) == []


@both_widths
def test_a_sites_text_is_searched_read_and_exported_and_its_broken_links_listed(page, rig, running, web):
    web.route("site", "/", links("/care", "/gone"))
    web.route("site", "/care", "<title>Care</title><h1>Care</h1><p>Descale the kettle with &lt;b>vinegar.")
    rig.crawl(web.url("site"))
    visit(page, running, "domain", "site.localhost")
    field(page, "With text").check()
    with page.expect_download() as download:
        click(page, "Export JSONL")
    assert "Descale the kettle" in download.value.path().read_text()

    click(page, "Broken links", "link")
    click(page, "Find broken links")
    expect(row(region(page, "Broken"), web.url("site", "/gone"))).to_contain_text("HTTP 404")
    assert faults(page) == []
    page.go_back()
    click(page, "Search its text", "link")
    expect(region(page, "Results")).to_contain_text("nor are pages that say noindex")
    field(page, "Words or a question").fill("descaling")
    expect(region(page, "Results").get_by_role("listitem")).to_contain_text("b>vinegar")
    assert faults(page) == []
    click(page, "Care", "link")
    click(page, "Show text")
    expect(page.get_by_role("group", name="Text")).to_contain_text("Descale the kettle")
    assert faults(page) == []


@both_widths
def test_an_event_is_found_by_name_and_leads_to_its_redirected_watch_and_what_broke_it(
    page, rig, running, web
):
    redirect(web, "old", "new")
    for host in ("new", "other"):
        web.route(host, "/", "<p class=price>Costs 20")
    rig.add(web.url("other"), every="1d", select=".price", name="Teapot")
    rig.crawl(web.url("old"), every="1d", select=".price", name="Copper kettle")
    for host in ("new", "other"):
        web.route(host, "/", "<p class=cost>Costs 25")
    running.call("POST", "targets/check", json={"targets": [web.url("old"), web.url("other")]})
    wait_until(lambda: len(running.get("events", type="target_failing")["events"]) == 2)
    rig.wait_until_done()
    visit(page, running, "events", query="type=target_failing")
    field(page, "Part of a name").fill("KETT")
    expect(page.locator(".entries strong")).to_have_text(["Copper kettle"])
    click(page, "Copper kettle", "link")
    expect(page.get_by_role("button", name="Check now")).to_be_visible()
    expect(page.locator(".heading .badge")).to_have_text("problem")
    expect(region(page, "Compare").locator("del, ins")).to_have_text(["20", "25"])
    assert faults(page) == []


@both_widths
def test_one_targets_redirect_is_not_said_of_its_whole_domain(page, rig, running, web):
    redirect(web, "old", "new")
    web.route("*", "/stays", "A page")
    web.route("new", "/", "A page")
    rig.crawl(web.url("old"), web.url("old", "/stays"), depth=0)
    visit(page, running, "fleet")
    expect(row(region(page, "Domains"), "old.localhost")).to_contain_text("has a redirect to new.localhost")
    visit(page, running, "domain", "old.localhost")
    expect(page.locator(".notice.busy")).to_have_text(
        "new.localhost has the pages of the targets that redirect there."
    )
    assert faults(page) == []
