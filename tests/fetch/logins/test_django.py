"""A watch behind a real framework's login."""

import gzip
import json
import subprocess
import sys
from pathlib import Path

import pytest

from tests.entry.cli.running import Cli
from tests.support.waiting import wait_until

PASSWORD = "hunter2 &=é"


@pytest.fixture
def shop(tmp_path):
    (tmp_path / "price").write_text("10")
    command = [sys.executable, Path(__file__).with_name("django_shop.py"), PASSWORD]
    with subprocess.Popen(command, cwd=tmp_path, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        yield f"http://shop.localhost:{int(process.stdout.readline())}"


def test_a_watch_outlives_three_expiries_and_a_restart_and_then_reports_an_edit(
    shop, idle_rig, hook, tmp_path
):
    rig, url, cookies = idle_rig, f"{shop}/prices", set()
    rig.settings["secret_shop"] = PASSWORD

    def requests(line):
        return (tmp_path / "log").read_text().count(line) if (tmp_path / "log").exists() else 0

    def wait_for_a_check():
        served = requests("GET /prices 200")
        wait_until(lambda: requests("GET /prices 200") > served)

    with Cli(tmp_path, rig.storage) as cli:
        cli.env["PILOTFISH_SECRET_SHOP"] = PASSWORD
        fields = '[fields]\nusername = "buyer"\npassword = "${PILOTFISH_SECRET_SHOP}"\n'
        login = cli.write("shop.toml", f'url = "{shop}/accounts/login/"\n{fields}')
        first = rig.serve("one")
        cli("add", url, "--login", login, "--every=1s", "--delay=0", "--blobs=warc", "--notify", hook.url)
        for _ in range(3):
            wait_for_a_check()
            (session,) = (tmp_path / "sessions").iterdir()
            cookies.add(session.name.removeprefix("sessionid"))
            session.unlink()
        wait_for_a_check()
        first.terminate()
        first.wait()
        rig.serve("two")
        wait_for_a_check()
        assert requests("GET /prices 302") == 3
        assert requests("POST /accounts/login/ 302") == requests("POST") == 4
        assert hook.alerts == [] and len(rig.story(url)["versions"]) == 1

        (tmp_path / "new").write_text("9")
        (tmp_path / "new").replace(tmp_path / "price")
        assert hook.wait_for(1)["diff"].endswith("- Kettle 10\n+ Kettle 9")
        assert hook.types == ["page_changed"]

        assert "Kettle 9" in cli("preview", url, "--login", login).stdout
        cli("export", "--format=warc", "-o", "all.warc.gz")
        shown = [
            gzip.decompress((tmp_path / "all.warc.gz").read_bytes()).decode(),
            cli("targets", "--json").stdout,
            json.dumps([rig.status(), rig.story(url), hook.alerts]),
            *((tmp_path / f"{name}.log").read_text() for name in ("one", "two")),
        ]
    cookies |= {each.name.removeprefix("sessionid") for each in (tmp_path / "sessions").iterdir()}
    assert "Kettle 9" in shown[0] and "logged in" in shown[3]
    assert not [secret for secret in ("hunter2", "csrftoken", *cookies) if secret in "".join(shown)]
