"""By keyboard, on a phone, in the dark, and with many domains."""

import re
import time

from playwright.sync_api import expect

from pilotfish.fetch.proxies.catalog import Rest
from pilotfish.lists.proxies import parse_proxy
from pilotfish.operations.status import DOMAINS_SHOWN
from pilotfish.storage.records.registry import ASSIGNMENT_KEY, heartbeat
from pilotfish.storage.tables import Write
from tests.entry.dashboard.using import both_widths, click, faults, field, press, region, visit
from tests.entry.http.hosting import register_domains
from tests.support.web import Reply

LONG_HOST = ".".join(["w" * 60] * 3) + ".test"


@both_widths
def test_removing_the_last_target_of_the_last_part_shows_the_part_before(page, host):
    host.add([f"a.test/{letter}" for letter in "kjihgfedcba"])
    visit(page, host, "domain", "a.test")
    targets = region(page, "Targets")
    urls = targets.locator(".name a")
    expect(urls).to_have_text([f"https://a.test/{letter}" for letter in "abcdefghij"])
    click(targets, "Next")
    expect(urls).to_have_text(["https://a.test/k"])
    page.reload()
    press(page, "Pause")
    expect(page.get_by_role("button", name="Resume", exact=True)).to_be_focused()  # a refresh keeps the focus
    page.once("dialog", lambda dialog: dialog.accept())
    press(page, "Remove")
    expect(urls).to_have_count(10)
    field(page, "Search targets").fill("a.test/c")
    expect(urls).to_have_text(["https://a.test/c"])


@both_widths
def test_a_domain_is_found_as_people_write_it(page, host):
    host.add(["shop.example/", "bücher.example/", "other.test/"])
    visit(page, host, "fleet")
    for search, name in [
        ("www.shop.example", "shop.example"),
        ("Bücher.example", "xn--bcher-kva.example"),
        ("https://www.shop.example/kettle?id=1", "shop.example"),
    ]:
        field(page, "Search domains").fill(search)
        expect(region(page, "Domains").get_by_role("link")).to_have_text([name])


def test_no_view_is_wider_than_a_phone(page, host):
    host.add({"url": f"https://{LONG_HOST}/{'x' * 300}", "every": "5m"})
    page.set_viewport_size({"width": 320, "height": 640})
    page.goto(host.url("dashboard"))
    for name in ("Watches", "Record", "Pages"):
        link = page.get_by_role("region", name=name).locator("td a, dd a").first
        expect(link).to_be_visible()
        assert page.evaluate("document.documentElement.scrollWidth") == 320, name
        link.click()
    visit(page, host, "fleet")
    expect(region(page, "Domains").get_by_role("link")).to_be_visible()
    assert page.evaluate("document.documentElement.scrollWidth") == 320


def test_it_follows_the_colour_scheme(page, host):
    def brightness(name):
        return page.evaluate(f"+getComputedStyle(document.body).{name}.match(/\\d+/)")

    page.goto(host.url("dashboard"))
    assert brightness("backgroundColor") > 200 > 50 > brightness("color")
    page.emulate_media(color_scheme="dark")
    assert brightness("color") > 200 > 50 > brightness("backgroundColor")


def test_proxy_health_is_shown_without_passwords(page, host):
    proxies = [parse_proxy(f"http://me:s3cret@{name}.test:8080") for name in ("one", "two")]
    host.app.proxies.add(proxies)
    host.app.proxies.rest(proxies[1], Rest(until=1e10, failures=1, reason="connection refused"))
    page.goto(host.url("dashboard#/fleet"))
    panel = page.get_by_role("region", name="Proxies")
    expect(panel).to_contain_text("1 of 2 in use")
    expect(panel.get_by_role("row").filter(has_text="two.test")).to_contain_text("connection refused")
    assert "s3cret" not in page.content()


@both_widths
def test_an_instances_box_shows_a_failing_domain_among_more_finished_ones_than_fit(page, rig, running, web):
    web.route("*", "/", "A page")
    web.route("worn", "/", Reply(status=404))
    rig.crawl(web.url("worn"), *(web.url(f"fine{number}") for number in range(DOMAINS_SHOWN)))
    visit(page, running, "fleet")
    expect(region(page, "Instances").get_by_role("link", name="worn.localhost")).to_be_visible()
    expect(region(page, "Instances").get_by_role("button", name="1 more")).to_be_visible()
    assert faults(page) == []


def test_thousands_of_domains_make_a_small_page(page, host):
    register_domains(host.app, 2000)
    beats = [heartbeat(name, tick=60, lease=180, now=time.time()) for name in ("east", "west")]
    host.app.registry.rows.write(
        *beats, Write("put", ASSIGNMENT_KEY, {"Counts": '{"east": 1000, "west": 1000}'})
    )
    sizes = []
    page.on("response", lambda response: sizes.append(int(response.headers.get("content-length", 0))))
    page.goto(host.url("dashboard#/fleet"))
    domains = page.get_by_role("region", name="Domains")
    expect(domains).to_contain_text("2,000 found")
    domains.get_by_role("button", name="Next").click()
    expect(domains.get_by_role("link").first).to_have_text("site00020.test")
    assert page.locator("*").count() < 1000
    domains.get_by_role("link").last.scroll_into_view_if_needed()
    place = page.evaluate("scrollY")
    domains.get_by_role("link").last.click()
    expect(page).to_have_title(re.compile("site00039.test|Not found"))
    page.go_back()
    expect(domains.get_by_role("link").first).to_have_text("site00020.test")
    page.wait_for_function("place => place > 0 && scrollY === place", arg=place)

    page.get_by_role("button", name="982 more").last.click()
    expect(domains).to_contain_text("1,000 found")
    domains.get_by_label("Instance").select_option("")

    page.get_by_label("Search domains").press_sequentially("site0199")
    expect(domains.get_by_role("link")).to_have_count(10)
    expect(page.get_by_label("Search domains")).to_be_focused()
    domains.get_by_label("State").select_option("crawling")
    expect(domains.get_by_role("link")).to_have_text(["site01990.test"])
    assert max(sizes) < 20_000
