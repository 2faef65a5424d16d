"""A page that needs both a login and a browser."""

from tests.fetch.browser.conftest import chromium
from tests.fetch.logins.site import Site
from tests.support.web import Reply

__all__ = ["chromium"]

EMPTY_PAGE = """<div id=root></div><script>
fetch("/price").then(async (reply) => { root.innerHTML = reply.ok ? await reply.text() : "Oops"; });
</script>"""


def test_the_browser_uses_the_session_and_sees_it_end(rig, web, hook):
    """The shell is public, so only the script's request shows that the session has ended."""
    site = Site(web)
    web.route("a", "/", EMPTY_PAGE)
    site.pages["/price"] = "<p>Kettle 10"

    def check():
        rig.crawl(site.url(), login=site.login, render="always", every="1d", notify=hook.url)

    check()
    for site.wall in (Reply(status=401), Reply("<input type=password>")):
        site.sessions.clear()
        check()
    assert site.tries == 3 and len(rig.story(site.url())["versions"]) == 1
    site.pages["/price"] = "<p>Kettle 9"
    check()
    assert hook.wait_for(1)["diff"] == "- Kettle 10\n+ Kettle 9" and site.tries == 3
