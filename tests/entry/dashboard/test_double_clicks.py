"""A button does its work once, however it is pressed."""

import pytest
from playwright.sync_api import expect

from pilotfish.entry.host.gate import Gate
from tests.entry.dashboard.using import both_widths, click, faults, field, region, visit
from tests.entry.http.hosting import SETTINGS, HttpHost, app_on
from tests.support.web import Reply


@pytest.fixture
def host(storage):
    app = app_on(storage, **SETTINGS)
    with HttpHost(app, gate=Gate(app.tokens)) as running:
        yield running


@both_widths
def test_a_form_is_not_sent_again_while_it_waits(page, host):
    held = []
    visit(page, host, "tokens")
    field(page, "Token").fill(host.app.tokens.create("admin")["token"])
    click(page, "Sign in")
    make = page.get_by_role("button", name="Make a token")
    expect(make).to_be_visible()
    page.route(
        "**/tokens", lambda route: held.append(route) if route.request.post_data else route.continue_()
    )
    with page.expect_request(lambda request: request.method == "POST"):
        field(page, "Who or what it is for").press("Enter")
    host.app.tokens.create("read", "Elsewhere")
    page.evaluate("dispatchEvent(new Event('online'))")
    expect(region(page, "In use")).to_contain_text("Elsewhere")  # so it has been drawn again
    expect(make).to_be_disabled()
    field(page, "Who or what it is for").press("Enter")
    make.click(force=True)
    assert faults(page) == []
    [request] = held
    request.continue_()
    expect(region(page, "New token")).to_be_visible()
    expect(make).to_be_enabled()


def test_a_double_click_counts_once_even_if_the_first_is_done_by_the_second(page, host, web):
    web.route("chat", "/", Reply(status=204))
    visit(page, host, "add")
    field(page, "Send alerts to").fill(web.url("chat"))
    send, sent = page.get_by_role("button", name="Send a test"), []
    page.on("request", lambda request: request.url.endswith("alerts/test") and sent.append(request))
    send.click()
    expect(page.get_by_text("Delivered to")).to_be_visible()
    page.mouse.down(click_count=2)
    page.mouse.up(click_count=2)
    with page.expect_response("**/alerts/test"):
        send.click()  # one of its own
    expect(send).to_be_enabled()
    assert len(sent) == len(web.hits("chat")) == 2
