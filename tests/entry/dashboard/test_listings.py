"""A listing is set up with no TOML, and its items are followed."""

import re

from playwright.sync_api import expect

from tests.entry.dashboard.using import answer, both_widths, click, faults, field, region, row, visit
from tests.entry.http.hosting import SETTINGS, HttpHost, app_on
from tests.monitor.shop import TEMPLATE, Shop
from tests.support.web import Reply

LISTING = "<ul>" + "".join(f'<li><a href="/{n}">Page {n}</a>' for n in range(9))
FEED = "<rss><channel><item><guid>1</guid><title>First</title></item></channel></rss>"


@both_widths
def test_a_listing_is_drafted_trimmed_and_watched(page, rig, running, web):
    shop = Shop(web, rig, count=12)
    visit(page, running, "add", query="kind=listing")
    field(page, "URLs").fill(shop.url)
    page.get_by_text("Requests", exact=True).click()
    field(page, "Delay").fill("0")
    click(page, "Start watching")  # which first shows what it found
    expect(page.get_by_text("4 items on this page")).to_be_visible()
    assert running.get("targets")["targets"] == []
    field(page, "Keep sku").uncheck()
    field(page, "Name of price").fill("the cost")
    click(page, "Start watching")
    expect(page.locator("div.problems")).to_contain_text('"the cost" cannot name a field')
    field(page, "Name of price").fill("cost")
    assert faults(page) == []
    click(page, "Start watching")
    expect(page.get_by_text("Added 1 target.")).to_be_visible()
    rig.wait_until_done()
    fields = running.get("items", url=shop.url)["items"][0]["fields"]
    assert "cost" in fields and not {"sku", "price"} & fields.keys()

    shop.change()
    running.call("POST", "targets/check", json={"targets": [shop.url]})
    rig.wait_until_done()
    visit(page, running, "page", shop.url)
    items = region(page, "Items")
    names = items.get_by_role("link")
    expect(row(items, "Pot k1").first.locator("del")).to_have_text("101")
    assert faults(page) == []
    for tab, name in (("new 1", "Pot new"), ("changed 1", "Pot k1"), ("gone 1", "Pot k2")):
        click(items, tab)
        expect(names).to_have_text([name])
    click(items, "all 13")
    field(page, "Search items").fill("k1")
    field(items, "Order").select_option("-cost")
    expect(names).to_have_text(["Pot k11", "Pot k10", "Pot k1"])

    visit(page, running, "events", query="type=item_changed")
    region(page, "Events").locator("strong a").click()
    expect(region(page, "Versions")).to_contain_text("+ cost: 50")
    expect(page.get_by_role("heading", level=1)).to_have_text("Pot k1")
    expect(page).to_have_title("Pot k1 · Pilotfish")
    assert faults(page) == []


@both_widths
def test_a_page_with_no_items_is_refused_and_a_feed_reopens_as_one(page, rig, running, web):
    web.route("a", "/", "<h1>About us</h1><p>We sell pots.")
    web.route("a", "/feed", Reply(FEED, content_type="application/rss+xml"))
    visit(page, running, "add", query="kind=listing")
    field(page, "URLs").fill(web.url("a"))
    click(page, "Start watching")
    expect(page.locator("div.problems")).to_contain_text("No items were found, so nothing was saved")
    assert faults(page) == []
    field(page, "URLs").fill(web.url("a", "/feed"))
    click(page, "Start watching")
    expect(page.get_by_text("Added 1 target.")).to_be_visible()
    rig.wait_until_done()
    assert [(each["url"], each["template"]) for each in running.get("targets")["targets"]] == [
        (web.url("a", "/feed"), None)
    ]
    visit(page, running, "edit", web.url("a", "/feed"))
    expect(page.get_by_role("radio", name="Watch a listing or feed")).to_be_checked()
    assert faults(page) == []


def test_a_save_that_does_not_happen_stores_no_template(page, storage, web):
    web.route("a", "*", LISTING)
    with HttpHost(app_on(storage, **SETTINGS)) as host:
        url, problems = web.url("a"), page.locator("div.problems")
        taken = "-".join(re.findall(r"\w+", url)[1:])
        host.app.templates.save(taken, b"one that this release cannot read")
        host.add({"url": url, "every": "5m"})

        def save_in_vain(name, *, yes=None):
            asked = [] if yes is None else answer(page, yes=yes)
            click(page, name)
            expect(page.get_by_role("button", name=name, exact=True)).to_be_enabled()
            assert len(asked) == (yes is not None)
            assert host.get("templates")["templates"] == []

        visit(page, host, "add", query="kind=listing")
        field(page, "URLs").fill(url)
        save_in_vain("Start watching")  # which shows the items
        save_in_vain("Start watching", yes=False)
        field(page, "Alert only when").fill("weight fell")
        save_in_vain("Start watching", yes=True)
        expect(problems).to_contain_text("weight")
        field(page, "Alert only when").fill("")
        page.route("**/targets/list", lambda route: route.abort(), times=1)
        save_in_vain("Start watching", yes=True)
        expect(problems).to_contain_text("does not answer")

        visit(page, host, "edit", url)
        field(page, "URL").fill(url + "more")
        page.get_by_role("radio", name="Watch a listing or feed").check()
        save_in_vain("Save")
        save_in_vain("Save", yes=False)

        # The save is stored, and only its answer is lost.
        field(page, "URL").fill(url)
        save_in_vain("Save")
        page.route("**/targets/edit", lambda route: (route.fetch(), route.abort()), times=1)
        click(page, "Save")
        expect(problems).to_contain_text("does not answer")
        assert [each["name"] for each in host.get("templates")["templates"]] == [f"{taken}-2"]
        click(page, "Save")
        expect(page.get_by_text("Saved.")).to_be_visible()
        [template] = host.get("templates")["templates"]
        assert template["name"] == host.get("target", url=url)["template"]
        assert host.app.templates.source(taken) == "one that this release cannot read"


def upload(page, host, text):
    visit(page, host, "add", query="kind=listing")
    field(page, "Or a list").set_input_files(
        {"name": "list.csv", "mimeType": "text/csv", "buffer": text.encode()}
    )
    click(page, "Start watching")


def templates_of(host):
    return {each["url"]: each["template"] for each in host.get("targets")["targets"]}


@both_widths
def test_an_uploaded_list_gets_the_template_of_its_first_url_that_has_none(page, storage, web):
    web.route("a", "*", LISTING)
    own, *others = (web.url("a", f"/list{number}") for number in range(8))
    with HttpHost(app_on(storage, **SETTINGS)) as host:
        host.app.templates.save("shop", TEMPLATE)
        upload(page, host, "\n".join(["url,template", f"{own},shop", *(f"{url}," for url in others)]))
        expect(page.get_by_text("9 items")).to_be_visible()
        expect(page.get_by_text(f"From {others[0]}")).to_be_visible()
        assert faults(page) == [] and templates_of(host) == {}
        click(page, "Start watching")
        expect(page.get_by_text("Only 6 of the 7 URLs were tried for items.")).to_be_visible()
        drafted = f"a-localhost-{web.port}-list1"
        assert templates_of(host) == {own: "shop", **dict.fromkeys(others, drafted)}


def test_a_lists_rows_are_tried_with_their_own_settings(page, storage, web):
    web.route("a", "*", lambda hit: LISTING if hit.headers.get("x-key") == "k" else Reply(status=403))
    web.route("b", "*", lambda hit: LISTING if "authorization" in hit.headers else Reply(status=401))
    keyed, basic = web.url("a", "/list"), web.url("b", "/list")
    with HttpHost(app_on(storage, **SETTINGS)) as host:
        upload(page, host, f"url,headers\n{keyed},X-Key: k\n{basic.replace('//', '//me:pw@')},")
        expect(page.get_by_text("9 items")).to_be_visible()
        click(page, "Start watching")
        expect(page.get_by_text("Added 2 targets.")).to_be_visible()
        assert all(templates_of(host).values())
        assert all("authorization" in hit.headers for hit in web.hits("b", "/list")) and web.hits(
            "b", "/list"
        )


def test_a_list_is_saved_only_if_each_page_that_answers_has_items(page, storage, web):
    web.route("shop", "/", LISTING)
    web.route("plain", "/", "<h1>About us</h1><p>We sell pots.")
    web.route("*", "/feed", Reply(FEED, content_type="application/rss+xml"))
    shop, plain, down, feed = web.url("shop"), web.url("plain"), web.url("down"), web.url("a", "/feed")
    with HttpHost(app_on(storage, **SETTINGS)) as host:
        problems = page.locator("div.problems")
        upload(page, host, plain)
        expect(problems).to_contain_text("No items were found, so nothing was saved")
        field(page, "Or a list").set_input_files([])
        field(page, "URLs").fill(f"{feed}\n{plain}")
        click(page, "Start watching")
        expect(problems).to_contain_text(f"{plain} is no feed")
        field(page, "URLs").fill(f"{shop}\n{plain}")
        click(page, "Find the items")
        expect(page.get_by_text("9 items")).to_be_visible()
        click(page, "Start watching")
        expect(problems).to_contain_text(f"{plain} has no items like those of {shop}")
        assert templates_of(host) == {} and host.get("templates")["templates"] == []

        field(page, "URLs").fill("")
        feeds = [down, feed, web.url("b", "/feed")]
        upload(page, host, "\n".join(feeds))
        expect(page.get_by_text(f"{down} was not tried")).to_be_visible()
        host.app.templates.save("shop", TEMPLATE)
        upload(page, host, f"url,template\n{plain},shop")
        expect(page.get_by_text("Added 1 target.")).to_be_visible()
        assert templates_of(host) == {**dict.fromkeys(feeds), plain: "shop"}
