// One page: how its watch is doing, its fields and items, and its history.

import { itemsCard, itemsFeed } from "../components/items.js";
import { mending } from "../components/mending.js";
import { badge, button, card, domainHref, due, facts, fieldFacts, heading, linkButton } from "../components/parts.js";
import { liveLink, loading, notices, pageLink, tagLinks, when } from "../components/parts.js";
import { seriesCard } from "../components/series.js";
import { versionCards } from "../components/versions.js";
import { act, markSeen } from "../core/actions.js";
import { href } from "../core/address.js";
import { get, orNothing } from "../core/api.js";
import { h } from "../core/dom.js";
import { Feed } from "../core/feed.js";
import { nameOf, number, plan } from "../core/format.js";
import { may } from "../core/role.js";
import { inWords } from "../core/wording.js";

const MOST_REDIRECTS = 10;

export function pageView(url, redraw) {
  const mend = mending(redraw, () => story.reload());
  const cards = versionCards(redraw);
  let seen, isListing;

  /** A watch compares the page where its redirects end, so that is whose history it has. */
  async function load() {
    let [page, target] = await Promise.all([get("page", { url }), orNothing(get("target", { url }))]);
    // An event leads to where a watch's redirects end.
    if (!target && page.watch) target = await orNothing(get("target", { url: page.watch }));
    const hasItems = page.has_items;
    for (let hops = 0; target && page.status === "redirected" && hops < MOST_REDIRECTS; hops += 1) {
      const onward = await orNothing(get("page", { url: page.redirect_url }));
      if (!onward) break;
      page = onward;
    }
    return { page, target, hasItems };
  }

  const story = new Feed(load, 2); // an answer may read a diff for each version
  const items = itemsFeed(url, () => story.data?.hasItems);
  const title = () => story.data?.target?.name ?? story.data?.page.title ?? url;

  function draw({ page, target, hasItems }) {
    if (hasItems && !isListing) items.reload();
    isListing = hasItems;
    if (may("write") && target?.last_change && seen !== target.last_change) {
      seen = target.last_change;
      markSeen({ watches: [target.url] }).catch(() => {}); // it only stays marked
    }
    const state = target?.state ?? page.state;
    return [
      heading(title(), badge(state), tagLinks(target?.tags), actions(page, target)),
      notices([target ? target.reason : ["failed", "unreadable"].includes(state) && page.reason], "bad"),
      mend.repair(page, target),
      h(
        "div.columns",
        { "data-key": "columns" },
        h(
          "div.stack",
          mend.noise(page, target),
          items.data && itemsCard(items, url),
          seriesCard(page, page.visited_at),
          cards.comparison(page, (parts) => mend.ignoring(page, target, parts)),
          cards.screenshots(page),
          cards.list(page),
        ),
        h(
          "div.stack",
          Object.keys(page.fields).length > 0 && card("Fields", null, fieldFacts(page.fields)),
          record(page, target),
        ),
      ),
    ];
  }

  function actions(page, target) {
    const action = (text, verb) => button(text, () => act(verb, [target.url]).then(() => story.reload()));
    const own = target && [
      !target.paused && action("Check now", "check"),
      target.paused ? action("Resume", "resume") : action("Pause", "pause"),
      linkButton("Edit", href("edit", target.url)),
      button(
        "Remove",
        async () => (await act("remove", [target.url], [nameOf(target)])) && (location.hash = href("watches")),
      ),
    ];
    const watch = linkButton("Watch this page", href("add", "", { url: page.url }));
    return h("div.actions", may("write") && (own || watch), liveLink(target?.url ?? page.url));
  }

  return { title, feeds: [story, items], draw: () => (story.data ? draw(story.data) : [loading()]) };
}

function record(page, target) {
  const next = target ? target.next_check : page.next_check;
  return card(
    "Record",
    h("a", { href: href("events", "", { target: target?.url ?? page.url }) }, "Its events"),
    facts([
      ["URL", target?.url ?? page.url],
      ["Redirects to", page.redirect_url ? pageLink(page.redirect_url) : isMoved(page, target) && page.url],
      ["Domain", h("a", { href: domainHref(page.domain) }, page.domain)],
      ["Settings", target && plan(target)],
      ["Reason", page.reason && inWords(page.reason)],
      ["HTTP status", page.http_status],
      ["Found on", page.father_url && pageLink(page.father_url)],
      ["Depth", page.depth > 0 && page.depth],
      ["Visits", number(page.visited_count)],
      ["Last visit", page.visited_at && when(page.visited_at)],
      ["Next check", next && due(next)],
      ["Blob", page.blob && h("code", `${page.container}/${page.blob}`)],
    ]),
  );
}

const isMoved = (page, target) => Boolean(target) && target.url !== page.url;
