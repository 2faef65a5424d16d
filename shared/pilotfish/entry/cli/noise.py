"""`pilotfish noise`, which proposes rules against false alerts."""

import shlex

import click

from pilotfish.entry.cli.pages import print_diff
from pilotfish.entry.cli.storage import account_option, open_app
from pilotfish.entry.cli.terminal import counted, json_option, out, out_json, say
from pilotfish.operations.noise import Proposal, apply_proposals, find_noise
from pilotfish.runtime.words import first_few

_MOST_SHOWN = 5


@click.command()
@click.argument("what", metavar="URL|DOMAIN|TAG...", nargs=-1)
@click.option("--tag", "tags", metavar="TAG", multiple=True, help="Only targets with this tag. Repeatable.")
@click.option("--apply", is_flag=True, help="Add the proposed rules to their targets.")
@json_option
@account_option
def noise(
    what: tuple[str, ...], tags: tuple[str, ...], apply: bool, as_json: bool, account: str | None
) -> None:
    """Find what changes at nearly every check, and propose --remove or --ignore rules against it.

    Each rule is tried on the stored versions. Nothing is changed without --apply.
    """
    with open_app(account, runs_here=not apply) as app:
        report = find_noise(app, what, tags)
        if apply:
            report["changed"] = apply_proposals(app, report["rules"])
    if as_json:
        out_json(report)
        return
    for rule in report["rules"]:
        _print(rule)
    if not report["rules"]:
        out(f"No noise was found in {counted(report['targets'], 'target')}.")
    elif apply:
        out(f"Changed {counted(len(report['changed']), 'target')}.")
    else:
        out("Nothing was changed. To set these rules, run this again with --apply.")
    for note in report["notes"]:
        say(f"Note: {note}")


def _print(rule: Proposal) -> None:
    targets, staying = rule["targets"], rule["alerts"] - rule["quiet"]
    out(f"--{rule['setting']} {shlex.quote(rule['value'])}", bold=True)
    out(f"For {first_few(targets, _MOST_SHOWN)}, against changes such as")
    print_diff("\n".join(f"{sign} {text}" for sign, text in zip("-+", rule["example"], strict=False)))
    proof = f"{rule['quiet']:,} of {counted(rule['alerts'], 'past alert')} would have been quiet"
    if rule["quiet_alone"] != rule["quiet"]:
        proof += f" with the other rules, and {rule['quiet_alone']:,} with this alone"
    out(proof + ("." if not staying else "; this one stays:" if staying == 1 else f"; {staying:,} stay:"))
    for alert in rule["stays"][-_MOST_SHOWN:]:
        out(f"{alert['number']}  {alert['at']}  {alert['url']}")
        print_diff(alert["diff"])
    if staying > _MOST_SHOWN:
        out(f"… and {staying - _MOST_SHOWN:,} earlier")
    out()
