import json
import re
import signal
import socket
import subprocess
import sys
from urllib.request import ProxyHandler, build_opener

import click
import pytest
from azure.storage.queue import QueueClient

from pilotfish.entry.cli.main import COMMANDS, pilotfish
from pilotfish.entry.cli.terminal import clean
from pilotfish.model.settings import SETTINGS
from pilotfish.runtime.version import VERSION
from tests.entry.cli.running import COMMAND, ROOT, closed_port, page_hits, site
from tests.support.waiting import wait_until


def every_command():
    context = click.Context(pilotfish)
    for name in COMMANDS:
        command = pilotfish.get_command(context, name)
        yield name, command
        for inner, subcommand in getattr(command, "commands", {}).items():
            yield f"{name} {inner}", subcommand


def test_every_command_takes_an_account_and_is_in_the_manual_with_its_flags():
    manual = (ROOT / "docs/reference/commands.md").read_text(encoding="utf-8")
    settings = (ROOT / "docs/reference/targets.md").read_text(encoding="utf-8")
    manual += " ".join(f"--{name.replace('_', '-')}" for name in SETTINGS if f"`{name}`" in settings)
    for name, command in every_command():
        flags = [param.opts[0] for param in command.params if isinstance(param, click.Option)]
        assert ("--account" in flags) == (name != "estimate"), name  # it alone reads no storage
        assert f"`{name}" in manual
        if name not in ("export", "estimate"):  # they have pages of their own
            assert [flag for flag in flags if flag not in manual] == []


def test_help_and_version_load_no_storage_sdk(bare_cli):
    bare_cli.env["PYTHONPROFILEIMPORTTIME"] = "1"
    assert bare_cli("--version").stdout == f"pilotfish {VERSION}\n"
    done = bare_cli("--help")
    assert all(f"  {name} " in done.stdout for name in COMMANDS)
    assert "click" in done.stderr
    assert not re.search(r"\b(azure|rich|requests)\b", done.stderr)


def test_a_mistyped_command_gets_the_nearest(bare_cli):
    assert 'did you mean "status"' in bare_cli("staus", status=2).stderr


@pytest.mark.parametrize(
    "arguments", ["--account A! status", "status --account A!", "--account A! proxies list"]
)
def test_the_account_wins_over_the_environment_wherever_it_stands(cli, arguments):
    assert "a storage account's name is 3 to 24" in cli(*arguments.split(), status=2).stderr


def test_the_settings_file_supplies_only_what_the_environment_lacks(bare_cli, emulator):
    values = {"AzureWebJobsStorage": emulator.fresh_connection(), "PILOTFISH_WEBHOOK_KEY": "from-file"}
    bare_cli.write("local.settings.json", "\ufeff" + json.dumps({"Values": values}))
    done = bare_cli("notify", "key")
    assert done.stdout == "from-file\n"
    assert (
        done.stderr == f"Storage: Azurite at 127.0.0.1:{emulator.ports['table']}, from local.settings.json\n"
    )

    bare_cli.env |= {"AzureWebJobsStorage": emulator.fresh_connection(), "PILOTFISH_WEBHOOK_KEY": "mine"}
    done = bare_cli("notify", "key")
    assert done.stdout == "mine\n"
    assert done.stderr.endswith(", from AzureWebJobsStorage\n")


@pytest.mark.parametrize(
    ("content", "problem"),
    [("{\n,}", "line 2: not valid JSON"), ("[]", "must look like"), ('{"IsEncrypted": true}', "encrypted")],
)
def test_a_bad_settings_file_is_named(bare_cli, content, problem):
    bare_cli.write("local.settings.json", content)
    assert problem in bare_cli("proxies", "off", status=2).stderr


def test_a_crawl_needs_neither_node_nor_a_storage_sdk(bare_cli, web):
    bare_cli.env |= {"PATH": str(bare_cli.folder), "PYTHONPROFILEIMPORTTIME": "1"}
    done = bare_cli("crawl", site(web, "a", 2), "--delay", 0)
    assert "3 visited" in done.stdout and "| azure.functions" in re.sub(" +", " ", done.stderr)
    assert not re.search(r" azure\.(core|data|storage|identity)", done.stderr)


def test_without_node_storage_says_so_in_one_line(bare_cli):
    bare_cli.env["PATH"] = str(bare_cli.folder)
    (line,) = bare_cli("storage", status=1).stderr.splitlines()
    assert "needs Node.js" in line


def test_unreachable_storage_gets_one_line_without_its_key(cli, emulator):
    port = closed_port()
    cli.env["AzureWebJobsStorage"] = cli.env["AzureWebJobsStorage"].replace(
        f":{emulator.ports['table']}/", f":{port}/"
    )
    assert cli("proxies", "off", status=1).stderr == (
        f"Error: cannot reach Azurite at 127.0.0.1:{port}, from AzureWebJobsStorage: "
        "start it with `pilotfish storage`\n"
    )


def test_serve_names_a_busy_port(cli):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        done = cli("serve", "--port", port, status=1)
    assert done.stderr.splitlines()[1:] == [f"Error: port {port} is in use: choose another with --port"]


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
def test_serve_answers_on_the_port_that_it_prints_and_leaves_when_stopped(cli, app):
    server = cli.start("serve", "--instance", "West", "--port", 0)
    server.wait_for("Instance west is running")
    api = re.search(r"http://127\.0\.0\.1:\d+/api/(?=dashboard)", server.output)[0]
    with build_opener(ProxyHandler({})).open(api + "status", timeout=20) as reply:
        assert json.load(reply)["domains"] == []
    server.send_signal(signal.SIGTERM)
    assert server.wait(30) == 0
    assert app.registry.control().instances["west"].left


def test_a_closed_pipe_is_quiet(cli):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([*COMMAND, "targets", "--json"], cwd=cli.folder, env=cli.env, **pipes) as process:
        process.stdout.close()
        assert len(process.stderr.readlines()) == 1
        assert process.wait(30) == 0


def test_no_character_that_steers_a_terminal_survives():
    cleaned = clean("".join(map(chr, range(0x2100))) + "\ud800")
    assert not re.search("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800]", cleaned)
    assert clean("1\u00a0299 € می\u200cخواهم") == "1 299 € می\u200cخواهم"


def test_the_built_in_store_has_no_connection_string_and_says_what_to_do(bare_cli):
    printed = bare_cli("storage", "--print", status=1)
    assert printed.stdout == ""
    assert "run `pilotfish storage`, and set AzureWebJobsStorage=" in printed.stderr


@pytest.mark.azurite
def test_another_program_can_send_a_target_once_the_commands_use_azurite(cli, web):
    cli.env["PILOTFISH_ALLOW_NETWORKS"] = "127.0.0.1/32"
    cli.start("serve").wait_for("is running")
    (connection,) = cli("storage", "--print").stdout.splitlines()
    QueueClient.from_connection_string(connection, "targets").send_message(site(web, "a", 0))
    wait_until(lambda: page_hits(web))


def test_the_key_of_a_real_account_is_not_printed(bare_cli):
    bare_cli.env["AzureWebJobsStorage"] = "AccountName=real;AccountKey=c2VjcmV0"
    printed = bare_cli("storage", "--print", status=1)
    assert "c2VjcmV0" not in printed.stdout + printed.stderr
