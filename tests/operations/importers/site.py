"""A shop that is edited step by step, and the watches that other tools were given on it."""

import json

from tests.support.web import Reply

HOST = "127.0.0.1"
RECORDED_ORIGIN = f"http://{HOST}:18731"

_START = {
    "news": "We open at nine",
    "clock": "Updated at 10:00 by Ann",
    "views": "Seen 5 times",
    "advert": "Buy hats",
    "cell": "red",
    "stock": "Sold out",
    "price": "100.00",
    "items": ["Kettle", "Pan"],
    "indent": "",
}
EDITS = {
    "news": {"news": "We open at ten"},
    "clock": {"clock": "UPDATED AT 11:30 by Bob"},
    "views": {"views": "Seen 6 times"},
    "advert": {"advert": "Buy shoes"},
    "cell": {"cell": "blue"},
    "indent": {"indent": "\n   "},
    "order": {"items": ["Pan", "Kettle"]},
    "in stock": {"stock": "In stock"},
    "item": {"items": ["Pan", "Kettle", "Lid"]},
    "price -2%": {"price": "98.00"},
    "price -29%": {"price": "70.00"},
    "sold out": {"stock": "Sold out"},
    "last news": {"news": "We are closed"},
}


def serve(web, prefixes=()):
    """Returns the shop's parts, to be edited. It is served under each prefix too."""
    parts = dict(_START)

    def reply(hit):
        path = hit.path.partition("?")[0]
        for prefix in prefixes:
            path = path.removeprefix(prefix)
        if path == "/robots.txt":
            return Reply(status=404)
        if path == "/hook":
            return "ok"
        if path == "/private" and (hit.headers.get("x-key"), hit.headers.get("cookie")) != ("k3y", "a=b"):
            return "<p>Sign in"
        if path == "/search" and (hit.method, hit.body) != ("POST", b"q=pan"):
            return "<p>Search"
        if path.startswith("/api"):
            data = {"shop": {"price": parts["price"]}, "items": [{"name": each} for each in parts["items"]]}
            return Reply(json.dumps(data | {"views": parts["views"]}), content_type="application/json")
        return Reply(_page(**parts), content_type="text/html; charset=utf-8")

    web.route(HOST, "*", reply)
    return parts


def _page(news, clock, views, advert, cell, stock, price, items, indent):
    availability = "https://schema.org/" + ("InStock" if stock == "In stock" else "OutOfStock")
    offer = {"@type": "Offer", "price": price, "priceCurrency": "EUR", "availability": availability}
    product = {"@context": "https://schema.org", "@type": "Product", "name": "Kettle", "offers": offer}
    return f"""<html><head><title>Shop</title>
<script type="application/ld+json">{json.dumps(product)}</script></head><body>{indent}<h1>Kettle</h1>
<div id="main"><p id="news">{news}</p>
<p>{clock}</p>
<div class="advert">{advert}</div></div>
<p>{views}</p>
<table><tr><td>Colour</td><td>{cell}</td></tr></table>
<p class="stock">{stock}</p>
<p class="price">Price: <b>€{price}</b></p>
<ul>{"".join(f"<li>{item}</li>" for item in items)}</ul></body></html>"""


_RESTOCK = {"in_stock_processing": "in_stock_only", "follow_price_changes": True}
_UNDER_80 = {"field": "extracted_number", "operator": "<", "value": "80"}

# By path. `tag` and `restock` are set apart from the rest.
CHANGEDETECTION = {
    "/whole": {"title": "The whole shop", "tag": "Shops, Kitchen"},
    "/css": {"include_filters": ["#news", ".price"]},
    "/xpath": {"include_filters": ["//ul/li", "xpath1://p[@class='stock']"]},
    "/removed": {"include_filters": ["#main"], "subtractive_selectors": [".advert"]},
    "/ignored": {"ignore_text": ["updated at", r"/seen \d+/", "Colour"]},
    "/tagged": {"tag": "No adverts"},
    "/trigger": {"trigger_text": ["in stock"]},
    "/trigger-regex": {"trigger_text": [r"/€[1-7]\d\./"]},
    "/absent": {"text_should_not_be_present": ["sold out"]},
    "/both": {"trigger_text": ["Lid"], "text_should_not_be_present": ["Sold out"]},
    "/extracted": {"extract_text": [r"/€\d+/"]},
    "/sorted": {"include_filters": ["ul"], "sort_text_alphabetically": True, "trim_text_whitespace": True},
    "/condition": {"include_filters": [".price"], "conditions": [_UNDER_80], "conditions_match_logic": "ALL"},
    "/api/path": {"include_filters": ["json:$.shop.price"]},
    "/api/jq": {"include_filters": ["jq:.items[] | .name"]},
    "/private": {"headers": {"X-Key": "k3y", "Cookie": "a=b"}, "include_filters": ["p"]},
    "/search": {"method": "POST", "body": "q=pan", "include_filters": ["li"]},
    "/restock": {"processor": "restock_diff", "restock": _RESTOCK},
    "/restock-all": {"processor": "restock_diff", "restock": {"in_stock_processing": "all_changes"}},
    "/restock-10": {
        "processor": "restock_diff",
        "restock": _RESTOCK | {"price_change_threshold_percent": 10},
    },
    "/muted": {"notification_muted": True},
    "/paused": {
        "paused": True,
        "fetch_backend": "html_webdriver",
        "time_between_check_use_default": False,
        "time_between_check": {"weeks": None, "days": None, "hours": 1, "minutes": 30, "seconds": None},
        "notification_urls": ["discord://1234567890/not-a-real-token"],
        "check_unique_lines": True,
    },
}

URLWATCH = {
    "/whole": {"name": "The whole shop", "tags": ["shops"], "filter": ["html2text"]},
    "/css": {"filter": [{"css": {"selector": "#main", "exclude": ".advert"}}, "html2text", "strip"]},
    "/xpath": {"filter": [{"xpath": {"path": "//li", "maxitems": 1}}, "html2text"]},
    "/by-id": {"filter": "element-by-id:news,html2text"},
    "/nested": {"filter": [{"element-by-class": "price"}, {"element-by-tag": "b"}, "html2text"]},
    "/grep": {"filter": ["html2text", {"grep": "Price|Seen"}]},
    "/grepi": {"filter": [{"css": "p"}, "html2text", {"grepi": "(?i)updated"}, {"re.sub": r"\d+ times"}]},
    "/findall": {"filter": ["html2text", {"re.findall": r"€\d+"}]},
    "/sorted": {"filter": [{"css": "li"}, "html2text", "sort"]},
    "/api/jq": {"filter": [{"jq": ".shop.price"}]},
    "/api/all": {"filter": ["format-json"]},
    "/private": {"headers": {"X-Key": "k3y"}, "cookies": {"a": "b"}, "filter": [{"css": "p"}, "html2text"]},
    "/search": {"data": {"q": "pan"}, "filter": [{"css": "li"}, "html2text"]},
    "/paused": {"enabled": False, "max_tries": 3},
}
