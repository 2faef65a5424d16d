"""`Client.crawl`, against a real web and with its real child process."""

import asyncio
import os
import re
import signal
import subprocess
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest

from pilotfish import Client, InputError, PilotfishError
from tests.entry.cli.running import ROOT
from tests.monitor.shop import TEMPLATE, Shop
from tests.operations.export.conftest import cli, environment
from tests.support.rig import links
from tests.support.stores import on_both_stores
from tests.support.waiting import wait_until
from tests.support.web import Reply

__all__ = ["cli", "environment"]

PYTHON_DOCS = Path("/usr/share/doc/python3.11/html")


@pytest.fixture
def client(idle_rig):
    """Its instances trust no network, and checkpoint often."""
    idle_rig.settings |= {"allow_networks": "", "lease_seconds": 3}
    return Client(idle_rig.new_app("library"))


def site(web, host, count, *more):
    """A front page that links to so many others, and to `more`. Returns all of their URLs."""
    links = [*(web.url(host, f"/p{number}") for number in range(count)), *more]
    web.route(host, "/", "".join(f'<a href="{link}">link</a>' for link in links))
    for number in range(count):
        page = f"<title>Page {number}</title><nav>Menu</nav> <main><h1>Page {number}</h1></main>"
        same = Reply(status=304)
        new = Reply(page, headers={"ETag": '"1"'})
        web.route(
            host,
            f"/p{number}",
            lambda hit, same=same, new=new: same if "if-none-match" in hit.headers else new,
        )
    return sorted([web.url(host), *links])


def urls(pages):
    return sorted(page.url for page in pages)


def fetches(web):
    return Counter(hit.path for hit in web.hits() if hit.path != "/robots.txt")


def instances():
    children = (each for each in psutil.Process().children() if each.status() != psutil.STATUS_ZOMBIE)
    return [each for each in children if each.cmdline()[-1].endswith("local_instances")]


@on_both_stores
def test_each_page_is_yielded_once_and_again_after_a_revisit(client, web):
    expected = site(web, "a", 3, web.url("a", "/missing"))
    for visits in (1, 2):
        found = list(client.crawl(web.url("a"), delay=0))
        pages = {page.url: page for page in found}
        assert urls(found) == expected and {page.visited_count for page in found} == {visits}
        missing, page = pages[web.url("a", "/missing")], pages[web.url("a", "/p1")]
        assert (missing.status, missing.http_status, missing.markdown, missing.text) == (
            "failed",
            404,
            None,
            None,
        )
        assert page.markdown == "# Page 1" and page.text.split() == ["Menu", "Page", "1"]
    assert instances() == []


def test_a_second_start_on_a_site_loses_no_page_and_kept_settings_are_told(client, web, capfd):
    pages = site(web, "a", 3)
    for start in (pages[0], pages[-1], pages[0]):
        web.route("a", "/" + pages[-1].split("/", 3)[3], links("/"))
        assert urls(client.crawl(start, delay=0)) == sorted(pages)
    assert "keeps its earlier" not in capfd.readouterr().err
    next(client.crawl(pages[0]))
    assert "keeps its earlier delay" in capfd.readouterr().err


def test_other_domains_are_followed_and_other_targets_left_out(client, web):
    theirs = site(web, "b", 2)
    ours = site(web, "a", 1, web.url("b"))
    for host in ("a", "b", "c"):
        web.route(host, "/other", "Other")
    others = [web.url(host, "/other") for host in ("a", "b", "c")]
    assert urls(client.crawl(*others, delay=0, scope="any")) == others
    for visits in (1, 2):
        pages = list(client.crawl(web.url("a"), delay=0, scope="any", depth=5))
        assert urls(pages) == sorted({*ours, *theirs}) and {page.visited_count for page in pages} == {visits}


@pytest.mark.parametrize("depth", [0, None])
def test_redirects_are_followed_to_another_domain(idle_rig, web, depth):
    there = site(web, "b", 2)
    web.route("a", "/", Reply(status=302, headers={"Location": "/hop"}))
    web.route("a", "/hop", Reply(status=302, headers={"Location": web.url("b")}))
    expected = [web.url("a"), web.url("a", "/hop"), *(there[:1] if depth == 0 else there)]
    for visits in (1, 2):
        pages = list(Client(idle_rig.app).crawl(web.url("a"), delay=0, depth=depth))
        assert urls(pages) == expected and {page.visited_count for page in pages} == {visits}


def test_leaving_the_loop_keeps_the_work_and_loses_no_page(client, web):
    expected = site(web, "a", 80)
    for _ in client.crawl(web.url("a"), delay=0.05):
        break
    assert instances() == [] and 0 < len(fetches(web)) < len(expected)
    assert urls(client.crawl(web.url("a"), delay=0.05)) == expected
    assert fetches(web).total() <= len(expected) + 1  # one may have been cut off


def test_a_crawl_that_finished_ahead_of_its_loop_is_not_started_over(client, web):
    expected = site(web, "a", 5)
    with pytest.raises(ZeroDivisionError):
        for _ in client.crawl(web.url("a"), delay=0):
            client.wait(web.url("a"), timeout=60)
            raise ZeroDivisionError
    assert urls(client.crawl(web.url("a"), delay=0)) == expected and set(fetches(web).values()) == {1}
    assert urls(client.crawl(web.url("a"), delay=0)) == expected and set(fetches(web).values()) == {2}


def test_taking_the_only_page_counts_as_finishing(client, web):
    web.route("a", "/", "text")
    assert [next(client.crawl(web.url("a"), depth=0, delay=0)).visited_count for _ in range(2)] == [1, 2]


def test_the_crawl_goes_on_while_the_loop_stands_still_and_beside_another(client, web):
    first, second = site(web, "a", 80), site(web, "b", 2)
    pages = client.crawl(web.url("a"), delay=0.05)
    taken = [next(pages)]
    assert urls(client.crawl(web.url("b"), delay=0)) == second
    client.wait(web.url("a"), timeout=60)
    assert urls([*taken, *pages]) == first


def test_it_works_beside_a_running_instance_and_waits_for_no_other_crawl(rig, web):
    site(web, "slow", 500)
    Client(rig.app).add(web.url("slow"), delay=1)
    expected = [url for host in "abcd" for url in site(web, host, 2)]
    assert urls(Client(rig.app).crawl(*map(web.url, "abcd"), delay=0)) == expected
    assert rig.app.registry.domain("slow.localhost").working and rig.alive() == ["one"]


def test_it_works_in_a_thread_that_runs_an_event_loop(client, web):
    async def cell():
        return urls(client.crawl(web.url("a"), delay=0, notify=[f"http://localhost:{web.port}/"]))

    expected = site(web, "a", 2)
    with ThreadPoolExecutor(1) as thread:
        assert thread.submit(asyncio.run, cell()).result() == expected


@pytest.mark.azurite
def test_a_client_of_an_account_in_azure_trusts_the_urls_too(idle_rig, web):
    idle_rig.settings["allow_networks"] = ""
    expected = site(web, "a", 1)
    assert urls(Client(idle_rig.new_app("laptop", local=False)).crawl(web.url("a"), delay=0)) == expected


def test_a_crawl_that_fetches_nothing_raises_after_its_failures(client, web):
    pages = client.crawl(web.url("a"))
    assert next(pages).http_status == 404
    with pytest.raises(PilotfishError, match=r"no target could be fetched:\n.*HTTP 404"):
        next(pages)


def test_an_outage_that_lasts_raises(client, web):
    web.route("a", "*", Reply(status=503))
    with pytest.raises(PilotfishError, match=r"the outage has lasted|no target could be fetched"):
        list(client.crawl(web.url("a"), delay=0, outage_wait=1))


def test_a_killed_instance_raises(client, web):
    site(web, "a", 500)
    pages = client.crawl(web.url("a"), delay=0.1)
    next(pages)
    (instance,) = instances()
    instance.kill()
    with pytest.raises(PilotfishError, match="process has ended; the work is kept"):
        list(pages)


@pytest.mark.parametrize(
    ("given", "settings"),
    [
        ((), {}),
        (["ftp://a.test"], {}),
        (["a.test"], {"dept": 1}),
        (["a.test"], {"template": Path("none")}),
        (["a.test"], {"outage_wait": -1}),
    ],
)
def test_a_mistake_raises_at_the_call(client, given, settings):
    with pytest.raises(InputError):
        client.crawl(*given, **settings)


def test_templates_are_taken_by_path_and_their_rows_are_read(client, web, tmp_path):
    (toml := tmp_path / "heading.toml").write_text('[fields]\nheading = "h1"')
    (python := tmp_path / "rows.py").write_text("def extract(page):\n    page.add_row('Seen', 'k', {'n': 1})")
    for host in ("a", "b"):
        web.route(host, "/", "<h1>Kettle</h1>")
    assert [page.fields for page in client.crawl(web.url("a"), template=toml)] == [{"heading": "Kettle"}]
    assert len(list(client.crawl(web.url("a"), web.url("b"), template=str(python)))) == 2
    assert len(list(client.output_rows("Seen"))) == 2
    assert [row["domain"] for row in client.output_rows("Seen", domain=web.url("b"))] == ["b.localhost"]
    with pytest.raises(InputError, match="not stored"):
        client.add_template(python)
    client.remove_template("heading")
    assert client.templates() == []


def test_a_stored_template_reads_a_listing(idle_rig, client, web, tmp_path):
    shop = Shop(web, idle_rig)
    (file := tmp_path / "pots.toml").write_bytes(TEMPLATE)
    assert client.add_template(file) == "pots" and "pots" in [each["name"] for each in client.templates()]
    pages = [shop.url, f"{shop.url}?page=2", f"{shop.url}?page=3"]
    assert urls(client.crawl(shop.url, template="pots", depth=0, delay=0, tags=["mine"])) == pages
    items = list(client.items(shop.url))
    assert {item["key"] for item in items} == shop.prices.keys()
    assert (
        list(client.items()) == list(client.items(tag="mine")) == list(client.items(domain=shop.url)) == items
    )

    shop.before[2], yielded = lambda: Reply(status=403), []
    with pytest.raises(PilotfishError, match="page=2: HTTP 403"):
        yielded.extend(client.crawl(shop.url))
    assert [(page.url, page.reason) for page in yielded] == [
        (shop.url, f"the listing's page {pages[1]}: HTTP 403")
    ]


UNTOUCHED = """
import gc, logging, os, signal, sys
import pilotfish

def state():
    loggers = map(logging.getLogger, ("", "pilotfish", "azure", "urllib3"))
    return (
        [signal.getsignal(each) for each in (signal.SIGINT, signal.SIGTERM)],
        [(each.level, each.handlers[:]) for each in loggers if each.name != "urllib3" or each.level],
        dict(os.environ), gc.get_threshold(), gc.get_freeze_count(),
    )

before = state()
with pilotfish.connect() as client:
    os.chdir(os.sep)
    for page in client.crawl(sys.argv[1], delay=0):
        assert state() == before
        print(page.markdown)
assert state() == before
"""


def test_a_script_from_standard_input_is_left_as_it_was(environment, web, tmp_path):
    site(web, "a", 1)
    del environment["PILOTFISH_DATA"]  # so its store has a relative path
    command = [sys.executable, "-W", "error::ResourceWarning", "-", web.url("a")]
    done = subprocess.run(
        command, input=UNTOUCHED, env=environment, cwd=tmp_path, capture_output=True, text=True
    )
    assert (done.returncode, done.stderr) == (0, "") and "# Page 0\n" in done.stdout


ENDINGS = {
    "the with block ends": "with pilotfish.connect() as client:\n    next(pages := CRAWL)",
    "the interpreter exits": "client = (opened := pilotfish.connect()).__enter__()\nnext(pages := CRAWL)",
    "Ctrl-C": "with pilotfish.connect() as client:\n  for _ in CRAWL: print(flush=True)",
    "killed": "with pilotfish.connect() as client:\n  for _ in CRAWL: os.kill(os.getpid(), signal.SIGKILL)",
}


@pytest.mark.skipif(sys.platform == "win32", reason="it sends signals")
@pytest.mark.parametrize("ending", ENDINGS)
def test_however_a_script_ends_all_that_was_fetched_is_kept(client, environment, web, tmp_path, ending):
    site(web, "a", 900)
    script = ENDINGS[ending].replace("CRAWL", f"client.crawl({web.url('a')!r}, delay=0.03)")
    command = [sys.executable, "-c", f"import os, signal, pilotfish\n{script}"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, env=environment, cwd=tmp_path, start_new_session=True, **pipes) as process:
        if ending == "Ctrl-C":
            process.stdout.readline()
            os.killpg(process.pid, signal.SIGINT)
        errors = process.communicate(timeout=60)[1]
    assert errors.endswith("KeyboardInterrupt\n") if ending == "Ctrl-C" else errors == ""
    wait_until(lambda: all(each["state"] == "left" for each in client.status()["instances"]))
    assert len(fetches(web)) - 1 <= len(list(client.pages(status="visited"))) < 900


@pytest.mark.skipif(not PYTHON_DOCS.is_dir(), reason="python3.11-doc is not installed")
def test_the_script_in_the_readme_prints_the_python_docs(cli, web, tmp_path):
    def serve(hit):
        file = PYTHON_DOCS / (hit.path[1:] or "index.html")
        is_served = file.is_file() and (hit.path == "/" or hit.path.startswith("/tutorial/"))  # to be quick
        return file.read_bytes() if is_served else Reply(status=404)

    web.route("127.0.0.1", "*", serve)
    (script,) = re.findall(r"```python\n(.*?)```", (ROOT / "README.md").read_text("utf-8"), re.DOTALL)
    (tmp_path / "script.py").write_text(script)
    printed = cli(web.url("127.0.0.1"), python=("-X", "utf8", "script.py")).stdout.decode()
    assert len(script.splitlines()) <= 10
    assert printed.count("<!-- http://") == 1 + len(list(PYTHON_DOCS.glob("tutorial/*.html")))
    assert r"# 9\. Classes" in printed and "```python3\n" in printed
