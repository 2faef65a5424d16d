import re

from pilotfish.lists.proxies import parse_proxy
from tests.entry.cli.running import closed_port
from tests.support.proxy import HttpProxy
from tests.support.web import Reply

PAGE = "<title>Kettle</title><h1>Steel \x1b[31m[bold]</h1><b>1.299,00 €</b><p>at 12:30"
SHOP = 'match = ["/item"]\n[fields]\nprice = { css = "b", type = "price" }\n'


def test_a_file_needs_no_storage(bare_cli):
    page, template = bare_cli.write("page.html", PAGE), bare_cli.write("shop.toml", SHOP + 'sku = ".sku"')
    done = bare_cli("preview", page, "--template", template, status=1)
    assert re.search(r"^price +1299\.0$", done.stdout, re.MULTILINE)
    assert done.stderr == 'Warning: nothing matches the field "sku"\n'
    text = bare_cli("preview", "-", "--ignore", r"\d\d:\d\d", input=PAGE).stdout
    assert "[bold]\n1.299,00 €\nat\n" in text
    assert "\x1b" not in text
    assert "cannot read typo.html" in bare_cli("preview", "typo.html", status=2).stderr
    assert not (bare_cli.folder / ".pilotfish").exists()


def test_an_app_shell_is_pointed_out_and_nothing_is_stored(bare_cli, web):
    web.route("a", "/", '<div id="root"></div><script src="app.js"></script>')
    assert "seems to need JavaScript" in bare_cli("preview", web.url("a")).stderr
    assert list(bare_cli.folder.iterdir()) == []


def test_a_redirect_takes_neither_trust_nor_headers_along(bare_cli, web):
    web.route("a", "/", Reply(status=302, headers={"Location": web.url("b")}))
    web.route("b", "/", PAGE)
    arguments = ("preview", web.url("a"), "--header", "X-Key: hunter2")
    assert "PILOTFISH_ALLOW_NETWORKS" in bare_cli(*arguments, status=1).stderr
    assert web.hits("b") == []
    bare_cli.env["PILOTFISH_ALLOW_NETWORKS"] = "127.0.0.1/32"
    assert bare_cli.json(*arguments)["url"] == web.url("b")
    assert [hit.headers.get("x-key") for hit in web.hits()] == ["hunter2", "hunter2", None]


def test_it_goes_through_the_proxies_unless_told_not_to(cli, web, app):
    web.route("a", "/item", PAGE)
    url = web.url("a", "/item")
    app.templates.save("shop", SHOP.encode())
    with HttpProxy() as proxy:
        listed = [parse_proxy(f"{proxy.url} limit=1"), parse_proxy(f"127.0.0.1:{closed_port()}")]
        app.proxies.add(listed)
        assert cli.json("preview", url)["fields"]["price"] == 1299
    app.proxies.remove(listed)
    assert "the proxy list is empty" in cli("preview", url, status=1).stderr
    cli("preview", url, "--direct")
    assert [hit.headers.get("via") for hit in web.hits()] == ["p1", None]
    assert list(app.registry.domains()) == []


def test_products_and_selectors(bare_cli):
    page = bare_cli.write("page.html", "<h1>Pot</h1><p class='css-1x9z price'>$5</p><p id=ad>$9")
    assert (
        "candidates: 5.00 USD, 9.00 USD"
        in bare_cli("preview", "-", "--product", input="<h1>Pot</h1>$5<p>$9", status=1).stderr
    )
    assert bare_cli.json("preview", page, "--product", "--remove", "xpath://p[@id]")["fields"]["price"] == 5
    assert "--select .price  $5\n" in bare_cli("preview", page, "--find", "$5").stdout
    report = bare_cli.json("preview", page, "--select", ".cost", "--remove", ".ad", "--find", "$6", status=1)
    assert report["problems"] == [
        "selector matches nothing",
        'nothing to remove matches ".ad"',
        'the page does not show "$6"',
    ]
