import time
from types import SimpleNamespace

import pytest

from tests.entry.http.hosting import HttpHost, app_on, instance
from tests.support.stores import new_storage
from tests.support.waiting import wait_until
from tests.support.web import Reply, Web

TEMPLATE = b'[fields]\nprice = { css = ".price", type = "number" }\n'


@pytest.fixture
def host(storage):
    with HttpHost(app_on(storage)) as running:
        yield running


@pytest.fixture(scope="package")
def crawled(request, tmp_path_factory):
    """A crawled site, and a watched page that has changed once. The instance that did it is gone."""
    storage = new_storage(request)
    with Web() as web, HttpHost(app_on(storage)) as host:
        links = "".join(f'<a href="/{name}">a link</a>' for name in [*range(8), "gone", "odd"])
        web.route("site", "/", f"<title>Home</title>{links}")
        for number in range(8):
            web.route("site", f"/{number}", f"<title>Page {number}</title>")
        web.route("site", "/odd", Reply("<script>alert(1)</script>", content_type='text/html; x="a.exe"'))
        web.route("shop", "/", '<title>Kettle</title><p class="price">20</p>')
        host.app.templates.save("product", TEMPLATE)
        shop = web.url("shop")
        host.add([{"url": web.url("site"), "delay": 0}, {"url": shop, "every": 1, "template": "product"}])
        with instance(storage, "east", tmp_path_factory.mktemp("instance")):
            wait_until(lambda: host.get("page", url=shop)["versions"])
            web.route("shop", "/", '<title>Kettle</title><p class="price">18</p>')
            wait_until(lambda: any(event["url"] == shop for event in host.get("events")["events"]))
            wait_until(lambda: host.get("domain", name="site.localhost")["state"] == "done")
            host.add({"url": shop, "every": "1h"})  # or it would soon be late
            wait_until(lambda: (host.get("domain", name="shop.localhost")["due"] or 0) > time.time() + 5)
        yield SimpleNamespace(host=host, web=web, shop=shop)
