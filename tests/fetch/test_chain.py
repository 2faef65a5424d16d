"""A preview and a crawl fetch by the same rules, so they must give the same answer."""

from pilotfish.fetch.redirects import MAX_REDIRECTS
from pilotfish.model.settings import TargetSettings
from pilotfish.model.validate import validate_target
from pilotfish.operations.preview import fetch_page
from pilotfish.runtime.errors import PilotfishError
from pilotfish.urls.url import parse_url
from tests.fetch.logins.site import Site
from tests.support.web import Reply

FOLLOWED = (301, 302, 303, 307, 308)


def redirect(to, status=302, **headers):
    return Reply(status=status, headers={"Location": to, **headers})


def meta(content, status=200):
    return Reply(f'<meta http-equiv=refresh content="{content}"><p>Wait', status)


def previewed(app, url, **settings):
    """The path of the page that it ends at, or why it fails."""
    target = validate_target({"url": url, **settings})
    try:
        page = fetch_page(target.url, TargetSettings.from_given(target.given), app.settings, {}, app)
    except PilotfishError as error:
        return str(error).replace(" answered ", ": ").split(": ", 1)[-1]
    return parse_url(page.url).path


def crawled(rig, url):
    while (row := rig.row(url)).status == "redirected":
        url = row.redirect_url
    return row.reason if row.status == "failed" else parse_url(url).path


def assert_both_give(expected, rig, web):
    urls = {path: web.url("a", path) for path in expected}
    rig.crawl(*urls.values(), depth=0)
    assert {path: crawled(rig, url) for path, url in urls.items()} == expected
    assert {path: previewed(rig.app, url) for path, url in urls.items()} == expected


def test_every_3xx_status_with_and_without_a_location(rig, web):
    expected = {}
    web.route("a", "/end", "<p>End")
    for status in range(300, 400):
        failure, end = f"HTTP {status}", f"/end?{status}"
        web.route("a", f"/{status}/to", redirect(end, status))
        web.route("a", f"/{status}/none", Reply(status=status))
        expected |= {f"/{status}/to": end if status in FOLLOWED else failure, f"/{status}/none": failure}
    assert_both_give(expected, rig, web)


def test_refreshes(rig, web):
    cases = {
        "/meta": (meta("0; url=/end?meta"), "/end?meta"),
        "/header": (Reply("<p>Wait", headers={"Refresh": "1; url=/end?header"}), "/end?header"),
        "/203": (meta("0; url=/end?203", 203), "/end?203"),
        "/slow": (meta("60; url=/end"), "/slow"),
        "/reload": (meta("0"), "/reload"),
        "/invalid": (meta("0; url=http://[x/"), "/invalid"),
        "/300": (meta("0; url=/end", 300), "HTTP 300"),
        "/404": (meta("0; url=/end", 404), "HTTP 404"),
    }
    web.route("a", "/end", "<p>End")
    for path, (reply, _) in cases.items():
        web.route("a", path, reply)
    assert_both_give({path: answer for path, (_, answer) in cases.items()}, rig, web)


def test_odd_locations_loops_and_long_chains(rig, web):
    def count_down(hit):
        path, _, left = hit.path.partition("?")
        return redirect(f"{path}?{int(left) - 1}") if int(left) else "<p>End"

    routes = {
        "/empty": redirect(""),
        "/broken": redirect("http://[x/"),
        "/created": redirect("/elsewhere", 201),
        "/loop": redirect("/back"),
        "/back": redirect("/loop"),
        "/wall": lambda hit: (
            "<p>In" if "cookie" in hit.headers else redirect("/wall", **{"Set-Cookie": "a=1"})
        ),
        "/long": count_down,
        "/longer": count_down,
    }
    for path, reply in routes.items():
        web.route("a", path, reply)
    expected = {
        "/empty": "HTTP 302",
        "/broken": "redirect to an unusable address: invalid URL",
        "/created": "/created",
        "/loop": "redirect loop",
        "/wall": "/wall",
        f"/long?{MAX_REDIRECTS}": "/long?0",
        f"/longer?{MAX_REDIRECTS + 1}": "too many redirects",
    }
    assert_both_give(expected, rig, web)


def test_a_login_follows_a_refresh_header_to_its_form(rig, web):
    site = Site(web)
    web.route("a", "/enter", Reply("<p>Wait", headers={"Refresh": "0; url=/login"}))
    login = site.login | {"url": site.url("/enter")}
    rig.crawl(site.url(), login=login, depth=0)
    assert crawled(rig, site.url()) == previewed(rig.app, site.url(), login=login) == "/"
