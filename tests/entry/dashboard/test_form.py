"""Adding, editing, importing and templates. No instance runs, so only previews and test alerts go out."""

import re

import pytest
from playwright.sync_api import expect

from pilotfish.model.settings import SETTINGS
from tests.entry.dashboard.axe import violations
from tests.entry.dashboard.using import (
    both_widths,
    click,
    faults,
    field,
    press,
    region,
    tab_to,
    type_in,
    visit,
)
from tests.entry.http.hosting import HttpHost, app_on
from tests.support.web import Reply

KETTLE = '<title>Kettle</title><h1>Kettle</h1><p class="price">£20</p>'


@pytest.fixture
def host(storage):
    """Of the loopback addresses, its guard allows 127.0.0.2 alone."""
    with HttpHost(app_on(storage, PILOTFISH_ALLOW_NETWORKS="127.0.0.2/32")) as running:
        yield running


def upload(page, name, text):
    page.locator("[type=file]").set_input_files(
        {"name": name, "mimeType": "text/plain", "buffer": text.encode()}
    )


@both_widths
def test_a_watch_is_previewed_tested_added_and_edited_by_keyboard(page, host, web):
    url, hook = web.url("127.0.0.2"), web.url("127.0.0.2", "/hook/s3cret")
    web.route("127.0.0.2", "/", KETTLE)
    web.route("127.0.0.2", "/hook/s3cret", Reply(status=204))
    visit(page, host, "watches")
    press(page, "Add", "link")
    type_in(page, "URLs", url)
    type_in(page, "Send alerts to", hook)
    press(page, "Send a test")
    expect(page.get_by_text("Delivered to")).to_be_visible()
    type_in(page, "Compare only", ".price")
    press(page, "Preview")
    expect(page.get_by_role("group", name="Compared text")).to_have_text("£20")
    type_in(page, "Check every", "\n")
    expect(page.locator("form").get_by_role("alert").first).to_contain_text(
        "Check every: a watch needs an interval"
    )
    expect(field(page, "Check every")).to_be_focused()
    assert violations(page) == []
    assert host.get("targets")["targets"] == []  # a selector and a webhook have not started a crawl
    page.keyboard.type("1h..1d\n")
    expect(page.get_by_text("Added 1 target.")).to_be_visible()
    given = {"depth": 0, "every": 3600, "every_max": 86400, "notify": [web.url("127.0.0.2", "/***")]}
    assert host.get("target", url=url)["given"] == {**given, "select": ".price"}

    visit(page, host, "edit", url)
    expect(field(page, "Check every")).to_have_value("1h..1d")
    assert "s3cret" not in field(page, "Send alerts to").input_value() + page.content()
    type_in(page, "Compare only", "")
    press(page, "Send a test")
    expect(page.get_by_text("Delivered to")).to_be_visible()
    type_in(page, "Tags", "kitchen, sale\n")
    expect(page.get_by_text("Saved.")).to_be_visible()
    assert host.get("target", url=url)["given"] == {**given, "tags": ["kitchen", "sale"]}
    assert len(web.hits(path="/hook/s3cret")) == 2


def test_every_setting_has_a_control_that_is_filled_in_and_can_be_cleared(page, host):
    given = {
        "depth": None,
        "every": 90,
        "include": ["/a", "/b"],
        "sitemap": True,
        "blobs": "warc",
        "headers": {"X-Key": "s3cret"},
        "confirm": True,
        "history": 5,
        "name": "Shop",
        "delay": 0.5,
    }
    host.add({"url": "https://a.test/", **given})
    visit(page, host, "edit", "https://a.test/")
    expect(page.get_by_role("radio", name="Crawl a site")).to_be_checked()
    controls = page.locator("[id^=setting-][name]")
    values = controls.evaluate_all("all => Object.fromEntries(all.map(c => [c.name, c.checked || c.value]))")
    assert values.keys() == SETTINGS.keys() - {"every_max"}  # which `every` holds, as a range
    assert {name: values[name] for name in given} == {
        "depth": "unlimited",
        "every": "90s",
        "include": "/a\n/b",
        "sitemap": "yes",
        "blobs": "warc",
        "headers": "X-Key: ***",
        "confirm": True,
        "history": "5",
        "name": "Shop",
        "delay": "0.5s",
    }
    field(page, "Headers").fill("X-Key: ***\nX-More: 1")
    click(page, "Save")
    expect(page.get_by_text("Saved.")).to_be_visible()
    assert host.get("target", url="a.test/")["given"] == {
        **given,
        "headers": {"X-Key": "***", "X-More": "***"},
    }

    click(page, "Edit", "link")
    field(page, "Confirm").uncheck()
    field(page, "Blobs").select_option("")
    for name in given.keys() - {"confirm", "blobs"}:
        page.locator(f"#setting-{name}").fill("")
    click(page, "Save")
    expect(page.get_by_role("link", name="Edit", exact=True)).to_be_visible()
    assert host.get("target", url="a.test/")["given"] == {}


@both_widths
def test_steps_are_previewed_added_and_shown_masked(page, host, web):
    web.route("127.0.0.2", "/", "<input oninput='out.textContent = value.length + ` digits`'><p id=out>")
    visit(page, host, "watches")
    press(page, "Add", "link")
    field(page, "URLs").fill(web.url("127.0.0.2"))
    page.get_by_text("Requests", exact=True).click()
    for action, subject in (("Type into", "input"), ("Click", "#cookies"), ("Press the key", "Enter")):
        click(page, "Add a step")
        field(page, "Action").last.select_option(label=action)
        field(page, "Element or key").last.fill(subject)
    first, second, third = (page.get_by_role("group", name=f"Step {number}") for number in (1, 2, 3))
    field(first, "Value").fill("01234")
    field(second, "If it is there").check()
    click(third, "Remove this step")
    click(second, "Move up")
    assert faults(page) == []
    press(page, "Preview")
    expect(page.get_by_role("group", name="Compared text")).to_have_text("5 digits", timeout=30_000)
    press(page, "Start watching")
    page.get_by_role("link", name=re.compile("127.0.0.2")).first.click()
    press(page, "Edit", "link")
    expect(field(second, "Value")).to_have_value("***")
    field(second, "Value").focus()
    expect(field(second, "Value")).to_have_attribute("type", "password")
    [target] = host.get("targets")["targets"]
    assert target["steps"] == [{"click": "#cookies", "optional": True}, {"fill": "input", "value": "***"}]
    press(page, "Preview")
    expect(page.get_by_role("group", name="Compared text")).to_have_text("5 digits", timeout=30_000)


def test_each_kind_does_what_it_says(page, host):
    kinds = {
        "Watch a product": ("", {"product": True, "depth": 0, "every": 3600}),
        "Watch a page": ("", {"depth": 0, "every": 3600}),
        "Crawl a site": ("", {}),
        "Crawl": ("1d", {"depth": None, "every": 86400}),
    }
    for number, (kind, (every, given)) in enumerate(kinds.items()):
        visit(page, host, "add")
        page.get_by_role("radio", name=kind).check()
        field(page, "URLs").fill(f"a.test/{number}")
        if every:
            page.get_by_text("Schedule and alerts").click()
            field(page, "Check every").fill(every)
        says = "Follows links to at most 10,000 pages" if "Crawl" in kind else "Fetches only the given page"
        expect(page.get_by_text(says)).to_be_visible()
        page.get_by_role("button", name="Start").click()
        expect(page).not_to_have_url(re.compile("#/add"))
        assert host.get("target", url=f"a.test/{number}")["given"] == given


@both_widths
def test_a_lists_errors_say_what_and_where_in_the_forms_words(page, host):
    problems = page.locator("div.problems p")
    visit(page, host, "add", query="kind=crawl")
    field(page, "URLs").fill("a.test/1\n\n\nhtp://a.test/shop/2\na.test/3")
    field(page, "Most pages").fill("many")
    click(page, "Start crawling")
    expect(problems).to_have_text(
        [re.compile(r'^URLs line 4: "htp://a.test/shop/2"'), re.compile("^Most pages: expected")]
    )
    expect(field(page, "Most pages")).to_have_attribute("aria-invalid", "true")

    host.app.templates.save("listed", b'[items]\ncss = "li"\nkey = "a"\n[items.fields]\na = "b"')
    field(page, "URLs").fill("a.test\nhttps://A.test/\nhttps://a.test:443/#top")
    field(page, "Most pages").fill("")
    field(page, "Template").fill("listed")
    click(page, "Start crawling")
    expect(page.locator("#toast")).to_contain_text(re.compile(r"^Added 1 target\.\s+items are read"))
    expect(page.locator("#toast")).not_to_contain_text("--")

    click(page, "Add", "link")
    upload(page, "mine.csv", "url,every\nb.test/1,5m\nb.test/2,\n")
    click(page, "Start watching")
    expect(page.get_by_text("Added 2 targets.")).to_be_visible()
    assert [host.get("target", url=f"b.test/{number}")["every"] for number in (1, 2)] == [300, 3600]


def test_a_preview_of_what_the_guard_refuses_says_so_and_sends_nothing(page, host, web):
    web.route("*", "/", "private")
    visit(page, host, "add")
    field(page, "URLs").fill(web.url("127.0.0.1"))
    field(page, "Send alerts to").fill(web.url("127.0.0.1"))
    click(page, "Preview")
    click(page, "Send a test")
    expect(page.get_by_text("refused: loopback address")).to_have_count(2)
    assert web.hits() == []


def test_a_template_is_previewed_saved_and_removed_by_keyboard(page, host, web):
    web.route("127.0.0.2", "/", KETTLE)
    visit(page, host, "templates")
    type_in(page, "Name", "kettles")
    tab_to(page, page.get_by_label("Source"))
    page.keyboard.press("Control+A")
    page.keyboard.type("def extract(page): pass")
    press(page, "Save")
    expect(page.locator("div.problems")).to_contain_text("not valid TOML")
    page.get_by_label("Source").fill('[fields]\ncost = { css = ".price", type = "price" }')
    type_in(page, "URL to try it on", web.url("127.0.0.2") + "\n")
    expect(region(page, "Preview").locator("dd")).to_have_text(["20", "GBP"])
    press(page, "Save")
    expect(region(page, "Stored")).to_contain_text("kettles")
    page.reload()
    expect(page.get_by_label("Source")).to_have_value(re.compile("cost = "))
    page.once("dialog", lambda dialog: dialog.accept())
    press(page, "Remove")
    expect(region(page, "Stored")).to_contain_text("None yet.")


def test_an_import_is_shown_before_it_is_added(page, host):
    visit(page, host, "import")
    upload(page, "urls.yaml", "name: News\nurl: https://a.test/news\n---\nname: Disk\ncommand: df\n")
    field(page, "Tag them all").fill("moved")
    press(page, "Read the file")
    expect(page.get_by_text("1 target from urlwatch.")).to_be_visible()
    expect(page.get_by_text("Left out Disk")).to_be_visible()
    assert host.get("targets")["targets"] == []
    press(page, "Import them")
    expect(page.get_by_text("Imported 1 target.")).to_be_visible()
    assert [(each["name"], each["tags"]) for each in host.get("targets")["targets"]] == [("News", ["moved"])]
