"""Pointing at what to watch or to leave out: on a page, in a diff, and among the rules that are offered."""

from itertools import count

import pytest
from playwright.sync_api import expect

from tests.entry.dashboard.using import both_widths, click, faults, field, press, region, tab_to, visit
from tests.entry.http.hosting import SETTINGS, HttpHost, app_on
from tests.support.real_proxies import free_port
from tests.support.waiting import wait_until
from tests.support.web import Reply

SLOW = 60_000  # a browser starts
PAGE = """<meta charset=utf-8><style>body { margin: 0 } p { margin: 0; height: 100px }</style>
<p class=clock>12:00:%02d</p><div id=offer><p class="css-1x2y3z price">£20</p><p id=stock></p></div>
<script>stock.textContent = "In stock"</script>"""


@pytest.fixture
def host(storage, request):
    with HttpHost(app_on(storage, **SETTINGS, **getattr(request, "param", {}))) as running:
        yield running


def show_the_page(page, host, web):
    seconds = count()
    web.route("shop", "/", lambda hit: PAGE % next(seconds))
    visit(page, host, "add")
    field(page, "URLs").fill(web.url("shop"))
    press(page, "Show the page")


@both_widths
def test_one_fetch_serves_every_click_and_key_on_the_picture(page, host, web):
    show_the_page(page, host, web)
    picture, chosen = page.locator(".picture img"), region(page, "Pick on the page").locator("code")
    expect(page.locator(".picture .sized")).to_be_visible(timeout=SLOW)
    scale = picture.evaluate("image => image.width / image.naturalWidth")
    picture.click(position={"x": 20, "y": 50 * scale})
    click(page, "Leave this out")
    picture.click(position={"x": 20, "y": 150 * scale})
    click(page, "Watch only this")
    expect(field(page, "Compare only")).to_have_value(".price")
    expect(field(page, "Render")).to_have_value("")
    expect(page.locator(".box.good, .box.bad")).to_have_count(2)
    assert faults(page) == []

    page.locator(".picture").focus()
    for key, selector in (("Right", "#stock"), ("Up", "#offer"), ("Down", "#stock")):
        page.keyboard.press(f"Arrow{key}")
        expect(chosen).to_have_text(selector)
    press(page, "Watch only this")
    expect(page.get_by_text("each check will use a browser")).to_be_visible()
    click(page, "Start watching")
    expect(page.get_by_text("Added 1 target.")).to_be_visible()
    target = host.get("target", url=web.url("shop"))
    assert (target["select"], target["remove"], target["render"]) == ("#stock", [".clock"], "always")
    assert len(web.hits("shop", "/")) == 1


@both_widths
@pytest.mark.parametrize("host", [{"PILOTFISH_BROWSER": f"http://127.0.0.1:{free_port()}"}], indirect=True)
def test_without_a_browser_the_lines_are_picked_by_keyboard(page, host, web):
    show_the_page(page, host, web)
    expect(page.get_by_text("There is no picture")).to_be_visible()
    fetches, lines = len(web.hits()), field(page, "The page's lines")
    for action in ("Leave this out", "Watch only this"):
        tab_to(page, lines)
        page.keyboard.press("ArrowDown")
        press(page, action)
    expect(field(page, "Leave out elements")).to_have_value(".clock")
    expect(field(page, "Compare only")).to_have_value(".price")
    assert faults(page) == []
    press(page, "Watch it all")
    expect(field(page, "Compare only")).to_have_value("")
    assert len(web.hits()) == fetches


def watch_through(rig, host, web, bodies, **settings):
    url = web.url("news")
    for number, body in enumerate(bodies):
        web.route("news", "/", body)
        if number:
            host.call("POST", "targets/check", json={"targets": [url]})
        else:
            host.add({"url": url, "every": "1d", "delay": 0, **settings})
        rig.wait_until_done()
    return url


@both_widths
def test_a_change_is_ignored_from_its_diff_and_noise_from_its_proof(page, rig, running, web):
    story = "<h1>News</h1><p>The bridge over the river is open again after its repairs.</p>"
    url = watch_through(
        rig, running, web, [f"{story}<p>Updated {n} minutes ago</p>" for n in (3, 14, 8, 21, 5)]
    )
    visit(page, running, "page", url)
    expect(region(page, "Noise")).to_contain_text("4 of its 4 past alerts would not have been sent")
    press(page, "Ignore this")
    expect(field(page, "Text that matches this is ignored")).to_have_value(r"Updated \d+ minutes ago")
    expect(region(page, "Compare")).to_contain_text("4 of its 4 past alerts would not have been sent")
    assert faults(page) == []
    field(page, "Text that matches this is ignored").fill(r"\d+ minutes")
    page.keyboard.press("Tab")
    click(page, "Add the rule")
    expect(page.get_by_text("Added to “Ignore text”")).to_be_visible()
    rule = region(page, "Noise").locator("code").inner_text()
    click(region(page, "Noise"), "Ignore it")
    expect(region(page, "Noise")).to_be_hidden()
    assert running.get("target", url=url)["ignore"] == [r"\d+ minutes", rule]
    assert not [url for name, url, status in running.seen if status == 404 or name == "item_table"]


@both_widths
def test_a_broken_selector_is_repaired_with_a_click_and_a_watch_removed_from_its_page(
    page, rig, running, web
):
    bodies = [f"<h1>Kettle</h1><p class={name}>£20</p>" for name in ("price", "cost")]
    url = watch_through(rig, running, web, bodies, select=".price")
    visit(page, running, "page", url)
    expect(page.get_by_text("try “Compare only” .cost").first).to_be_visible()
    assert faults(page) == []
    press(page, "Watch “£20” instead")
    expect(page.locator(".heading .badge")).to_have_text("OK")
    assert running.get("target", url=url)["select"] == ".cost"
    page.once("dialog", lambda dialog: dialog.accept())
    press(page, "Remove")
    expect(page).to_have_title("Watches · Pilotfish")
    wait_until(lambda: running.get("targets")["targets"] == [])


def test_the_repair_is_of_the_latest_check_whatever_else_its_reason_says(page, rig, running, web):
    web.route("chat", "/", Reply(status=500))
    bodies = [f"<h1>Kettle</h1>{price}" for price in ("<p class=price>£20", "", "<p class=cost>£20")]
    url = watch_through(rig, running, web, bodies, select=".price", notify=web.url("chat"))
    visit(page, running, "page", url)
    expect(page.get_by_text("are not getting through").first).to_be_visible()
    click(page, "Watch “£20” instead")
    wait_until(lambda: running.get("target", url=url)["select"] == ".cost")


def test_a_secret_that_the_page_repeats_is_in_no_line_and_the_boxes_fit_the_picture(host, web):
    echo = "out.innerHTML = `<b>${value.slice(0, 9)}</b>${value.slice(9)} <i id=after>after</i>`"
    web.route("shop", "/", f'<input id=pin oninput="{echo}"><p id=out>')
    target = {"url": web.url("shop"), "steps": [{"fill": "#pin", "value": "wombat-" * 9}]}
    places = host.call("POST", "pick", json={"target": target}).json()["places"]
    assert "wombat" not in str(places)
    assert (places[-1]["selector"], places[-1]["box"][0] < 60) == ("#after", True)


def test_a_pattern_takes_in_what_changed_and_keeps_its_surroundings(page, host):
    cases = {
        ("Price (net) 1.50", "Price (net) 12.75"): r"Price \(net\) \d+\.\d+",
        ("Tip: drink tea today", "Tip: go for a walk today"): "Tip:.*today",
        ("", "Advert 7"): r"Advert \d+",
        ("Monday", "Tuesday"): "Monday|Tuesday",
    }
    visit(page, host, "watches")
    script = """async pairs => {
        const { patternOfChange } = await import("./dashboard/core/patterns.js");
        return pairs.map(pair => patternOfChange(...pair));
    }"""
    assert page.evaluate(script, [*map(list, cases)]) == [*cases.values()]


def pick_lines(page, host, web, reply, *choices):
    web.route("shop", "/", reply)
    visit(page, host, "add")
    field(page, "URLs").fill(web.url("shop"))
    press(page, "Show the page")
    page.get_by_text("Choose among its lines").wait_for(timeout=SLOW)
    page.locator("details:has(select.lines)").evaluate("details => details.open = true")
    for line, action in choices:
        field(page, "The page's lines").select_option(label=line)
        press(page, action)


def test_what_is_left_out_does_not_shift_a_part_that_goes_by_position(page, host, web):
    body = "<div class=box><p>Updated today</p><p>The price is <span></span></p><p>Free delivery</p></div>"
    body += "<script>document.querySelector('span').append('12')</script>"
    pick_lines(
        page, host, web, body, ("Updated today", "Leave this out"), ("The price is 12", "Watch only this")
    )
    expect(field(page, "Compare only")).to_have_value(".box > p:nth-child(2)")
    expect(field(page, "Leave out elements")).to_have_value("")
    expect(field(page, "Render")).to_have_value("always")


def test_a_number_in_json_is_left_out_by_its_name(page, host, web):
    reply = Reply('{"time": 1700000001, "price": 12}', content_type="application/json")
    pick_lines(page, host, web, reply, ("1700000001", "Leave this out"))
    rule = field(page, "Ignore text").input_value()
    text = host.call("POST", "preview", json={"target": {"url": web.url("shop"), "ignore": [rule]}}).json()[
        "text"
    ]
    assert "12" in text and "17000" not in text
