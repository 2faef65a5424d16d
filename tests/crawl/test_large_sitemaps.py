import gzip

import pytest

from tests.support.rig import links
from tests.support.web import Reply

MIB = 2**20


def sitemap(base, urls, size, *, long_urls=False):
    """The URLs, or else the entries' other content, bring it to nearly `size` bytes."""
    entry = "<url><loc>{}/{}-{}</loc></url>" if long_urls else "<url><loc>{}/{}</loc><x>{}</x></url>"
    filling = "x" * (size // urls - len(entry.format(base, urls, "")) - 1)
    return f"<urlset>{''.join(entry.format(base, n, filling) for n in range(urls))}</urlset>".encode()


@pytest.fixture
def small_vm(idle_rig):
    idle_rig.settings["memory_mb"] = 512
    idle_rig.serve_all("one")
    return idle_rig


def test_a_sitemap_may_have_50_mib_however_it_is_sent_and_no_other_body_may(small_vm, web):
    rig, replies = small_vm, {}
    for host in ("plain", "coded", "file"):
        body = sitemap(web.url(host, ""), 50_000, 50 * MIB, long_urls=host == "coded")
        assert 49 * MIB < len(body) <= 50 * MIB
        headers = {"Content-Encoding": "gzip"} if host == "coded" else {}
        body = body if host == "plain" else gzip.compress(body, 1)
        replies[host] = Reply(body, headers=headers, content_type="application/xml")
    replies["over"] = Reply(bytes(50 * MIB + 1), content_type="application/xml")
    for host, reply in replies.items():
        web.route(host, "/", links("/big"))
        web.route(host, "/big", replies["plain"])
        web.route(host, "/map", reply)
        rig.add(web.url(host), sitemap=web.url(host, "/map"), max_pages=4)
    rig.wait_until_done(180)
    for host in ("plain", "coded", "file"):
        row, status = rig.row(web.url(host, "/map")), rig.domain_status(web.url(host))
        assert (row.status, row.reason) == ("visited", "")
        assert status["waiting"] + sum(status["pages"].values()) == 50_003
    for path in ("/map", "/big"):
        assert "too large" in rig.row(web.url("over", path)).reason
