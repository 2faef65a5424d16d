"""One fleet's life, through every route of the API."""

from pilotfish.entry.http.routes import all_routes
from pilotfish.operations.declaration import Atom, Download, Metrics
from tests.entry.http.hosting import HttpHost
from tests.fetch.browser.conftest import chromium
from tests.monitor.shop import TEMPLATE, Shop
from tests.operations.importers.test_real_files import YAML
from tests.support.stores import on_both_stores
from tests.support.waiting import wait_until

__all__ = ["chromium"]

BY_NAME = {route.name: route.load() for route in all_routes()}


class Calls:
    """Each must succeed."""

    def __init__(self, host):
        self._host = host

    def __call__(self, route_name, body=None, /, **query):
        route = BY_NAME[route_name]
        sent = {"data" if isinstance(body, bytes) else "json": body}
        response = self._host.call(route.method, route.path, params=query, **sent)
        assert response.status_code == route.status, response.text
        return response.content if route.reply in (Atom, Download, Metrics) else response.json()


@on_both_stores
def test_every_route_answers_with_success(rig, web):
    with HttpHost(rig.app) as host:
        call = Calls(host)
        feed = call("add_feed")
        watch_a_page(call, rig, web)
        assert b"Kettle" in call("atom_feed", token=feed["token"])
        assert [each["id"] for each in call("list_feeds")["feeds"]] == [feed["id"]]
        call("remove_feed", id=feed["id"])
        watch_a_listing(call, rig, web)
        assert len(call("list_prices", cheapest="true")["prices"]) == 9
        crawl_a_site(call, rig, web)
        assert call("check_links", {"domain": "site.localhost"})["broken"] == []
        look_at_the_fleet(call)
        rig.close()  # so that nothing fetches the addresses in the imported file
        manage_proxies(call, web)
        manage_targets(call, web)
        manage_access(call)
        assert call("purge_pages", {"urls": [web.url("site")]})["pages"] == 1
        assert call("purge", {"domains": ["site.localhost"]}) == {"domains": ["site.localhost"], "pages": 2}
    assert {name for name, _, status in host.seen if status < 300} == BY_NAME.keys()


def watch_a_page(call, rig, web):
    url, hook = web.url("shop"), web.url("hook")
    web.route("hook", "/", "ok")
    web.route("shop", "/", "<title>Kettle</title><h1>Price 20</h1>")
    assert call("preview", {"target": {"url": url, "select": "h1"}})["text"] == "Price 20"
    assert call("scrape", {"url": url})["markdown"] == "# Price 20"
    web.route("shop", "/all", '[{"id": 1}, {"id": 2}]')
    draft = call("draft_template", {"target": {"url": url + "all"}})
    assert draft["item_count"] == 2
    assert (
        'key = "sku"'
        in call("revise_template", {"source": draft["source"], "names": {"id": "sku"}})["source"]
    )
    assert call("pick", {"target": {"url": url}})["places"][-1]["selector"] == "body h1"
    web.route("shop", "/in", "<form><input name=pw type=password></form>")
    assert call("login_inputs", {"target": {"url": url + "in"}})["inputs"] == [
        {"name": "pw", "type": "password", "label": None}
    ]
    assert call("preview_list", {"text": url})["added"] == [url]
    assert call("test_alerts", {"notify": [hook]})["results"][0]["error"] is None
    call("add_targets", {"url": url, "every": "1d", "delay": 0, "render": "always", "screenshot": True})
    rig.wait_until_done()
    web.route("shop", "/", "<title>Kettle</title><h1>Price 18</h1>")
    call("check_targets", target=url)
    [event] = wait_until(lambda: call("list_events", type="page_changed")["events"])
    [row] = (row for row in rig.app.events.rows.range("0", "a") if row.key.endswith(event["id"]))
    assert call("show_event", key=row.key)["diff"] == event["diff"]
    assert event["url"] == url
    rig.wait_until_done()

    assert call("page", url=url)["versions"][0]["diff"] == "- Price 20\n+ Price 18"
    assert b"Price 20" in call("page_body", url=url, version=1)
    assert "Price 18" in str(call("page_source", url=url))
    assert call("page_content", url=url, version=1)["markdown"] == "# Price 20"
    assert call("page_text", url=url, version=1)["text"] == "Price 20"
    tools = call("mcp", {"jsonrpc": "2.0", "id": 1, "method": "tools/list"})["result"]["tools"]
    assert "page" in [tool["name"] for tool in tools]
    assert call("page_screenshot", url=url).startswith(b"\xff\xd8")
    assert "18" in str(call("page_diff", url=url, old=1, new=2))
    assert sum(bool(version["alerts"]) for version in call("backtest", {"url": url})["versions"]) == 1
    assert call("find_noise", {"targets": [url]})["rules"] == []
    assert len(call("add_noise_rules", {"targets": [url], "remove": [".advert"]})["changed"]) == 1
    wait_until(lambda: call("list_watches", state="unseen")["watches"])
    assert call("mark_seen", {"watches": [url]}) == {"watches": 1}


def watch_a_listing(call, rig, web):
    shop = Shop(web, rig)
    call("save_template", {"name": "pots", "source": TEMPLATE.decode()})
    assert call("template", name="pots")["source"] == TEMPLATE.decode()
    call("remove_template", name="shop")
    assert [each["name"] for each in call("list_templates")["templates"]] == ["pots"]
    call("add_targets", {"url": shop.url, "every": "1d", "delay": 0, "template": "pots"})
    rig.wait_until_done()
    assert {item["key"] for item in call("list_items", url=shop.url)["items"]} == shop.prices.keys()
    assert call("item", url=shop.url, key="k1")["fields"]["price"] == 101
    assert call("item_table", url=shop.url, sort="-price")["items"][0]["key"] == "k8"


def crawl_a_site(call, rig, web):
    domain = "site.localhost"
    web.route("site", "/", '<p>Home <a href="/late">link</a>')
    call("add_list", {"text": web.url("site"), "settings": {"delay": 0}})
    rig.wait_until_done()
    assert len(call("list_pages", domain=domain, status="failed")["pages"]) == 1
    web.route("site", "/late", "<p>Late")
    call("retry_pages", target=domain)
    rig.wait_until_done()
    assert call("domain", name=domain)["pages"]["visited"] == 2
    assert len(call("export_pages", domain=domain).splitlines()) == 2
    assert len(call("list_changes", domain=domain)["changes"]) == 2
    assert [each["snippet"] for each in call("search", query="late", domain=domain)["results"]] == ["Late"]


def look_at_the_fleet(call):
    assert call("health")["ticking"]
    assert len(call("status")["domains"]) == len(call("list_domains")["domains"]) == 3
    assert call("overview")["instances"][0]["count"] == call("census")["domains"] == 3
    assert b"pilotfish_ticking 1\n" in call("metrics")
    assert "/targets" in call("openapi")["paths"]
    assert "every" in str(call("settings_schema"))


def manage_access(call):
    assert call("own_role") == {"role": "admin"}
    made = call("add_token", {"role": "read"})
    assert call("list_tokens")["tokens"] == [call("remove_token", id=made["id"])]
    allowed = call("allow_secret", {"name": "SHOP", "host": "shop.example"})
    assert call("list_secrets")["allowed"] == call("revoke_secret", name="SHOP")["revoked"] == [allowed]


def manage_proxies(call, web):
    assert call("add_proxies", f"127.0.0.1:{web.port}".encode()) == {"proxies": 1, "listed": 1}
    [proxy] = call("list_proxies")["proxies"]
    assert [each["id"] for each in call("check_proxies")["results"]] == [proxy["id"]]
    assert call("remove_proxies", proxy=proxy["id"]) == {"proxies": 1, "listed": 0}
    assert call("list_proxies")["required"]
    call("turn_proxies_off")
    assert not call("list_proxies")["required"]


def manage_targets(call, web):
    url = web.url("shop")
    call("pause_targets", target=url)
    assert call("target", url=url)["paused"]
    call("resume_targets", target=url)
    call("edit_targets", {"targets": [url], "set": {"every": "2h"}})
    assert [call("target", url=url)[name] for name in ("paused", "every")] == [False, 7200]
    call("remove_targets", target=call("replace_target", {"url": url, "to": url + "moved"})["url"])
    assert call("sync_targets", [web.url("new")], prune="true")["added"] == [web.url("new")]
    assert [target["url"] for target in call("list_targets")["targets"]] == [web.url("new")]
    call("preview_import", YAML.read_bytes(), every="5m")
    assert len(call("list_targets")["targets"]) == 1
    call("import_watches", YAML.read_bytes(), every="5m")
    assert len(call("list_targets")["targets"]) == 1 + 15
