"""Nothing that a user has typed or set up is lost or changed without a word."""

import re

import pytest
from playwright.sync_api import expect

from pilotfish.entry.host.gate import Gate
from tests.entry.dashboard.using import answer, both_widths, click, faults, field, row, visit
from tests.entry.http.hosting import SETTINGS, HttpHost, app_on
from tests.support.waiting import wait_until
from tests.support.web import Reply

A, B = "https://a.test/", "https://b.test/"


@pytest.fixture
def host(storage):
    with HttpHost(app_on(storage, **SETTINGS)) as running:
        yield running


def in_zone(page, zone):
    page.context.new_cdp_session(page).send("Emulation.setTimezoneOverride", {"timezoneId": zone})


@both_widths
def test_adding_or_importing_a_watched_url_shows_what_would_change(page, host):
    host.add({"url": A, "every": "5m"})
    visit(page, host, "add", query="kind=product")
    field(page, "URLs").fill(A)
    for condition in ("back in stock", "becomes cheapest"):
        click(page, condition)
    assert faults(page) == []
    asked = answer(page, yes=False)
    click(page, "Start watching")
    expect(page.get_by_role("button", name="Start watching")).to_be_visible()
    assert "Check every: 5m → 1h" in asked[0]
    assert host.get("target", url=A)["every"] == 300
    answer(page, yes=True)
    click(page, "Start watching")
    expect(page.get_by_text("and changed 1")).to_be_visible()
    assert host.get("target", url=A)["when"] == ["back in stock", "becomes cheapest"]

    visit(page, host, "import")
    file = {"name": "urls.yaml", "mimeType": "text/yaml", "buffer": f"name: Kettle\nurl: {A}".encode()}
    page.locator("[type=file]").set_input_files(file)
    click(page, "Read the file")
    expect(page.get_by_text("You have it already, and it is left as it is.")).to_be_visible()
    field(page, "Also change the targets that I have already").check()
    click(page, "Read the file")
    expect(page.get_by_text("Name: none → Kettle")).to_be_visible()
    assert faults(page) == []
    click(page, "Import them")
    expect(page.get_by_text("Imported 1 target.")).to_be_visible()
    assert host.get("target", url=A)["name"] == "Kettle"


@both_widths
def test_a_schedule_is_what_the_form_says_in_the_browsers_time_zone(page, host):
    in_zone(page, "Asia/Tokyo")
    visit(page, host, "add")
    field(page, "URLs").fill(A)
    field(page, "Check every").fill("5")
    click(page, "Start watching")
    expect(page.locator("div.problems")).to_have_text("Check every: give it a unit, such as 5m, 5h or 5d")
    page.get_by_text("Schedule and alerts").click()
    field(page, "Check every").fill("")
    field(page, "Cron schedule").fill("0 9 * * *")
    expect(page.get_by_text("In Asia/Tokyo time.").first).to_be_visible()
    assert faults(page) == []
    click(page, "Start watching")
    expect(page.get_by_text("Added 1 target.")).to_be_visible()
    assert host.get("target", url=A)["timezone"] == "Asia/Tokyo"

    visit(page, host, "edit", A)
    field(page, "Check every").fill("2h")
    click(page, "Save")
    expect(page.locator("div.problems")).to_contain_text("empty one of the two")
    assert host.get("target", url=A)["cron"] == "0 9 * * *"


@both_widths
def test_the_form_outlasts_a_look_elsewhere_and_a_slow_save_leaves_the_user_there(page, host):
    visit(page, host, "add", query="kind=listing")
    field(page, "URLs").fill(A)
    field(page, "Template").fill("pots")
    page.get_by_role("radio", name="Watch a page").check()
    click(page, "Templates", "link")
    expect(page).to_have_title("Templates · Pilotfish")
    page.go_back()
    expect(field(page, "URLs")).to_have_value(A)
    held = []
    page.route("**/targets/list", lambda route: held.append(route))
    with page.expect_request("**/targets/list"):
        click(page, "Start watching")
    expect(page.get_by_role("button", name="Saving…")).to_be_visible()
    assert faults(page) == []
    click(page, "Events", "link")
    expect(page).to_have_title("Events · Pilotfish")
    held[0].continue_()
    expect(page.get_by_text("Added 1 target.")).to_be_visible()
    expect(page).to_have_url(re.compile("#/events$"))
    assert host.get("target", url=A)["given"] == {"depth": 0, "every": 3600}
    click(page, "Add", "link")
    expect(field(page, "URLs")).to_have_value("")


@both_widths
def test_edit_mends_a_url_and_keeps_its_secrets_and_tests_every_address(page, host, web):
    web.route("chat", "*", Reply(status=204))
    web.route("shop", "/kettle", "Kettle")
    old, new = web.url("shop", "/ketle"), web.url("shop", "/kettle")
    host.add({"url": old, "every": "1h", "headers": {"X-Key": "s3cret"}, "notify": web.url("chat", "/one")})
    visit(page, host, "edit", old)
    field(page, "Send alerts to").fill(f"{web.url('chat', '/***')}\n{web.url('chat', '/two')}")
    click(page, "Send a test")
    expect(page.get_by_text("Delivered to")).to_have_count(2)
    assert [hit.path for hit in web.hits("chat")] == ["/one", "/two"]
    field(page, "URL").fill(web.url("other"))
    answer(page, yes=True)
    click(page, "Save")
    expect(page.locator("div.problems")).to_contain_text(
        "Headers: what is stored is not sent to another site"
    )
    assert faults(page) == []
    field(page, "URL").fill(new)
    answer(page, yes=True)
    click(page, "Save")
    expect(page.get_by_text("Saved.")).to_be_visible()
    assert [(each["url"], len(each["notify"])) for each in host.get("targets")["targets"]] == [(new, 2)]
    host.call("POST", "preview", json={"target": {"url": new}})
    assert web.hits("shop")[-1].headers["x-key"] == "s3cret"


@both_widths
def test_other_steps_replace_their_target(page, host):
    host.add({"url": A, "every": "1h", "name": "Shop", "steps": [{"click": "#acept"}]})
    visit(page, host, "edit", host.get("targets")["targets"][0]["url"])
    field(page, "Element or key").fill("#accept")
    assert faults(page) == []
    answer(page, yes=True)
    click(page, "Save")
    expect(page.get_by_text("Saved.")).to_be_visible()
    [target] = host.get("targets")["targets"]
    assert (target["name"], target["steps"]) == ("Shop", [{"click": "#accept"}])


@both_widths
def test_a_bulk_change_warns_takes_the_zone_and_spares_what_has_left_the_list(page, running, web):
    web.route("*", "/", "A tree")
    ash, beech = web.url("a"), web.url("b")
    in_zone(page, "Asia/Tokyo")
    running.add(
        [
            {"url": url, "every": "1h", "tags": "old", "name": name}
            for url, name in ((ash, "Ash"), (beech, "Beech"))
        ]
    )
    visit(page, running, "watches", query="tag=old")
    expect(page.get_by_text("2 found")).to_be_visible()
    field(page, "Select all in this part").check()
    click(page, "Change…")
    field(page, "Setting").select_option("every")
    asked = answer(page, yes=False)
    click(page, "Clear")
    assert "no longer checked" in asked[0]
    field(page, "Setting").select_option("quiet")
    field(page, "Quiet hours").fill("22:00-07:00")
    assert faults(page) == []
    click(page, "Set")
    expect(page.get_by_text("Changed 2 targets.")).to_be_visible()
    assert [running.get("target", url=ash)[name] for name in ("every", "timezone")] == [3600, "Asia/Tokyo"]

    field(page, "Select all in this part").check()
    running.call("POST", "targets/edit", json={"targets": [beech], "remove_tags": ["old"]})
    expect(row(page, "Beech")).to_be_hidden()
    asked = answer(page, yes=True)
    click(page, "Remove")
    expect(page.get_by_text("Removed 1 target.")).to_be_visible()
    assert asked[0].startswith("Remove Ash?")
    assert [each["url"] for each in running.get("targets")["targets"]] == [beech]


@both_widths
def test_remove_stays_in_sight_at_the_end_of_a_long_list(page, running, web):
    web.route("a", "*", "A page")
    running.add([{"url": web.url("a", f"/{n:02}"), "every": "1d", "delay": 0} for n in range(20)])
    visit(page, running, "watches", query="sort=name")
    expect(page.get_by_text("20 found")).to_be_visible()
    field(page, f"Select {web.url('a', '/19')}").check()
    expect(page.get_by_role("heading", name="Watches")).not_to_be_in_viewport()
    expect(page.get_by_role("button", name="Remove")).to_be_in_viewport(ratio=1)
    assert faults(page) == []
    answer(page, yes=True)
    click(page, "Remove")
    expect(page.get_by_text("Removed 1 target.")).to_be_visible()


@both_widths
def test_mark_all_as_seen_keeps_to_the_tab(page, rig, running, web):
    urls = [web.url("a", "/1"), web.url("a", "/2")]
    for edition in ("First", "Second"):
        web.route("a", "*", edition)
        running.add([{"url": url, "every": "1d", "delay": 0} for url in urls])
        running.call("POST", "targets/check", json={"targets": urls})
        rig.wait_until_done()
    running.call("POST", "targets/pause", json={"targets": urls[:1]})
    wait_until(lambda: [running.get("watches")["counts"][name] for name in ("paused", "unseen")] == [1, 2])
    visit(page, running, "watches", query="state=paused")
    click(page, "Mark all as seen")
    expect(page.get_by_role("button", name="new changes 1")).to_be_visible()
    assert faults(page) == []
    assert [each["url"] for each in running.get("watches", state="unseen")["watches"]] == urls[1:]


@both_widths
def test_a_reader_is_offered_nothing_that_would_be_refused(page, rig, web):
    for name in ("price", "cost"):
        web.route("a", "/", f"<h1>Kettle</h1><p class={name}>£20</p>")
        with HttpHost(rig.app) as host:
            host.add({"url": web.url("a"), "every": "1d", "delay": 0, "select": ".price"})
            host.call("POST", "targets/check", json={"targets": [web.url("a")]})
            rig.wait_until_done()
    rig.app.templates.save("pots", b'[fields]\nname = "h1"')
    with HttpHost(rig.app) as host:
        token = host.call("POST", "tokens", json={"role": "read"}).json()["token"]
    with HttpHost(rig.app, gate=Gate(rig.app.tokens)) as host:
        visit(page, host, "add")
        field(page, "Token").fill(token)
        click(page, "Sign in")
        expect(page.get_by_role("heading", name="Not for this token")).to_be_visible()
        assert faults(page) == []
        controls = page.get_by_role("main").locator("button:not(.tabs *, th *), .button, [type=checkbox]")
        screens = {
            ("watches", ""): [],
            ("templates", "pots"): [],
            ("page", web.url("a")): ["Live page ↗", *["Show text", "Show source", "Download"] * 2],
        }
        for screen, offered in screens.items():
            visit(page, host, *screen)
            expect(page.get_by_text("pots" if "pots" in screen else "matches nothing").first).to_be_visible()
            expect(controls).to_have_text(offered)
            assert faults(page) == []
        assert [name for name, _, status in host.seen if status == 403] == []


def test_no_text_of_the_api_sends_the_user_to_a_command(page, host):
    cases = {
        "no version is stored for that URL; see `pilotfish show`": "no version is stored for that URL",
        "it is empty: add proxies, run `pilotfish proxies off`, or set `direct`": (
            "it is empty: add proxies, use the Proxies screen, or set “Direct”"
        ),
        "Work waits. Start one with `pilotfish serve`.": "Work waits.",
        "check it, then run `pilotfish retry`": "check it, then use “Retry failed” on its domain's screen",
    }
    visit(page, host, "watches")
    script = 'async texts => texts.map((await import("./dashboard/core/wording.js")).inWords)'
    assert page.evaluate(script, [*cases]) == [*cases.values()]
