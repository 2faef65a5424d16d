"""Empty, loading, locked, cut off and hidden."""

import time

from playwright.sync_api import expect

from tests.entry.dashboard.axe import violations
from tests.entry.dashboard.using import both_widths, click, faults, field, visit
from tests.entry.http.hosting import HttpHost, app_on
from tests.notify.conftest import alert
from tests.support.proxy import HttpProxy

KEY = "an_Example-key=="
COUNT_REQUESTS = """
    window.asked = 0;
    const original = fetch;
    window.fetch = (...given) => (asked++, original(...given));
"""
SET_HIDDEN = """hidden => {
    Object.defineProperty(document, "hidden", { value: hidden, configurable: true });
    document.dispatchEvent(new Event("visibilitychange"));
}"""


def test_it_says_that_it_is_loading_and_then_what_to_do_first(page, host):
    held = []
    page.route("**/overview", lambda route: held.append(route), times=1)
    page.goto(host.url("dashboard/#/fleet"))
    expect(page.get_by_text("Loading…")).to_be_visible()
    while not held:
        page.wait_for_timeout(20)
    held[0].continue_()
    for text in (
        "The pilot is not ticking",
        "No instance has started",
        "No domains yet",
        "Nothing has been fetched",
    ):
        expect(page.get_by_text(text)).to_be_visible()


def test_it_asks_for_a_key_and_keeps_it_out_of_addresses(page, storage):
    with HttpHost(app_on(storage), key=KEY) as host:
        page.goto(host.url("dashboard#/fleet"))
        expect(page.get_by_label("Key")).to_be_focused()
        page.keyboard.type("wrong\n")
        expect(page.get_by_text("That key was refused.")).to_be_visible()
        assert violations(page) == []
        page.keyboard.type(f' "{KEY}"\n')
        expect(page.get_by_text("No domains yet")).to_be_visible()
        page.reload()
        expect(page.get_by_text("No domains yet")).to_be_visible()
        assert [url for _, url, _ in host.seen if "Example" in url] == []


def test_a_key_in_the_address_is_used_and_removed(page, storage):
    with HttpHost(app_on(storage), key=KEY) as host:
        page.goto(host.url(f"dashboard?code={KEY}#/events"))
        expect(page.get_by_text("Nothing has happened yet.")).to_be_visible()
        assert page.url == host.url("dashboard#/events")


def test_when_cut_off_it_says_so_keeps_what_it_had_and_recovers(page, storage):
    host = HttpHost(app_on(storage))
    page.clock.install()
    row = page.get_by_role("row").filter(has_text="a.test")
    with host:
        host.add("a.test")
        page.goto(host.url("dashboard#/fleet"))
        expect(row).to_be_visible()
    expect(page.get_by_role("alert")).to_contain_text("Cut off: the app does not answer")
    expect(row).to_be_visible()
    with host:
        page.clock.fast_forward(60_000)  # the longest wait between tries
        expect(page.locator("#connection")).to_have_text("Stopped")  # as it was, since no instance runs
        expect(page.get_by_role("alert")).to_contain_text("Nothing is being checked")


@both_widths
def test_an_app_that_takes_requests_and_never_answers_is_not_live(page, host):
    page.clock.install()
    page.route("**/health", lambda route: route.fulfill(json={"ticking": True}))
    visit(page, host, "watches")
    expect(page.locator("#connection")).to_have_text("Live")
    expect(page.get_by_text("Nothing is watched yet")).to_be_visible()
    page.clock.pause_at(page.evaluate("Date.now() / 1000") + 1)
    held = []
    page.route("**/health", lambda route: held.append(route))
    with page.expect_request("**/health"):
        page.evaluate("dispatchEvent(new Event('online'))")
    page.clock.run_for(5_000)
    expect(page.locator("#connection")).to_have_text("No answer")
    expect(page.get_by_role("alert")).to_contain_text("may be out of date")
    page.clock.resume()  # axe waits on timers
    assert faults(page) == []
    held[0].abort()


@both_widths
def test_the_rate_follows_the_fleets_total_within_seconds(page, host):
    """Instances add to the total every 5 s, and it is read every 2 s. From 10 s to 40 s they do 30."""
    visit(page, host, "fleet")
    rates = page.evaluate("""async () => {
        const rateOf = (await import("./dashboard/components/chart.js")).rateMeter();
        const pages = at => 1000 + 30 * Math.min(Math.max(Math.floor(at / 5) * 5 - 10, 0), 30);
        return Array.from({ length: 30 }, (_, step) => 2 * step).map(
            at => rateOf({ at, usage: { pages: pages(at) }, series: [], series_step: 10 }));
    }""")
    by_second = dict(zip(range(0, 60, 2), rates, strict=True))
    assert all(22 <= by_second[at] <= 38 for at in range(16, 42, 2)), by_second
    assert not any(by_second[at] for at in (*range(0, 12, 2), *range(50, 60, 2))), by_second
    expect(page.get_by_text("No domains yet")).to_be_visible()
    assert faults(page) == []


@both_widths
def test_what_was_fetched_while_the_tab_was_hidden_is_no_burst(page, host):
    visit(page, host, "fleet")
    rates = page.evaluate("""async () => {
        const rateOf = (await import("./dashboard/components/chart.js")).rateMeter();
        const series = [{ at: 90, pages: 30, errors: 0 }];
        return [0, 2, 4, 6, 8, 10, 100, 102, 104, 106, 108, 110].map(
            at => rateOf({ at, usage: { pages: 15 * Math.floor(at / 5) }, series, series_step: 10 }));
    }""")
    assert all(2 <= rate <= 4 for rate in rates[6:]), rates
    expect(page.get_by_text("No domains yet")).to_be_visible()
    assert faults(page) == []


def test_it_stops_polling_while_hidden(page, host):
    page.clock.install()
    page.add_init_script(COUNT_REQUESTS)
    page.goto(host.url("dashboard#/fleet"))
    expect(page.get_by_text("No domains yet")).to_be_visible()

    def asked_in_ten_minutes():
        before = page.evaluate("asked")
        page.clock.run_for(600_000)
        return page.evaluate("asked") - before

    assert asked_in_ten_minutes() > 0
    page.evaluate(SET_HIDDEN, True)
    assert asked_in_ten_minutes() == 0
    host.add("a.test")
    page.evaluate(SET_HIDDEN, False)
    expect(page.get_by_role("row").filter(has_text="a.test")).to_be_visible()


def test_an_unknown_domain_is_not_found(page, host):
    page.goto(host.url("dashboard#/domain/absent.test"))
    expect(page.get_by_text("nothing is stored for absent.test")).to_be_visible()
    expect(page.locator("#connection")).to_have_text("Stopped")


def test_a_backlog_of_alerts_is_a_warning(page, host):
    host.app.alerts.post([alert(at=time.time() - 7200)], ["queue:team"])
    visit(page, host, "fleet")
    expect(page.get_by_text("A backlog of 1 alert to queue:team is 2")).to_be_visible()


@both_widths
def test_check_all_goes_past_the_proxies_that_are_shown_and_puts_a_failure_first(page, rig, running, web):
    web.route("site", "/", "A page")
    with HttpProxy() as good, HttpProxy(credentials=("me", "right")) as strict:
        exits = [f"http://exit{number}:pw@127.0.0.1:{good.port}" for number in range(200)]
        rig.add_proxies(*exits, f"http://last:wrong@127.0.0.1:{strict.port}")
        visit(page, running, "proxies")
        field(page, "URL to check them with").fill(web.url("site"))
        click(page, "Check all")
        expect(page.get_by_text("Checked 201 of 201: 1 failed.")).to_be_visible()
    expect(page.locator("tbody tr").first).to_contain_text("last@")
    field(page, "Search proxies").fill("last")
    expect(page.get_by_role("button", name="Check those found")).to_be_visible()
    assert faults(page) == []
