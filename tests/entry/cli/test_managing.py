import re

from click.shell_completion import ShellComplete

from pilotfish.entry.cli.main import pilotfish
from pilotfish.entry.cli.options import GROUPS
from pilotfish.model.settings import SETTINGS
from pilotfish.operations.targets import list_targets

A, B = "http://a.localhost/", "http://b.localhost/"


def test_a_file_is_synced_edited_by_tag_and_listed_back(cli, app):
    cli.write("w.yaml", f"- url: {A}\n  name: Kettle\n  tags: shop\n  header: 'X-Key: hunter2'\n- {B}")
    assert cli("sync", "w.yaml", "--every", "1h").stdout.startswith(f"+ {A}\n+ {B}\nAdded 2, changed 0")
    assert cli("pause", "--tag", "shop").stdout == "Paused 1 target on a.localhost.\n"
    edited = cli("edit", "--tag", "shop", "--every", "2h", "--name", "", "--header", "X-Key: hunter3").stdout
    changes = 'headers: another secret; every: 3600 -> 7200; name: "Kettle" -> none'
    assert edited == f"~ {A}  {changes}\nChanged 1 of 1 target.\n"
    assert "--add-tag" in cli("edit", "a.localhost", "--tag", "shop", "--depth", 1, status=2).stderr
    assert re.search(rf"\n{A} +shop +paused +.*every=7200\n$", cli("targets", "--tag", "shop").stdout)

    listing = cli("targets", "--json").stdout
    done = cli("sync", "-", "--prune", input=listing)
    assert done.stdout == "Added 0, changed 0 and removed 0; 2 unchanged.\n"
    assert "line 2" in cli("sync", "-", "--prune", input=f"{A}\nhtp://c.test", status=2).stderr
    assert f"resumed 1 paused target: {A}" in cli("add", A).stderr
    assert [(each["every"], each["paused"]) for each in list_targets(app)] == [(7200, False), (3600, False)]


def test_each_setting_has_one_heading_in_the_help():
    assert sorted(" ".join(GROUPS.values()).split()) == sorted(SETTINGS)


def test_a_shell_completes_commands_flags_and_files():
    def offered(*words):
        found = ShellComplete(pilotfish, {}, "pilotfish", "").get_completions(list(words[:-1]), words[-1])
        return [each.value if each.type == "plain" else each.type for each in found]

    assert offered("sy") == ["sync"] and offered("sync", "--pru") == ["--prune"]
    assert offered("sync", "w") == offered("add", "--from", "") == ["file"]
    assert offered("snyc", "--pru") == []
