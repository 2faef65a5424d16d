"""A button that only reads starts again for another question, and shows no answer about another URL."""

import pytest
from playwright.sync_api import expect

from tests.entry.dashboard.using import both_widths, click, faults, field, region, visit
from tests.entry.http.hosting import SETTINGS, HttpHost, app_on
from tests.support.real_proxies import free_port


@pytest.fixture
def host(storage, web):
    for site in ("slow", "right"):
        items = "".join(f'<li><a href="/{n}">{site} page {n}</a>' for n in range(9))
        form = f"<form method=post><input name={site}><input name=key type=password></form>"
        web.route(site, "/", f"<h1>{site} page</h1><ul>{items}</ul>")
        web.route(site, "/in", form)
    no_browser = f"http://127.0.0.1:{free_port()}"
    with HttpHost(app_on(storage, **SETTINGS, PILOTFISH_BROWSER=no_browser)) as running:
        yield running


def holding(page, word):
    """Keeps back the requests that have the word. Gives the function that lets them go, and counts them."""
    held = []
    page.route(
        lambda url: "/dashboard" not in url,
        lambda route: held.append(route) if word in (route.request.post_data or "") else route.continue_(),
    )

    def release():
        for route in held:
            with page.expect_request_finished(lambda request, route=route: request == route.request):
                route.continue_()
        page.evaluate("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")
        return len(held)

    return release


@both_widths
def test_a_corrected_url_is_fetched_at_once_and_the_first_answer_dropped(page, host, web):
    cards = {
        "Preview": region(page, "Preview"),
        "Show the page": region(page, "Pick on the page"),
        "Find the items": page.locator("div.listing"),
    }
    visit(page, host, "add", query="kind=listing")
    release = holding(page, "slow.localhost")
    for site in ("slow", "slow", "right"):
        field(page, "URLs").fill(web.url(site))
        for name in cards:
            click(page, name)
    for card in cards.values():
        expect(card).to_contain_text("right page")
    assert release() == len(cards)
    assert "slow page" not in page.text_content("body")
    assert faults(page) == []
    field(page, "URLs").fill(web.url("third"))
    for card in cards.values():
        expect(card).not_to_contain_text("right page")


def test_a_template_and_a_sign_in_form_are_asked_about_again_too(page, host, web):
    visit(page, host, "templates")
    release = holding(page, "slow.localhost")
    page.get_by_label("Source, in TOML").fill('[fields]\nname = "h1"')
    for site in ("slow", "right"):
        field(page, "URL to try it on").fill(web.url(site))
        click(page, "Preview")
    expect(region(page, "Preview")).to_contain_text("right page")

    visit(page, host, "add", query=f"url={web.url('slow', '/in')}")
    click(page, "Add a login")
    field(page, "Sign-in page").fill(web.url("right", "/in"))
    click(page, "Find the form's fields")
    expect(field(page, "Its name in the form").first).to_have_value("right")
    assert release() == 2
    expect(field(page, "Sign-in page")).to_have_value(web.url("right", "/in"))


@both_widths
def test_other_rules_are_tried_at_once_and_the_past_is_named_beside_another_url(page, rig, running, web):
    url = web.url("a")
    for day in (1, 2):
        web.route("a", "/", f"<p>Open on day {day}")
        rig.crawl(url, every="1d")
    visit(page, running, "edit", url)
    release, past = holding(page, "slow"), region(page, "On past versions")
    page.get_by_text("What is compared", exact=True).click()
    for pattern in ("slow", r"\d"):
        field(page, "Ignore text").fill(pattern)
        click(page, "Try the rules")
    expect(past).to_contain_text("0 alerts from 2 versions.")
    assert release() == 1 and "0 alerts" in past.inner_text()
    field(page, "URL").fill(web.url("b"))
    expect(past).to_contain_text(f"They are the versions of {url}.")
    assert faults(page) == []
