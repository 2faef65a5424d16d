"""Changes that are easy to miss, and the record of why a version sent no alert."""

import pytest

from pilotfish.entry.client import Client
from pilotfish.operations.reextract import reextract
from pilotfish.operations.targets import manage
from tests.monitor.shop import TEMPLATE, Shop
from tests.support.rig import links
from tests.support.waiting import wait_until
from tests.support.web import Reply

PRODUCT = (
    "<title>Kettle</title><h1>Kettle</h1><p class=price>£20</p><p>In stock</p><button>Add to basket</button>"
)
NOT_FOUND = Reply(status=404)


def reasons(rig, url):
    return [(each["alerted"], each["why_not"]) for each in reversed(rig.story(url)["versions"])]


def delivered(rig):
    wait_until(lambda: not rig.app.registry.control().channels)


@pytest.mark.parametrize("edit", [{"ignore": [r"\d\d:\d\d"]}, {"remove": ["time"]}, {"ignore_order": True}])
def test_a_change_is_told_though_the_rules_were_edited_meanwhile(check, hook, edit):
    check("<p>5 percent</p><time>10:00</time>", notify=hook.url)
    check("<p>25 percent</p><time>10:00</time>", **edit)
    assert [alert["diff"] for alert in hook.alerts] == ["- 5 percent\n+ 25 percent"]


def test_each_version_says_whether_it_alerted_or_why_not(rig, web, check, hook):
    check("<h1>Kettle</h1><p>£30", select="p", when=["price fell"], notify=hook.url)
    check("<h1>Kettle</h1><p>£35")
    check("<h1>Kettle</h1><p>£20")
    check("<h1>Pot</h1><p>£20", select="body")
    check("<h1>Pot</h1>", select="p")
    assert reasons(rig, web.url("a")) == [
        (False, "it is the first version that was compared, so it is the baseline"),
        (False, "no condition of `when` held"),
        (True, None),
        (False, "the rules had been edited, and the old ones saw no change"),
        (False, "the rules could not read it"),
    ]


def test_a_broken_selector_proposes_its_repair_which_then_tells_the_change(rig, web, check, hook):
    page = "<h1>Kettle</h1><p>Delivery <b>£4</b><p>Our price <span class={}>{}</span> with tax"
    check(page.format("price", "£20"), select=".price", notify=hook.url)
    check(page.format("offer-price", "£18"))
    advice = 'try `select` .offer-price, which finds "£18"'
    assert advice in hook.alerts[0]["message"]
    assert advice in rig.story(web.url("a"))["reason"]
    assert rig.story(web.url("a"))["repair"] == {"selector": ".offer-price", "text": "£18"}
    check(page.format("offer-price", "£18"), select=".offer-price")
    assert rig.story(web.url("a"))["repair"] is None
    assert {alert["type"]: alert["diff"] for alert in hook.alerts[1:]} == {
        "page_changed": "- £20\n+ £18",
        "target_recovered": "",
    }


def test_no_repair_is_proposed_if_the_value_has_left_the_page(check, hook):
    check("<h1>Kettle</h1><p>Our price <span class=price>£20</span>", select=".price", notify=hook.url)
    check("<h1>Kettle</h1><p>We no longer sell this")
    assert hook.types == ["target_failing"]
    assert "`select`" not in hook.alerts[0]["message"]


def test_the_fifth_change_in_a_row_mentions_noise_once(check, hook):
    for number in (0, 1, 2, 2, *range(3, 15)):
        check(f"<p>Visitor {number}", notify=hook.url)
    assert [at for at, alert in enumerate(hook.alerts) if "pilotfish noise" in alert["message"]] == [6]


@pytest.mark.parametrize("when", [[], ["out of stock", "back in stock"], ["price fell"]])
def test_a_product_that_stays_away_is_gone_and_off_offer(rig, web, check, hook, when):
    def in_stock():
        return Client(rig.app).page(web.url("a")).fields["in_stock"], rig.story(web.url("a"))["fields"][
            "in_stock"
        ]

    check(PRODUCT, product=True, when=when, notify=hook.url)
    for reply in (NOT_FOUND, NOT_FOUND, PRODUCT, NOT_FOUND, NOT_FOUND):
        check(reply)
    assert (hook.types, in_stock()) == ([], (True, True))
    check(NOT_FOUND)
    check(NOT_FOUND)
    assert (hook.types, in_stock()) == (["page_gone"], (False, False))
    assert ("out of stock" in hook.alerts[0]["message"]) == ("out of stock" in when)
    check(PRODUCT)
    back = ["page_added"] if when == ["price fell"] else ["page_changed"]
    assert (sorted(hook.types[1:]), in_stock()) == (back, (True, True))


def test_a_crawl_with_conditions_tells_of_a_product_that_stays_away(rig, web, check, hook):
    web.route("a", "/kettle", PRODUCT)
    check(links("/kettle"), depth=1, product=True, when=["out of stock"], notify=hook.url)
    web.route("a", "/kettle", NOT_FOUND)
    check(links("/kettle"))
    assert hook.types == []
    check(links("/kettle"))
    check(links("/kettle"))
    assert [(alert["type"], alert["fields"]["in_stock"]) for alert in hook.alerts] == [("page_gone", False)]


def test_a_page_that_was_told_as_gone_is_told_when_it_is_back(web, check, hook):
    for reply in ("<p>Terms", NOT_FOUND, "<p>Terms", "<p>Terms"):
        web.route("a", "/terms", reply)
        check(links("/terms"), depth=1, notify=hook.url)
    assert hook.types == ["page_gone", "page_added"]


@pytest.mark.parametrize("other", [{}, {"every": "1d", "notify": "queue:other"}], ids=["plain", "watched"])
def test_a_paused_crawl_hears_of_a_page_that_another_found(rig, web, hook, other):
    watched, second = web.url("a"), web.url("a", "/second")
    for path in ("/", "/second"):
        web.route("a", path, links())
    rig.crawl(watched, every="1d", depth=1, notify=hook.url)
    rig.crawl(second, depth=2, **other)
    manage(rig.app, "pause", watched)
    web.route("a", "/new", "<p>New")
    for path in ("/", "/second"):
        web.route("a", path, links("/new"))
    rig.crawl(second)
    assert hook.types == [] and rig.row(web.url("a", "/new"))
    for _ in range(2):
        rig.crawl(watched)
        delivered(rig)
    assert [alert["url"] for alert in hook.alerts if alert["type"] == "page_added"] == [web.url("a", "/new")]


def test_a_new_field_in_a_listings_template_changes_no_item(rig, web, hook):
    shop, client = Shop(web, rig), Client(rig.app)
    rig.crawl(shop.url, every="1d", template="shop", notify=hook.url)
    before = {item["key"]: item["changed_at"] for item in client.items(shop.url)}
    rig.app.templates.save("wider", TEMPLATE + b'action = "a"\n')
    shop.prices["k1"] = 50
    rig.crawl(shop.url, template="wider")
    delivered(rig)
    items = list(client.items(shop.url))
    assert {item["fields"]["action"] for item in items} == {"See"}
    assert [item["key"] for item in items if item["changed_at"] != before[item["key"]]] == ["k1"]
    assert [alert["key"] for alert in hook.alerts] == ["k1"]
    assert reasons(rig, shop.url)[-1] == (False, "only its items changed, which have alerts of their own")


def test_a_product_that_redirects_to_nothing_has_gone(rig, web, check, hook):
    check(PRODUCT, product=True, when=["out of stock"], notify=hook.url)
    web.route("a", "/missing", NOT_FOUND)
    for _ in range(5):
        check(Reply(status=302, headers={"Location": "/missing"}))
    assert hook.types == ["target_failing", "page_gone"]
    assert Client(rig.app).page(web.url("a")).fields["in_stock"] is False


def offer(price, views=1, time=1):
    return f"<h1>Kettle</h1><p class=p>{price}</p><p class=v>{views}</p><p class=t>at {time}</p>"


PRICE_AND_TIME = b'[fields]\nprice = ".p"\ntime = ".t"\n'


@pytest.mark.parametrize("own", [{}, {"template": "own"}], ids=["page", "fields"])
def test_reading_with_another_template_costs_a_watch_no_change(rig, web, check, hook, own):
    rig.app.templates.save("own", PRICE_AND_TIME)
    rig.app.templates.save("other", b'[fields]\ntitle = "h1"\n')
    check(offer(20), notify=hook.url, **own)
    assert reextract(rig.app, "a.localhost", "other")["changed"] == 1
    check(offer(15))
    assert hook.types == ["page_changed"]
    reextract(rig.app, "a.localhost", "other")
    check(offer(15))
    assert hook.types == ["page_changed"]
    assert {*Client(rig.app).page(web.url("a")).fields} == ({"price", "time"} if own else set())


@pytest.mark.parametrize("reads_again", [False, True])
@pytest.mark.parametrize(("price", "types"), [(20, []), (15, ["page_changed"])])
def test_a_new_field_alerts_only_with_a_change_in_an_old_one(rig, check, hook, reads_again, price, types):
    rig.app.templates.save("own", PRICE_AND_TIME)
    check(offer(20), template="own", ignore=[r"at \d+"], notify=hook.url)
    check(offer(20, views=9, time=2))
    rig.app.templates.save("own", PRICE_AND_TIME + b'views = ".v"\n')
    if reads_again:
        reextract(rig.app, "a.localhost")
    check(offer(price, views=9, time=2))
    assert hook.types == types


def test_a_template_that_picks_its_own_pages_hides_no_change_as_it_comes_or_goes(rig, web, check, hook):
    check(offer(20), notify=hook.url)
    rig.app.templates.save("own", b'match = ["*"]\n' + PRICE_AND_TIME)
    check(offer(99))
    rig.app.templates.remove("own")
    check(offer(5))
    assert [alert["diff"] for alert in hook.alerts] == ["- price: 20\n+ price: 99", "- 99\n+ 5"]
