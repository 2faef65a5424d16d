// The pieces that several views use.

import { href } from "../core/address.js";
import { h } from "../core/dom.js";
import { dateOf, relative, shown, words } from "../core/format.js";
import { inWords } from "../core/wording.js";

const TONES = {
  good: "alive ok cheapest done visited healthy delivered listed added instance_returned fleet_resumed target_recovered became_cheapest",
  busy: "crawling new domains_moved",
  watch: "watching redirected changed page_changed page_added feed_entry item_added item_changed",
  warn: "waiting unfinished in_doubt sold_out deaf resting held gone page_gone item_gone page_unstable no_longer_cheapest",
  overdue: "late",
  bad: "dead problem unreadable failing failed stopped given_up instance_died proxies_down target_failing",
};

export const toneOf = (state) =>
  Object.keys(TONES).find((tone) => TONES[tone].split(" ").includes(state)) ?? "idle";
export const badge = (state, text = state === "ok" ? "OK" : words(state)) => h(`span.badge.${toneOf(state)}`, text);
export const loading = () => h("p.empty.loading", "Loading…");
export const empty = (...children) => h("p.empty", ...children);
export const notice = (text, tone = "warn") => h(`p.notice.${tone}`, inWords(text));
export const problemLine = (text) => text && h("small.problems", shown(inWords(text), 400));
export const button = (text, onclick, more = {}) => h("button", { type: "button", onclick, ...more }, text);
export const linkButton = (text, to, more = {}) => h("a.button", { href: to, ...more }, text);
export const heading = (title, ...more) =>
  h("div.heading", { "data-key": "heading" }, h("h1", h("bdi", shown(title, 200))), ...more);

export const domainHref = (name) => href("domain", name);
export const pageLink = (url, text = url) => h("a", { href: href("page", url) }, h("bdi", shown(text, 200)));

/** The only link that leaves the dashboard. The site learns nothing of where it came from. */
export function liveLink(url) {
  const away = { target: "_blank", rel: "noopener noreferrer" };
  return /^https?:\/\//.test(url) && linkButton("Live page ↗", url, away);
}

export function card(title, aside, ...children) {
  const head = h("header", h("h2", title), h("div.aside", aside));
  return h("section.card", { "data-key": title, "aria-label": title }, head, ...children);
}

export function tiles(...figures) {
  const tile = ([label, value, note]) =>
    h("div.card", h("dt", label), h("dd", value ?? "…"), h("dd.quiet", note));
  return h("dl.tiles", { "data-key": "tiles" }, figures.map(tile));
}

export function notices(texts, tone = "warn") {
  const each = texts.filter(Boolean).map((text) => notice(text, tone));
  return each.length > 0 && h("div.notices", { "data-key": `notices ${tone}` }, each);
}

export function when(time) {
  return time ? h("time", { title: dateOf(time).toLocaleString() }, relative(time)) : "–";
}

/** A check that is under way has its time in the past. If it is late, its watch has a problem. */
export const due = (time) => (time && dateOf(time) <= Date.now() ? "due now" : when(time));

/** Pairs of a name and a value. Those without a value are left out. */
export function facts(pairs) {
  const given = pairs.filter(([, value]) => value !== null && value !== undefined && value !== false);
  return h(
    "dl.facts",
    given.map(([name, value]) => [h("dt", name), h("dd", value)]),
  );
}

export const fieldFacts = (fields) =>
  facts(Object.entries(fields).map(([name, value]) => [name, h("bdi", shown(value ?? "–", 5000))]));

export function fieldChips(fields, most = 4) {
  const entries = Object.entries(fields).filter(([, value]) => value !== null).slice(0, most);
  const field = ([name, value]) =>
    h("span.field", h("span.quiet", shown(name, 30)), " ", h("bdi", shown(value, 60)));
  return entries.length > 0 && h("div.chips", entries.map(field));
}

export function tagLinks(tags, view = "watches") {
  return tags?.map((tag) => h("a.tag", { href: href(view, "", { tag }) }, h("bdi", tag)));
}

/** A box that scrolls, which the keyboard must be able to reach. */
export const scrolling = (selector, label, ...children) =>
  h(selector, { tabindex: 0, role: "group", "aria-label": label }, ...children);

/** What `askedOnce` or `settled` gave. */
export const answered = ({ data, error }, draw) =>
  error ? notice(error.message, "bad") : data ? draw(data) : loading();
