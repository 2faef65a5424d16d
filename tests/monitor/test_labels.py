"""Names and tags reach alerts, and change nothing else."""

from pilotfish.operations.domain_view import DomainView
from tests.support.rig import fetched, links
from tests.support.web import Reply


def test_a_new_label_fetches_nothing_and_reaches_the_next_alert(rig, web, hook):
    watch, moved, crawls = web.url("a"), web.url("m"), [web.url("c", "/1"), web.url("c", "/2")]
    web.route("m", "/", Reply(status=302, headers={"Location": web.url("n")}))

    def serve(text):
        for host, path in (("a", "/"), ("n", "/"), ("c", "/deep")):
            web.route(host, path, f"<p>{text}")

    serve("old")
    web.route("c", "/1", links("/deep"))
    web.route("c", "/2", links())
    rig.add(watch, moved, every="1d", notify=hook.url, name="Old")
    rig.crawl(*crawls, every="1d", depth=1, notify=hook.url)
    before = fetched(web)
    for name, url in (("Watch", watch), ("Moved", moved), ("Crawl", crawls[0])):
        rig.crawl(url, name=name, tags=name.lower())
    assert fetched(web) == before
    assert len({target.crawl for target in DomainView.of(rig.app, "c.localhost").targets()}) == 1

    serve("new")
    rig.add(watch, name="Watch")  # the name that it has, so this is a plain revisit
    rig.crawl(moved, *crawls)
    hook.wait_for(3)
    events = [event for event in rig.app.events.recent(20) if event["type"] == "page_changed"]
    for told in (hook.alerts, events):
        assert {each["url"]: (each["name"], each["tags"], each["diff"]) for each in told} == {
            url: (name, [name.lower()], "- old\n+ new")
            for name, url in (("Watch", watch), ("Moved", web.url("n")), ("Crawl", web.url("c", "/deep")))
        }
