"""Sites with an endless supply of URLs beside their real pages."""

from collections import Counter
from urllib.parse import parse_qsl, urlencode

from tests.support.rig import fetched, links
from tests.support.web import Reply


def facets(path, chosen, names, values):
    return [
        f"{path}?{urlencode(sorted({**chosen, name: value}.items()))}" for name in names for value in values
    ]


def query_of(hit):
    return dict(parse_qsl(hit.path.partition("?")[2]))


def test_a_shop_with_endless_facets_has_all_of_its_200_products_fetched_within_400_pages(rig, web):
    def listing(hit):
        chosen = query_of(hit)
        page = int(chosen.pop("page", 1))
        filters = facets("/shop", chosen, ("colour", "size", "brand", "price", "sort", "use"), "abcdefgh")
        products = [f"/product/{number}" for number in range(10 * page - 10, 10 * page)]
        onward = [f"/shop?{urlencode({**chosen, 'page': page + 1})}"] * (page < 20)
        return links(*filters, *products, *onward)

    web.route("a", "/", links("/shop"))
    web.route("a", "/shop", listing)
    web.route("a", "/robots.txt", Reply(status=404))
    web.route("a", "*", links("/", "/shop"))
    rig.crawl(web.url("a"), max_pages=400, concurrency=8, blobs="warc")
    paths = fetched(web)
    assert {f"/product/{number}" for number in range(200)} <= set(paths) and paths.total() == 400


def test_crawls_end_by_themselves_where_urls_only_repeat_a_page(rig, web):
    def mugs(hit):
        filters = facets("/mugs", query_of(hit), ("glaze", "size", "clay", "maker", "use"), "abc")
        return '<link rel="canonical" href="/mugs">' + links(*filters, *(f"/mug/{each}" for each in range(6)))

    def verses(hit):
        """Real pages in a grid, which all name one canonical by mistake."""
        chosen = query_of(hit)
        grid = facets("/read", chosen, ("book", "part", "verse"), "abcd")
        return f'<link rel="canonical" href="/read"><p>text{"".join(map("".join, chosen.items()))}' + links(
            *grid
        )

    web.route("*", "/robots.txt", Reply(status=404))
    web.route("mugs", "/mugs", mugs)
    web.route("mugs", "*", "A mug")
    web.route("verses", "/read", verses)
    real = ["/", "/help/", "/shop/", "/about/"]
    for path in real:
        web.route("echo", path, links("help/", "shop/", "about/", title=path))
    web.route("echo", "*", links("help/", "shop/", "about/"))
    for number in (1, 2, 3):
        web.route("news", f"/news/{number}", f'<link rel="Next" href="{number + 1}">' * (number < 3) + "News")
    starts = {"mugs": "/mugs", "verses": "/read", "echo": "/", "news": "/news/1"}
    rig.crawl(*(web.url(*start) for start in starts.items()), max_pages=300, concurrency=4, blobs="warc")

    requests = Counter({host: fetched(web, host).total() for host in starts})
    assert {f"/mug/{each}" for each in range(6)} <= set(fetched(web, "mugs")) and requests["mugs"] <= 150
    assert set(real) <= set(fetched(web, "echo")) and requests["echo"] <= 100
    assert (requests["verses"], requests["news"]) == (5**3, 3)
    assert "trap: filtered views" in rig.domain_status(web.url("mugs"))["skipped_links"]
    assert "trap: one page at every path" in rig.domain_status(web.url("echo"))["skipped_links"]
