"""A page behind a login is noticed, and given its login in real fields."""

from playwright.sync_api import expect

from tests.entry.dashboard.using import answer, both_widths, click, faults, field, region, type_in, visit
from tests.support.web import Reply

FORM = """<title>Sign in</title><form method=post><label for=a>Member number:</label><input id=a name=who>
<input name=key type=password></form>"""


@both_widths
def test_a_sign_in_form_is_a_problem_until_the_watch_has_its_login(page, rig, running, web):
    site, url = {"key": "first"}, web.url("club", "/account")

    def sign_in(hit):
        is_right = hit.body == f"who=ann&key={site['key']}".encode()
        return Reply(status=303, headers={"Location": "/account", "Set-Cookie": "in=1"}) if is_right else FORM

    def account(hit):
        is_in = "in=1" in hit.headers.get("cookie", "")
        return "<p>Balance 12" if is_in else Reply(status=302, headers={"Location": "/in"})

    web.route("club", "/in", sign_in)
    web.route("club", "/account", account)
    running.add({"url": url, "every": "1d", "delay": 0})
    visit(page, running, "page", url)
    expect(page.get_by_text("it is a sign-in form: give it a “Login”").first).to_be_visible()
    expect(page.locator(".heading .badge")).to_have_text("problem")
    click(page, "Mend its settings", "link")
    click(page, "Add a login")
    expect(field(page, "Sign-in page")).to_have_value(web.url("club", "/in"))
    who, key = field(page, "Member number"), field(page, "Password")
    expect(field(page, "Its name in the form").first).to_have_value("who")
    expect(key).to_have_attribute("type", "password")
    who.fill("ann")
    key.fill("first")
    assert faults(page) == []
    click(page, "Save")
    expect(page.locator(".heading .badge")).to_have_text("OK")

    site["key"] = "second"
    click(page, "Edit", "link")
    who, key = field(page, "who"), field(page, "key")
    expect(who).to_have_value("***")
    who.focus()
    type_in(page, "key", "second")
    expect(who).to_have_attribute("type", "text")
    expect(key).to_have_attribute("type", "password")
    click(page, "Preview")
    expect(page.get_by_role("group", name="Compared text")).to_have_text("Balance 12")

    web.route("club", "/savings", lambda hit: "<p>Saved 30" if "cookie" in hit.headers else FORM)
    field(page, "URL").fill(web.url("club", "/savings"))
    click(page, "Preview")
    expect(page.get_by_role("group", name="Compared text")).to_have_text("Saved 30")
    field(page, "URL").fill(web.url("other"))
    for action, card in (("Preview", "Preview"), ("Show the page", "Pick on the page")):
        click(page, action)
        expect(region(page, card)).to_contain_text(
            "Login: what is stored is not sent to another site: type it"
        )
    asked = answer(page, yes=False)
    click(page, "Save")
    expect(page.locator("div.problems")).to_contain_text("what is stored is not sent to another site")
    assert faults(page) == [] and web.hits("other") == asked == []


def test_the_form_is_looked_for_with_the_stored_headers_but_only_on_their_site(page, running, web):
    web.route("*", "/in", FORM)
    running.add({"url": web.url("club"), "every": "1d", "headers": {"X-Key": "s3cret"}})
    visit(page, running, "edit", web.url("club"))
    click(page, "Add a login")
    for site, sent in (("club", "s3cret"), ("other", None)):
        field(page, "Sign-in page").fill(web.url(site, "/in"))
        with page.expect_response(lambda response: '/in"' in (response.request.post_data or "")):
            click(page, "Find the form's fields")
        expect(page.get_by_role("button", name="Find the form's fields")).to_be_enabled()
        assert [hit.headers.get("x-key") for hit in web.hits(site, "/in")] == [sent]
