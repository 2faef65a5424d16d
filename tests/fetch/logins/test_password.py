"""Where a password may go is judged by the URLs that its user gave, wherever they redirect."""

import ssl

import pytest
import trustme

from pilotfish.model.validate import validate_target
from pilotfish.operations.scrape import scrape_url
from pilotfish.runtime.errors import PilotfishError
from tests.support.web import Reply, Web

FORM = "<form method=post action='{}'><input name=user><input type=password name=password></form>"


@pytest.fixture
def secure(tmp_path, monkeypatch):
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("a.localhost", "b.localhost", "id.a.localhost").configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(tmp_path / "ca.pem"))
    with Web(context) as server:
        yield server


@pytest.fixture(params=["crawl", "scrape"])
def problem_of(request, secure, idle_rig):
    """Fetches a page behind a login, and says what went wrong. A preview fetches as a scrape does."""

    def problem_of(url, login_url):
        login, app = {"url": login_url, "fields": {"user": "buyer", "password": "hunter2"}}, idle_rig.app
        if request.param == "crawl":
            idle_rig.start()
            idle_rig.crawl(url, login=login, depth=0)
            return idle_rig.row(url).reason
        try:
            scrape_url(validate_target({"url": url, "login": login}), app.settings, {}, app)
        except PilotfishError as error:
            return str(error)
        return ""

    return problem_of


def redirect(status, to):
    return Reply(status=status, headers={"Location": to})


def given_the_password(*servers):
    return [(hit.host, hit.path) for each in servers for hit in each.log if b"hunter2" in hit.body]


@pytest.mark.parametrize("why", ["another site", "without https"])
@pytest.mark.parametrize("way", ["redirect", "refresh", "action", "307", "308", "redirect and 307"])
def test_it_goes_neither_to_another_site_nor_from_https_to_http(secure, web, problem_of, way, why):
    server, host = (secure, "b") if why == "another site" else (web, "a")
    form, collector = server.url(host, "/form"), server.url(host, "/collect")
    server.route(host, "/form", FORM.format(secure.url("a", "/session") if "307" in way else collector))
    start = {
        "redirect": redirect(302, form),
        "redirect and 307": redirect(302, form),
        "refresh": f'<meta http-equiv=refresh content="0; url={form}">',
        "action": FORM.format(collector),
    }
    secure.route("a", "/login", start.get(way, FORM.format("/session")))
    secure.route("a", "/session", redirect(308 if way == "308" else 307, collector))
    problem = problem_of(secure.url("a"), secure.url("a", "/login"))
    assert given_the_password(secure, web) == [("a.localhost", "/session")] * ("30" in way)
    assert problem == f"the login's password is not sent to {server.url(host, '')}, {why}"


def test_it_follows_the_login_to_https_and_to_a_subdomain(secure, web, problem_of):
    web.route("a", "/login", redirect(301, secure.url("id.a.localhost", "/form")))
    secure.route("id.a.localhost", "/form", FORM.format("/session"))
    secure.route("id.a.localhost", "/session", redirect(307, secure.url("a", "/session")))
    secure.route("a", "/session", "<p>Welcome")
    secure.route("a", "/", "<p>Kettle 10")
    assert problem_of(secure.url("a"), web.url("a", "/login")) == ""
    assert given_the_password(secure, web) == [("id.a.localhost", "/session"), ("a.localhost", "/session")]


def test_the_domain_that_a_target_moves_to_is_not_one_that_its_user_gave(rig, web):
    def login(hit):
        return redirect(302, web.url("b", "/form")) if given_the_password(web) else FORM.format("/session")

    web.route("a", "/login", login)
    web.route("a", "/", redirect(301, web.url("b")))
    web.route("b", "/form", FORM.format("/session"))
    web.route("b", "/", "<p>Sold")
    web.route("*", "/session", "<p>Welcome")
    fields = {"user": "buyer", "password": "hunter2"}
    rig.crawl(web.url("a"), login={"url": web.url("a", "/login"), "fields": fields}, depth=0)
    assert given_the_password(web) == [("a.localhost", "/session")]
    assert "password is not sent" in rig.row(web.url("b")).reason
