// One item of a listing, and its history.

import { lineDiff } from "../components/diffs.js";
import { badge, card, fieldFacts, heading, loading, pageLink, when } from "../components/parts.js";
import { seriesCard } from "../components/series.js";
import { param } from "../core/address.js";
import { get } from "../core/api.js";
import { h } from "../core/dom.js";
import { Feed } from "../core/feed.js";

export function itemView(url) {
  const key = param("key");
  const story = new Feed(() => get("item", { url, key }), 2);
  const versionItem = ({ number, at, change, diff }) =>
    h(
      "li",
      h("header", h("h3", `Version ${number}`), badge(change), h("span.quiet", when(at))),
      diff && lineDiff(diff),
    );
  const title = () => String(story.data?.fields.name || story.data?.fields.title || key); // as its events have it
  const draw = (item) => [
    heading(title(), badge(item.status), h("span.quiet", "on ", pageLink(url))),
    h(
      "div.columns",
      h(
        "div.stack",
        seriesCard(item),
        card("Versions", null, h("ol.entries", item.versions.map(versionItem))),
      ),
      h("div.stack", card("Fields", null, fieldFacts(item.fields))),
    ),
  ];
  return { title, feeds: [story], draw: () => (story.data ? draw(story.data) : [loading()]) };
}
