"""A screen that is drawn again leaves alone what is being typed."""

import pytest
from playwright.sync_api import expect

from tests.entry.dashboard.using import both_widths, click, faults, field, visit
from tests.entry.http.hosting import HttpHost, app_on


@pytest.fixture
def host(storage):
    with HttpHost(app_on(storage, PILOTFISH_ALLOW_NETWORKS="127.0.0.2/32")) as running:
        yield running


def type_across_a_refresh(page, control):
    control.fill("")
    # Focus that is lost and given back would still close a menu, or end an input method's composition.
    control.evaluate("element => element.addEventListener('blur', () => (window.wasLeft = true))")
    page.keyboard.type("a")
    page.route("**/health", lambda route: route.abort())
    page.evaluate("dispatchEvent(new Event('online'))")
    expect(page.locator("#connection")).to_have_text("Cut off")
    page.keyboard.type("b")
    assert control.input_value() == "ab"
    assert not page.evaluate("window.wasLeft")


@pytest.mark.parametrize(
    ("view", "label"),
    [
        ("templates", "Name"),
        ("templates", "URL to try it on"),
        ("import", "Tag them all"),
        ("add", "URLs"),
        ("watches", "Search watches"),
    ],
)
def test_a_field_keeps_the_focus(page, host, view, label):
    host.add({"url": "https://a.test/", "every": "1h"})
    visit(page, host, view)
    type_across_a_refresh(page, field(page, label))


@both_widths
def test_so_does_the_editor_of_several_watches(page, host):
    host.add({"url": "https://a.test/", "every": "1h"})
    visit(page, host, "watches")
    field(page, "Select all in this part").check()
    click(page, "Change…")
    type_across_a_refresh(page, field(page, "Tags"))
    assert faults(page) == []


def test_so_does_the_search_among_a_pages_lines(page, host, web):
    web.route("127.0.0.2", "/", '<h1>Kettle</h1><p class="price">£20</p>')
    visit(page, host, "add")
    field(page, "URLs").fill(web.url("127.0.0.2"))
    click(page, "Show the page")
    page.get_by_text("Choose among its lines").click(timeout=60_000)
    type_across_a_refresh(page, field(page, "Text on the page"))


def test_a_redrawn_element_has_the_handlers_of_its_latest_drawing_and_no_others(page, host):
    visit(page, host, "watches")
    heard = page.evaluate("""async () => {
        const { h, patch } = await import("./dashboard/core/dom.js");
        const [parent, heard] = [document.createElement("div"), []];
        const hear = name => () => heard.push(name);
        patch(parent, () => [h("input", { onchange: hear("old change"), onkeyup: hear("old keyup") })]);
        patch(parent, () => [h("input", { onchange: hear("change"), onkeydown: hear("keydown") })]);
        for (const type of ["change", "keyup", "keydown"]) parent.firstChild.dispatchEvent(new Event(type));
        return heard;
    }""")
    assert heard == ["change", "keydown"]
