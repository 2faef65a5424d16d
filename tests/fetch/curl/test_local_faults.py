"""What this machine lacks is never put down to a site or a proxy."""

import json
import os
import subprocess
import sys
from contextlib import ExitStack
from urllib.parse import urlsplit

import pytest

from pilotfish.fetch.messages import Fault
from tests.deploy.project import ROOT
from tests.fetch.curl.helpers import client_with
from tests.support.proxy import HttpProxy
from tests.support.real_proxies import microsocks
from tests.support.web import Reply


@pytest.mark.skipif(sys.platform == "win32", reason="it has no such limit to set")
@pytest.mark.parametrize(
    "case", ["lookup", "tls", "large body", "http", "socks5", "greet http", "greet socks5"]
)
def test_whichever_step_finds_no_file_says_so(web, secure_web, ca_file, case):
    web.route("large", "/", Reply(bytes(1_000_000)))
    urls = {"lookup": web.url("a.test"), "tls": secure_web.url("a"), "large body": web.url("large")}
    url, scheme = None if "greet" in case else urls.get(case, web.url("a")), case.removeprefix("greet ")
    with ExitStack() as stack:
        if scheme == "socks5":
            port = urlsplit(stack.enter_context(microsocks("user", "secret"))).port
        else:
            port = stack.enter_context(HttpProxy(credentials="user:secret")).port
        given = json.dumps(
            [url, None if case in urls else [scheme, "127.0.0.1", port, "user", "secret"], ca_file]
        )
        command = [sys.executable, "-m", "tests.fetch.curl.short_of_files", given]
        environment = {**os.environ, "PYTHONPATH": str(ROOT / "shared")}
        result = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (0, "")
    outcomes = set(result.stdout.splitlines())
    assert outcomes == {"answered", "local: this process is out of open files (ulimit -n)"}


def test_a_long_wait_for_a_connection_is_not_the_sites_fault(web):
    async def wait_for_a_slot():
        await client.downloader._slots.acquire()

    with client_with(connections=1, total_seconds=0.1) as client:
        client.run(wait_for_a_slot()).result(10)
        assert client.failure(web.url("a")) == (Fault.LOCAL, "timed out waiting for a free connection")
    assert web.log == []
