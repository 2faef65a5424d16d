import re
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

import pilotfish
from pilotfish.model.settings import SETTING_NAMES
from pilotfish.model.target_options import TargetOptions
from pilotfish.operations.targets import list_targets
from tests.operations.export.stored import NOON, put_page
from tests.support.web import Web


@pytest.fixture
def client(app):
    return pilotfish.Client(app)


def test_importing_the_package_loads_nothing_else(cli):
    code = "import sys, pilotfish; print(*(m for m in sys.modules if m.startswith(('pilotfish', 'azure.'))))"
    assert cli(python=("-c", code)).stdout.split() == [b"pilotfish"]


def test_the_public_names():
    assert [getattr(pilotfish, name).__name__ for name in pilotfish.__all__] == pilotfish.__all__
    assert set(pilotfish.__all__) <= set(dir(pilotfish))
    assert not hasattr(pilotfish, "AppContext")


def test_every_setting_has_a_type():
    assert tuple(TargetOptions.__annotations__) == SETTING_NAMES


def test_added_targets_have_their_settings_and_wait_as_new_pages(client, app):
    assert client.add("a.test/x", "b.test", every=timedelta(minutes=5), headers={"X-Key": "k"}) == []
    assert [(each["url"], each["every"], each["headers"]) for each in list_targets(app)] == [
        ("https://a.test/x", 300, {"X-Key": "***"}),
        ("https://b.test/", 300, {"X-Key": "***"}),
    ]
    assert [(page.status, page.read()) for page in client.pages(domain="a.test")] == [("new", None)]


def test_a_schedule_that_cannot_be_met_gives_a_warning(client):
    (warning,) = client.add("a.test/1", "a.test/2", every="10s", delay=timedelta(seconds=30))
    assert "`delay`" in warning


@pytest.mark.parametrize(
    ("url", "settings"), [("ftp://b.test", {}), ("b.test", {"dept": 1}), ("b.test", {"template": "x.py"})]
)
def test_one_mistake_adds_nothing(client, app, url, settings):
    with pytest.raises(pilotfish.InputError):
        client.add("a.test", url, **settings)
    assert list(list_targets(app)) == []


@pytest.mark.parametrize("blobs", ["page", "warc"])
def test_reading_pages(client, app, blobs):
    put_page(app, "http://a.test/", "<h1>Kettle</h1>", fields={"price": 2.5}, blobs=blobs)
    put_page(app, "http://a.test/old", "x", at=NOON - 1)
    put_page(app, "http://a.test/gone", status="failed")
    noon = datetime.fromtimestamp(NOON, UTC)
    (page,) = client.pages(status="visited", since=noon)
    assert (page.url, page.fields, page.changed_at) == ("http://a.test/", {"price": 2.5}, noon)
    assert page.read().css_text("h1") == "Kettle"
    assert client.page("http://A.test/#top") == page
    assert client.page("http://a.test/other") is client.page("http://b.test/") is None
    with pytest.raises(pilotfish.InputError, match="status must be"):
        client.pages(status="done")


def test_the_documented_code_runs(tmp_path, cli):
    manual = (Path(__file__).parents[3] / "docs/reference/python.md").read_text()
    with Web() as web:
        web.route("shop", "/", "<title>Shop</title><h1>Welcome</h1>")
        crawling, adding, reading = (
            code.replace("https://shop.example/", web.url("shop")).replace("shop.example", "shop.localhost")
            for code in re.findall(r"```python\n(.*?)```", manual, re.DOTALL)
        )
        cli(python=("-c", adding))
        cli("crawl", web.url("shop"))
        assert cli(python=("-c", reading)).stdout.decode().split() == [
            web.url("shop"),
            "Shop",
            "{}",
            "Welcome",
        ]
        web.route("kettles", "/", "<h1>Kettle</h1>")
        (tmp_path / "shop.toml").write_text('[fields]\nname = "h1"')
        printed = cli(python=("-c", crawling.replace("shop.localhost", "kettles.localhost"))).stdout.decode()
        page, results = printed.splitlines()
        assert page == f"{web.url('kettles')} visited {{'name': 'Kettle'}}" and web.url("kettles") in results
