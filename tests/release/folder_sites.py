"""The web that the data folder's pages came from: that of sites.py, and what later releases can watch.

Changing it means writing the folder again.
"""

import json
from urllib.parse import parse_qs

from tests.release import sites
from tests.release.sites import HOOK, UNFINISHED, url
from tests.support.web import Reply

CATALOG, MEMBERS, APP, NEWS, UNFINISHED_WARC = HOSTS = [f"127.83.47.{n}" for n in range(9, 14)]
# With these, a cursor covers too many domains to hold them itself, and names a stored row.
SMALL = [f"127.83.47.{n}" for n in range(14, 22)]
UNFINISHED_PATHS = ["/", *(f"/{number}" for number in range(1, 13))]
WAITING_PATHS = UNFINISHED_PATHS[6:]

LISTING, BEHIND_LOGIN, PICTURED = url(CATALOG, "/kettles"), url(MEMBERS, "/prices"), url(APP, "/pictured")
RENDERED, PRODUCT, CRON = url(APP, "/shell"), url(CATALOG, "/lamp"), url(NEWS, "/tenders")
QUIET, DIGEST = url(NEWS, "/night"), url(NEWS, "/daily")
ALERT_QUEUE = "price-drops"
SESSION = "session=first"

LISTING_TEMPLATE = """[items]
css = ".product"
key = "sku"
next = "a[rel=next]"

[items.fields]
sku = { attribute = "data-sku" }
name = "h2"
price = { css = ".price", type = "price" }
"""
_LOGIN = {"url": url(MEMBERS, "/login"), "fields": {"user": "buyer", "password": "open sesame"}}
_FORM = '<form method="post"><input name="user"><input name="password" type="password"></form>'

# The settings of each watch, by URL. The folder has seen editions 1 to 3.
WATCHES = {
    address: {"every": "1d", "notify": [url(HOOK, "/watch")], **settings}
    for address, settings in {
        **{address: settings for address, (settings, _) in sites.WATCHES.items()},
        LISTING: {"template": "kettles"},
        BEHIND_LOGIN: {"login": _LOGIN},
        PICTURED: {"screenshot": True, "wait_for": ".price"},
        RENDERED: {"render": "auto", "select": ".price"},
        PRODUCT: {
            "name": "Desk lamp",
            "product": True,
            "when": "price fell",
            "notify": [url(HOOK, "/watch"), f"queue:{ALERT_QUEUE}"],
        },
        QUIET: {"quiet": "22:00-09:00", "notify": [url(HOOK, "/quiet")]},
        DIGEST: {"digest": "1d", "notify": [url(HOOK, "/digest")]},
    }.items()
} | {CRON: {"cron": "0 9 * * 1-5", "timezone": "America/New_York", "notify": [url(HOOK, "/watch")]}}


def _listing(edition, page):
    """In each edition one item changes its price, one comes and one goes."""
    if page == 1:
        prices, link = {"steel": 30, "glass": 40 - edition}, '<a rel="next" href="?page=2">Next</a>'
    else:
        prices, link = {"copper": 80, f"offer-{edition}": 10}, ""
    item = '<div class="product" data-sku="{0}"><h2>Kettle {0}</h2><p class="price">£{1}</p></div>'
    return "<title>Kettles</title>" + "".join(item.format(*each) for each in prices.items()) + link


def _product(edition):
    offer = {"@type": "Offer", "price": 50 - edition, "priceCurrency": "EUR", "availability": "InStock"}
    product = {"@context": "https://schema.org", "@type": "Product", "name": "Lamp", "offers": offer}
    return f'<script type="application/ld+json">{json.dumps(product)}</script><h1>Lamp</h1><p>€{50 - edition}'


def _shell(edition):
    script = f"app.innerHTML = '<h1>Toaster</h1><p class=price>' + (60 - {edition}) + ' EUR</p>'"
    return f'<title>Toaster</title><div id="app"></div><script>{script}</script>'


class FolderSites(sites.Sites):
    def __init__(self):
        super().__init__()
        web = self.web
        for host in (*HOSTS, *SMALL):
            web.listen_on(host)
        for host in SMALL:
            web.route(host, "/", f"<title>Small</title><p>The only page of {host}")
        web.route(CATALOG, "/kettles", lambda _: _listing(self.edition, 1))
        web.route(CATALOG, "/kettles?page=2", lambda _: _listing(self.edition, 2))
        web.route(CATALOG, "/lamp", lambda _: _product(self.edition))
        web.route(MEMBERS, "/login", self._login)
        web.route(MEMBERS, "/prices", self._prices)
        for path in ("/pictured", "/shell"):
            web.route(APP, path, lambda _: _shell(self.edition))
        for path in ("/tenders", "/night", "/daily"):
            web.route(NEWS, path, lambda hit: f"<title>News</title><p>{hit.path}<p>Edition {self.edition}")
        for number, path in enumerate(UNFINISHED_PATHS):
            web.route(UNFINISHED_WARC, path, sites.tree_page(UNFINISHED, number))

    def _login(self, hit):
        if parse_qs(hit.body.decode()) != {name: [value] for name, value in _LOGIN["fields"].items()}:
            return _FORM
        return Reply("<p>Welcome", headers={"Set-Cookie": f"{SESSION}; Path=/; HttpOnly"})

    def _prices(self, hit):
        if hit.headers.get("cookie") != SESSION:
            return Reply(status=302, headers={"Location": "/login"})
        return f"<title>Trade prices</title><p>Your price is {70 - self.edition}"
