"""A running fleet with a watch in each state, and markup wherever a site or a user can put text."""

import html
import time
from contextlib import contextmanager
from itertools import count
from types import SimpleNamespace

from pilotfish.storage.records.alerts import Alert
from tests.entry.http.hosting import HttpHost, app_on, instance
from tests.support.waiting import wait_until
from tests.support.web import Reply, Web

MARKUP = "<img src=x onerror=alert(1)><script>document.title='taken'</script>"
TAG = "<b onclick=alert(1)>x"
LAST_PRICE = 12
OLD_EVENTS = 130
TEMPLATES = {
    "priced": b'[fields]\nname = "h1"\nprice = { css = "p", type = "number" }\n',
    "listed": b'[items]\ncss = "li"\nkey = "name"\n'
    b'[items.fields]\nname = "b"\npay = { css = "i", type = "number" }',
}


def product(price):
    return f"<title>{MARKUP}</title><h1>{html.escape(MARKUP)}</h1><p>{price}</p>{MARKUP}"


def counting(last, make):
    """A page that changes at each visit, up to `last`."""
    visits = count(1)
    return lambda hit: make(min(next(visits), last))


@contextmanager
def running_world(storage, folder):
    with Web() as web, HttpHost(app_on(storage, PILOTFISH_ALLOW_NETWORKS="127.0.0.0/8")) as host:
        for name, source in TEMPLATES.items():
            host.app.templates.save(name, source)
        web.route("chat", "/good", Reply(status=204))
        web.route("chat", "/bad", Reply(status=500))
        web.route("shop", "/", counting(LAST_PRICE, product))
        web.route("jobs", "/", counting(2, lambda pay: f"<li><b>{html.escape(MARKUP)}</b><i>{pay}</i>"))
        web.route("unheard", "/", counting(2, lambda edition: f"<title>Unheard</title>Edition {edition}"))
        web.route("broken", "/", "<title>Broken</title><p>A new look")
        web.route("pictured", "/", "<title>Pictured</title><p>A picture")
        web.route("site", "/", '<title>Home</title><a href="/b">b</a><a href="/a">a</a><a href="/gone">c</a>')
        web.route("site", "/a", Reply('<meta charset="windows-1251"><title>Чайник</title>'.encode("cp1251")))
        web.route("site", "/b", "<title>Second</title>")
        urls = {name: web.url(name) for name in ("jobs", "unheard", "broken", "pictured", "site")}
        urls["shop"] = web.url("shop", "/?q=<b>&r=%2F")
        settings = {
            "shop": {"every": 1, "template": "priced", "tags": [TAG], "notify": web.url("chat", "/good")},
            "jobs": {"every": 1, "template": "listed", "name": f"Jobs {MARKUP}"},
            "unheard": {"every": 1, "tags": "news", "notify": web.url("chat", "/bad")},
            "broken": {"every": "1d", "select": ".absent", "name": "Broken", "tags": "news"},
            "pictured": {"every": "1d", "render": "always", "screenshot": True},
            "site": {},
        }
        host.add([{"url": urls[name], "delay": 0, **own} for name, own in settings.items()])
        start = time.time() - 29 * 86400
        host.app.events.record(
            [
                Alert(f"old{n}", "page_gone", "https://old.test/", "", f"Old event {n}.", "", start + n)
                for n in range(OLD_EVENTS)
            ]
        )

        def counts():
            return host.get("watches")["counts"]

        with instance(storage, "east", folder) as process:
            try:
                wait_until(lambda: [counts()[name] for name in ("ok", "problem", "unseen")] == [3, 2, 3], 90)
                wait_until(lambda: host.get("domain", name="site.localhost")["state"] == "done")
                # A preview is a visit too, and would take a price from the history.
                wait_until(lambda: len(host.get("page", url=urls["shop"])["versions"]) == LAST_PRICE, 60)
                host.call("POST", "targets/edit", json={"targets": [urls["jobs"]], "set": {"every": "1d"}})
                yield SimpleNamespace(host=host, web=web, **urls)
            finally:
                process.terminate()  # so that it closes its browser
                process.wait(30)
