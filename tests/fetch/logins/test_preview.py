"""`--login`, `--method` and `--body` on the command line."""

import json

from tests.entry.cli.running import Cli
from tests.fetch.logins.site import Site
from tests.support.web import Reply


def test_a_post_behind_a_login_from_files(tmp_path, web):
    site = Site(web)
    site.pages["/old"] = Reply(status=307, headers={"Location": "/api"})
    site.pages["/api"] = lambda hit: f"<p>{hit.method} {hit.headers['content-type']} {json.loads(hit.body)}"
    with Cli(tmp_path) as cli:
        text = f'url = "{site.url("/login")}"\r\n[fields]\r\nuser = "buyer"\r\npassword = "hunter2"\r\n'
        (tmp_path / "a.toml").write_text(text, "utf-16")
        query = cli.write("query.json", '{\n "id": 7\n}\n')
        arguments = ("preview", site.url("/old"), "--login=a.toml", "--method=put", f"--body=@{query}")
        assert cli.json(*arguments)["text"] == "PUT application/json {'id': 7}"
        site.password = "changed"
        refused = cli(*arguments, status=1).stderr
        wrong = cli("preview", site.url(), "--login=buyer:hunter2", status=2).stderr
    assert "the login was refused" in refused and "takes a TOML file" in wrong
    assert "hunter2" not in refused + wrong and site.tries == 2
