// The list of domains. The API searches and pages it, so its size here is the same for any fleet.

import { get } from "../core/api.js";
import { h } from "../core/dom.js";
import { PagedFeed } from "../core/feed.js";
import { number, shown, sum } from "../core/format.js";
import { inWords } from "../core/wording.js";
import { choice, pager, searchBox, sorter, table } from "./lists.js";
import { card, domainHref, empty, loading, toneOf } from "./parts.js";

export const STATES = ["crawling", "waiting", "watching", "late", "failing", "paused", "unfinished", "done"];
const ORDERS = { name: "By name", state: "Worst state first", "-failed": "Most failed first" };

/** One that has finished with something wrong is not green. */
export const domainTone = ({ state, reason }) => (state === "done" && reason ? "warn.hollow" : toneOf(state));
export const domainBadge = (domain) => h(`span.badge.${domainTone(domain)}`, domain.state);

export const domainsFeed = () =>
  new PagedFeed("domains", (query) => get("domains", { ...query, limit: 20 }), {
    search: "",
    state: "",
    instance: "",
    troubled: "",
    sort: "name",
  });

export function domainsCard(feed, instances) {
  const oninput = ({ target }) => feed.filter({ troubled: target.checked ? "true" : "" });
  const controls = h(
    "div.filters",
    searchBox("Search domains", feed),
    choice("State", feed, "state", STATES),
    choice("Instance", feed, "instance", instances),
    sorter(feed, ORDERS),
    h("label.tick", h("input", { type: "checkbox", checked: Boolean(feed.filters.troubled), oninput }), "With problems"),
  );
  return card("Domains", feed.data && `${number(feed.data.matching)} found`, controls, list(feed), pager(feed));
}

function list({ data, filters }) {
  if (!data) return loading();
  if (!data.domains.length) {
    const isFiltered = Object.values({ ...filters, sort: "" }).some(Boolean);
    return empty(
      isFiltered ? "No domain matches." : "No domains yet. Choose “Add” to crawl or watch a site.",
    );
  }
  const name = (domain) => [
    h("a", { href: domainHref(domain.name) }, domain.name),
    remark(domain) && h("small", shown(remark(domain), 200)),
  ];
  return table(data.domains, (domain) => domain.name, [
    ["Domain", name, ".wide"],
    ["State", domainBadge, ".bare"],
    ["Instance", (domain) => domain.instance ?? "–"],
    ["Progress", progress, ".bare"],
    ["Visited", (domain) => number((domain.pages.visited ?? 0) - domain.unreadable), ".number"],
    ["Failed", (domain) => number((domain.pages.failed ?? 0) + domain.unreadable), ".number"],
    ["Waiting", (domain) => number(domain.waiting), ".number"],
  ]);
}

function remark({ targets, reason, capped_by, redirects_to: onward }) {
  return [
    onward.length > 0 && `${targets > 1 ? "has a redirect" : "redirects"} to ${onward.join(", ")}`,
    reason ? inWords(reason) : capped_by && `reached its limit of ${capped_by.slice(4)}`,
  ]
    .filter(Boolean)
    .join("; ");
}

function progress({ pages, waiting, unreadable }) {
  const { new: _, failed = 0, ...others } = pages;
  const handled = sum(others) + failed;
  const part = (tone, count) =>
    h(`span.${tone}`, { style: `width: ${(100 * count) / (handled + waiting || 1)}%` });
  const label = `${number(handled)} of ${number(handled + waiting)} pages`;
  return h(
    "span.bar",
    { role: "img", "aria-label": label, title: label },
    part("busy", sum(others) - unreadable),
    part("bad", failed + unreadable),
  );
}
