"""Each screen of a running fleet, at the width of a desktop and of a phone."""

import re

import pytest
from playwright.sync_api import expect

from pilotfish.storage.records.alerts import TYPES
from tests.entry.dashboard.axe import violations
from tests.entry.dashboard.using import (
    DESKTOP,
    PHONE,
    both_widths,
    click,
    field,
    press,
    region,
    row,
    tab_to,
    type_in,
    visit,
)
from tests.entry.dashboard.world import LAST_PRICE, MARKUP, TAG, product, running_world
from tests.support.stores import new_storage
from tests.support.waiting import wait_until

WELL = ".badge.good"


@pytest.fixture(scope="module")
def world(request, tmp_path_factory):
    with running_world(new_storage(request), tmp_path_factory.mktemp("world")) as running:
        yield running


def test_every_screen_is_accessible_fits_a_phone_and_shows_markup_as_text(page, world):
    main, found = page.get_by_role("main"), {}

    def check(title, *texts):
        for text in texts:
            expect(main.get_by_text(text).filter(visible=True).first).to_be_visible()
        expect(page).to_have_title(re.compile(rf"^(\(\d\) )?{re.escape(title)}.* · Pilotfish$"))
        expect(main.locator("script, [onerror], [onclick], img:not([src^='blob:'])")).to_have_count(0)
        expect(main.locator("a:not([href^='#/'], [href^='http://'][rel~=noreferrer])")).to_have_count(0)
        for size, scheme in ((PHONE, "dark"), (DESKTOP, "light")):
            page.set_viewport_size(size)
            page.emulate_media(color_scheme=scheme)
            assert page.evaluate("document.documentElement.scrollWidth") == size["width"], title
            found[title, scheme] = violations(page)

    visit(page, world.host, "")
    page.get_by_label("Select all in this part").check()
    click(page, "Change…")
    check("Watches", MARKUP, TAG, "Add tags")
    visit(page, world.host, "page", world.shop)
    click(page, "Show text")
    expect(page.get_by_role("group", name="Text")).to_have_text(re.compile(rf"^{re.escape(MARKUP)}\s+12$"))
    expect(main.locator("img, script")).to_have_count(0)
    click(page, "Show source")
    check(MARKUP, MARKUP, TAG, "Over time", "<h1>&lt;img", "name: <img")
    visit(page, world.host, "page", world.jobs)
    expect(region(page, "Items")).to_be_visible()
    check("Jobs <img", MARKUP)
    region(page, "Items").get_by_role("link").click()
    check(MARKUP, "+ pay: 2", "Over time")
    visit(page, world.host, "events", query="target=jobs.localhost")
    check("Events", f"Jobs {MARKUP}", "+ pay: 2")
    visit(page, world.host, "domain", "shop.localhost")
    check("shop.localhost", MARKUP, TAG)
    visit(page, world.host, "fleet")
    check("Fleet", "Pilot on east", "6 found", TAG)
    visit(page, world.host, "edit", world.shop)
    click(page, "Preview")
    click(page, "Try the rules")
    click(page, "Show the page")
    expect(page.locator(".picture img")).to_be_visible(timeout=60_000)
    page.get_by_text("Choose among its lines").click()
    field(page, "The page's lines").select_option(index=0)
    for summary in page.locator(".group:not([open]) summary").element_handles():
        summary.click()
    check("Edit <img", MARKUP, "Pick on the page", "alerts from")
    visit(page, world.host, "templates", "listed")
    field(page, "URL to try it on").fill(world.jobs)
    click(page, "Preview")
    check("Template listed", "1 item", MARKUP)
    visit(page, world.host, "import")
    page.locator("[type=file]").set_input_files(
        {
            "name": "urls.yaml",
            "mimeType": "text/yaml",
            "buffer": f'name: "{MARKUP}"\nurl: https://a.test/'.encode(),
        }
    )
    click(page, "Read the file")
    check("Import", MARKUP)
    assert {screen: faults for screen, faults in found.items() if faults} == {}

    page.evaluate("document.querySelector('nav').append(document.createElement('button'))")
    assert "button-name" in violations(page)[0]  # so the checker does run


@both_widths
def test_a_tile_a_badge_and_a_filter_agree_on_what_is_wrong(page, world):
    visit(page, world.host, "watches")
    click(page, "problems 2")
    expect(page.locator("tbody .badge:not(.watch)")).to_have_text(["problem", "problem"])
    expect(row(page, "Broken").get_by_text("selector matches nothing")).to_be_visible()
    expect(row(page, "Unheard").get_by_text("are not getting through")).to_be_visible()
    expect(row(page, "Unheard").locator("[data-label=Changed] time")).to_be_visible()

    visit(page, world.host, "domain", "broken.localhost")
    expect(page.locator(".tiles div", has_text="Failed or unreadable").locator("dd").first).to_have_text("1")
    click(page, "unreadable 1")
    expect(region(page, "Pages").locator(".badge")).to_have_text("unreadable")
    expect(region(page, "Targets").locator(".badge")).to_be_visible()
    expect(page.locator(WELL)).to_have_count(0)

    visit(page, world.host, "domain", "unheard.localhost")
    expect(region(page, "Targets").locator(".badge")).to_have_text("problem")
    visit(page, world.host, "events", query="tag=news&type=page_changed")
    expect(page.locator("footer")).to_contain_text(
        re.compile(r"failing to http://chat.localhost:\d+/\*\*\*.*500")
    )

    visit(page, world.host, "domain", "shop.localhost")
    next_checks = page.locator("td[data-label='Next check'], dt:text-is('Next check') + dd")
    expect(next_checks).to_have_text([re.compile("^(due now|just now|in )")] * 2)
    visit(page, world.host, "domain", "site.localhost")
    expect(region(page, "Targets").locator(".badge")).to_have_text("done")


@both_widths
def test_watches_are_searched_and_sorted_and_back_and_reload_keep_that(page, world):
    names = page.locator("tbody .name > a:first-child")
    visit(page, world.host, "watches")
    field(page, "Tag").select_option("news")
    expect(names).to_have_text(["Unheard", "Broken"])
    if page.viewport_size == PHONE:
        field(page, "Order").select_option("name")
    else:
        click(page, "Watch")
    expect(names).to_have_text(["Broken", "Unheard"])
    field(page, "Search watches").fill("brok")
    expect(names).to_have_text(["Broken"])
    names.click()
    expect(page).to_have_title("Broken · Pilotfish")
    for go in (page.go_back, page.reload):
        go()
        expect(names).to_have_text(["Broken"])
        expect(field(page, "Search watches")).to_have_value("brok")
        expect(field(page, "Tag")).to_have_value("news")


@both_widths
def test_events_are_paged_back_through_the_month_past_a_busy_page(page, world):
    visit(page, world.host, "events")
    expect(field(page, "Type").locator("option")).to_have_count(len(TYPES) + 1)
    assert field(page, "Type").evaluate("select => [...select].map(each => each.value)")[1:] == [*TYPES]
    field(page, "URL or domain").fill("shop.localhost")
    expect(page.locator("footer").first).to_contain_text(re.compile("(delivered|waiting) to http://chat"))
    expect(page.get_by_text("Old event")).to_have_count(0)
    field(page, "URL or domain").fill("https://old.test/")
    for newest in (129, 99, 69, 39):
        expect(page.get_by_text(f"Old event {newest}.")).to_be_visible()
        click(page, "Older")
    expect(page.get_by_text("Old event 0.")).to_be_visible()
    page.reload()
    expect(page.get_by_text("Old event 0.")).to_be_visible()
    click(page, "Newer")
    expect(page.get_by_text("Old event 39.")).to_be_visible()


@both_widths
def test_a_domains_pages_are_ordered_searched_retried_and_exported(page, world):
    visit(page, world.host, "domain", "site.localhost")
    pages = region(page, "Pages")
    expect(pages.get_by_role("link")).to_have_text(["Home", "Чайник", "Second", world.site + "gone"])
    click(pages, "failed 1")
    expect(pages.get_by_role("link")).to_have_text([world.site + "gone"])
    expect(pages.get_by_text("404").first).to_be_visible()
    tries = len(world.web.hits("site", "/gone"))
    click(pages, "Retry failed")
    wait_until(lambda: len(world.web.hits("site", "/gone")) > tries)
    wait_until(lambda: world.host.get("domain", name="site.localhost")["state"] == "done")
    with page.expect_download() as download:
        click(pages, "Export CSV")
    assert download.value.suggested_filename == "site-localhost.csv"
    assert "Чайник" in download.value.path().read_text(encoding="utf-8")

    click(pages, "all 4")
    field(page, "Search pages").fill("чай")
    expect(pages.get_by_role("link")).to_have_text(["Чайник"])
    click(pages, "Чайник", "link")
    click(page, "Show source")
    expect(page.locator(".source")).to_contain_text("<title>Чайник</title>")


@both_widths
def test_any_two_versions_are_compared_charted_and_downloaded(page, world):
    visit(page, world.host, "page", world.shop)
    changes = region(page, "Compare").locator("del, ins")
    expect(changes).to_have_text(["11", "12"])
    expect(page.get_by_role("img", name="price from 1 to 12, lowest 1, highest 12")).to_be_visible()
    field(page, "Older version").select_option("1")
    field(page, "Newer version").select_option("2")
    expect(changes).to_have_text(["1", "2"])
    page.reload()
    expect(changes).to_have_text(["1", "2"])
    click(page, "Show 2 older versions")
    expect(region(page, "Versions").locator(".diff")).to_have_count(LAST_PRICE - 1)
    with page.expect_download() as download:
        page.get_by_role("button", name="Download").last.click()
    assert download.value.suggested_filename == "shop-localhost-q-3Cb-3E-r-2F-v1.html"
    assert download.value.path().read_text() == product(1)
    expect(page.get_by_role("link", name="Live page")).to_have_attribute("href", re.compile("^http://shop"))

    visit(page, world.host, "page", world.pictured)
    picture = page.get_by_role("img", name="The page at Version 1")
    expect(picture).to_be_visible()
    assert picture.evaluate("image => image.decode().then(() => image.naturalWidth)") > 100
    click(page, "Enlarge")
    large = page.get_by_role("dialog").get_by_role("img")
    assert large.evaluate("image => image.decode().then(() => image.width === image.naturalWidth)")
    assert violations(page) == []
    page.keyboard.press("Escape")
    expect(page.get_by_role("button", name="Enlarge")).to_be_focused()
    checks = len(world.web.hits("pictured", "/"))
    click(page, "Check now")
    wait_until(lambda: len(world.web.hits("pictured", "/")) > checks)


def test_many_watches_are_marked_paused_tagged_and_removed_by_keyboard(page, world):
    editions = {"now": "First"}
    world.web.route("many", "*", lambda hit: f"<title>Many {hit.path}</title>{editions['now']}")
    urls = [world.web.url("many", f"/{number}") for number in range(3)]
    world.host.add([{"url": url, "every": "1d", "delay": 0} for url in urls])
    visit(page, world.host, "watches", query="search=many&sort=name")
    states, unseen = (
        page.locator("[data-label=State] .badge"),
        page.locator("tbody").get_by_text("new change"),
    )

    def on_all(action):
        tab_to(page, page.get_by_label("Select all in this part"))
        page.keyboard.press("Space")
        press(page, action)

    expect(states).to_have_text(["OK"] * 3)
    editions["now"] = "Second"
    on_all("Check now")
    expect(unseen).to_have_count(3)
    expect(page).to_have_title("(3) Watches · Pilotfish")
    with page.expect_response("**/watches/seen"):
        press(page, "Many /0", "link")
    page.go_back()
    expect(unseen).to_have_count(2)
    on_all("Mark as seen")
    expect(page.get_by_role("button", name="new changes 0")).to_be_visible()
    on_all("Pause")
    expect(states).to_have_text(["paused"] * 3)
    on_all("Change…")
    expect(field(page, "Setting")).to_be_focused()
    type_in(page, "Tags", "seasonal\n")
    expect(page.locator("tbody .tag")).to_have_text(["seasonal"] * 3)
    expect(states).to_have_text(["paused"] * 3)
    page.once("dialog", lambda dialog: dialog.accept())
    on_all("Remove")
    expect(page.get_by_text("No watch matches.")).to_be_visible()
