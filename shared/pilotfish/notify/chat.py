"""Messages for Discord, Slack and Teams. Each takes as many alerts, from the front, as fit in one."""

import json
import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from pilotfish.notify.text import clipped, defused, headline, length, link, tag_line
from pilotfish.storage.records.alerts import Alert

Json = dict[str, Any]

ALERTS_A_MESSAGE = 10  # Discord's limit on embeds; at four blocks each, also within Slack's 50
DISCORD_CHARACTERS = 6_000
SLACK_BYTES = 12_000
TEAMS_BYTES = 24_000  # of 28 KB
LINK_CHARACTERS = 1_500
_MESSAGE, _DIFF = 600, 1_500


def discord_message(alerts: Sequence[Alert]) -> tuple[Json, int]:
    embeds = _packed(alerts, _embed, _embed_length, DISCORD_CHARACTERS)
    return {"embeds": embeds, "allowed_mentions": {"parse": []}}, len(embeds)


def slack_message(alerts: Sequence[Alert]) -> tuple[Json, int]:
    groups = _packed(alerts, _slack_blocks, _json_size, SLACK_BYTES)
    more = f" (and {len(groups) - 1} more)" if len(groups) > 1 else ""
    message = {
        "text": _slack_escaped(clipped(headline(alerts[0]), 200)) + more,  # shown in notifications
        "mrkdwn": False,
        "unfurl_links": False,
        "unfurl_media": False,
        "blocks": [block for group in groups for block in group],
    }
    return message, len(groups)


def teams_message(alerts: Sequence[Alert]) -> tuple[Json, int]:
    body = _packed(alerts, _teams_container, _json_size, TEAMS_BYTES)
    card = {"type": "AdaptiveCard", "version": "1.4", "body": body}
    attachment = {"contentType": "application/vnd.microsoft.card.adaptive", "content": card}
    return {"type": "message", "attachments": [attachment]}, len(body)


def _packed(
    alerts: Sequence[Alert], render: Callable[[Alert], Any], size: Callable[[Any], int], room: int
) -> list[Any]:
    return from_the_front(map(render, alerts[:ALERTS_A_MESSAGE]), size, room)


def from_the_front(parts: Iterable[Any], size: Callable[[Any], int], room: int) -> list[Any]:
    """As many as fit, and at least one."""
    taken: list[Any] = []
    for part in parts:
        room -= size(part)
        if taken and room < 0:
            break
        taken.append(part)
    return taken


def _json_size(part: object) -> int:
    return len(json.dumps(part))


def _embed(alert: Alert) -> Json:
    # The link is in the text: Discord merges embeds that share a `url`, and refuses hosts it dislikes.
    lines = [f"<{clipped(link(alert), LINK_CHARACTERS)}>"] if alert.url else []
    if alert.message:
        lines.append(clipped(discord_escaped(defused(alert.message)), _MESSAGE))
    if alert.diff:
        diff = defused(alert.diff).replace("`", "`\u200b")  # so that it cannot close the block
        lines.append(f"```diff\n{clipped(diff, _DIFF)}\n```")
    return {
        "title": clipped(discord_escaped(headline(alert)), 256),
        "description": "\n".join(lines),
        "footer": {"text": footer(alert)},
    }


def _embed_length(embed: Json) -> int:
    return length(embed["title"] + embed["description"] + embed["footer"]["text"])


def discord_escaped(text: str) -> str:
    return re.sub(r"[\\*_~`|\[\]<>]|^[#-]", r"\\\g<0>", text, flags=re.MULTILINE)


def _slack_blocks(alert: Alert) -> list[Json]:
    """Page text goes only where Slack parses no markup."""
    words = f"{clipped(headline(alert), 256)}\n{clipped(defused(alert.message), _MESSAGE)}".strip()
    blocks: list[Json] = [{"type": "section", "text": {"type": "plain_text", "text": words, "emoji": False}}]
    if alert.url:
        url = clipped(_slack_escaped(link(alert)), LINK_CHARACTERS)
        blocks.append({"type": "section", "text": {"type": "mrkdwn", "text": f"<{url}>", "verbatim": True}})
    if diff := clipped(defused(alert.diff), _DIFF):
        block = {"type": "rich_text_preformatted", "elements": [{"type": "text", "text": diff}]}
        blocks.append({"type": "rich_text", "elements": [block]})
    return [*blocks, {"type": "context", "elements": [{"type": "plain_text", "text": footer(alert)}]}]


def _slack_escaped(text: str) -> str:
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def _teams_container(alert: Alert) -> Json:
    """A TextRun, unlike a TextBlock, is never read as Markdown."""
    url = clipped(link(alert), LINK_CHARACTERS)
    runs: list[Json] = [
        {"text": clipped(headline(alert), 256), "weight": "Bolder"},
        {"text": url, "color": "Accent", "selectAction": {"type": "Action.OpenUrl", "url": url}},
        {"text": clipped(defused(alert.message), _MESSAGE)},
        {"text": clipped(defused(alert.diff), _DIFF), "fontType": "Monospace"},
        {"text": footer(alert), "isSubtle": True},
    ]
    items = [
        {"type": "RichTextBlock", "inlines": [{"type": "TextRun", **run}]} for run in runs if run["text"]
    ]
    return {"type": "Container", "separator": True, "items": items}


def footer(alert: Alert) -> str:
    return " · ".join(filter(None, (tag_line(alert), f"Pilotfish alert {alert.id[:200]}")))
