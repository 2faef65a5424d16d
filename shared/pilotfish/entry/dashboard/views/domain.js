// One domain: its progress, its targets and its pages.

import { domainBadge } from "../components/domains.js";
import { pager, searchBox, sorter, stateTabs, table } from "../components/lists.js";
import { badge, button, card, domainHref, due, empty, facts, fieldChips, heading, linkButton } from "../components/parts.js";
import { loading, notices, pageLink, problemLine, tagLinks, tiles, when } from "../components/parts.js";
import { timeCard } from "../components/time.js";
import { act } from "../core/actions.js";
import { href, param, setParams } from "../core/address.js";
import { download, get, post, send } from "../core/api.js";
import { h } from "../core/dom.js";
import { Feed, PagedFeed } from "../core/feed.js";
import { bytes, counted, duration, number, plan, shown, words } from "../core/format.js";
import { may } from "../core/role.js";
import { reporting, toast } from "../core/toast.js";

const STATES = ["visited", "unreadable", "failed", "new", "redirected", "skipped"];
const HOLDERS_NAMED = 5;
const ORDERS = {
  depth: "Nearest the start first",
  url: "By URL",
  "-visited_at": "Latest visit first",
  "-changed_at": "Latest change first",
};

export function domainView(name) {
  const domain = new Feed(() => get("domain", { name }));
  const loadTargets = ({ find, after }) => get("targets", { domain: name, search: find, sort: "url", after, limit: 10 });
  const targets = new PagedFeed("targets", loadTargets, { find: "" }, "past");
  const loadPages = (query) => get("pages", { ...query, domain: name, limit: 25 });
  const pages = new PagedFeed("pages", loadPages, { search: "", state: "", sort: "depth" });
  pages.slowness = 2; // an answer reads up to 2,000 rows
  const draw = (record) => [
    heading(record.name, domainBadge(record), record.instance && h("span.quiet", `on ${record.instance}`), actions(record, domain)),
    connections(record),
    notices([record.reason, record.capped && `It has reached its limit of ${record.capped_by.slice(4)}.`, ...record.warnings]),
    figures(record),
    targetsCard(targets, record),
    pagesCard(pages, record),
    h("div.columns", { "data-key": "more" }, details(record), timeCard(record.time)),
  ];
  return {
    title: () => name,
    feeds: [domain, targets, pages],
    draw: () => (domain.data ? draw(domain.data) : [loading()]),
  };
}

function actions({ name, state, targets, redirects_to: onward, paused_whole: wasStopped }, feed) {
  const home = targets === 1 && onward.length === 1 ? onward[0] : name; // of its pages
  const [text, verb, done] = state === "paused" ? ["Resume", "resume", "Resuming"] : ["Stop", "pause", "Stopping"];
  const turn = reporting(verb, async () => {
    // Said outright, or a second click would resume what the first has left paused.
    const { paused } = await post(`targets/${verb}`, { targets: [name], ...(verb === "resume" && { keep_paused: wasStopped }) });
    toast(paused ? `Resuming ${name}, but for ${counted(paused, "target")} that you had paused.` : `${done} all work on ${name}.`);
    feed.reload();
  });
  return h(
    "div.actions",
    linkButton("Search its text", href("search", "", { domain: home })),
    may("write") && [linkButton("Broken links", href("links", home)), button(`${text} domain`, turn)],
    may("admin") && button("Delete domain", reporting("delete it", () => purge(feed.data))),
  );
}

async function purge({ name, targets, reached_from: sources }) {
  const { pages, pages_stay_on: holders = [] } = await post("purge", { domains: [name], dry_run: true });
  const more = holders.length > HOLDERS_NAMED ? ` and ${number(holders.length - HOLDERS_NAMED)} more` : "";
  const question = [
    `Delete ${name} for good, with ${counted(targets, "target")}, ${counted(pages, "page")} and all their versions?`,
    holders.length > 0 &&
      `Its pages on ${holders.slice(0, HOLDERS_NAMED).join(", ")}${more} stay until you delete them there, but its work there ends.`,
    sources.length > 0 && `It may come back for as long as ${shown(sources[0].url, 200)} leads here. A watch that redirects here is paused.`,
  ];
  if (!confirm(question.filter(Boolean).join("\n\n"))) return;
  const from = location.hash;
  toast(`Deleting ${name}…`, 230);
  await post("purge", { domains: [name] });
  toast(`Deleted ${name}.`);
  if (location.hash === from) location.hash = href("fleet");
}

/** Where its targets' pages are, and whose work it has. */
function connections({ targets, redirects_to: onward, reached_from: sources }) {
  const leadsTo = (link) =>
    targets > 1
      ? [link, " has the pages of the targets that redirect there."]
      : ["It redirects to ", link, ", which has the pages."];
  const lines = [
    ...onward.map((name) => leadsTo(h("a", { href: domainHref(name) }, name))),
    ...sources.map(({ by, url }) =>
      by === "crawl"
        ? ["It was reached by the crawl of ", h("a", { href: domainHref(url) }, url), "."]
        : ["It was reached by a redirect from ", pageLink(url), "."],
    ),
  ];
  return lines.length > 0 && h("div.notices", { "data-key": "connections" }, lines.map((line) => h("p.notice.busy", line)));
}

function figures(record) {
  const { pages, unreadable, waiting, requests, failures, rate_limits, mean_seconds, delay } = record;
  const { visited = 0, failed = 0 } = pages;
  return tiles(
    ["Pages visited", number(visited - unreadable), `${bytes(record.bytes)} fetched`],
    ["Waiting", number(waiting), delay > 0 && `${duration(delay)} between requests`],
    ["Failed or unreadable", number(failed + unreadable), `${number(failed)} failed, ${number(unreadable)} unreadable`],
    ["Requests", number(requests), `${number(failures)} failed, ${number(rate_limits)} rate limited`],
    ["Mean reply", mean_seconds === null ? "–" : duration(mean_seconds)],
  );
}

function details(record) {
  const listed = (counts, name) =>
    Object.entries(counts)
      .map(([reason, count]) => `${name(reason)}: ${number(count)}`)
      .join(", ") || null;
  return card(
    "Details",
    null,
    facts([
      ["Next check", record.next_check && (record.state === "late" ? when : due)(record.next_check)],
      ["Failed pages", listed(record.failed_reasons, String)],
      ["Refused by robots.txt", record.disallowed > 0 && counted(record.disallowed, "page")],
      ["Last error", record.last_error],
      ["Links not followed", listed(record.skipped_links, words)],
      ["Table", h("code", record.table)],
      ["Container", h("code", record.container)],
    ]),
  );
}

function targetsCard(feed, domain) {
  const action = (text, verb, what) =>
    may("write") && button(text, () => act(verb, [what]).then(() => feed.reload()));
  const actions = ({ paused, url }) =>
    h(
      "div.actions",
      paused ? action("Resume", "resume", url) : action("Pause", "pause", url),
      linkButton("Edit", href("edit", url)),
      action("Remove", "remove", url),
    );
  const resumeAll = reporting("resume", async () => {
    const { targets: count } = await post("targets/resume", { targets: [domain.name], keep_paused: false });
    toast(`Resumed ${counted(count, "target")}.`);
    feed.reload();
  });
  const about = (target) => [
    h("div.name", pageLink(target.url, target.name ?? target.url), tagLinks(target.tags)),
    h("small", target.name && `${shown(target.url, 200)} · `, plan(target)),
    problemLine(target.reason),
  ];
  const targets = feed.data?.targets;
  const list =
    targets?.length &&
    table(targets, (target) => target.url, [
      ["Target", about, ".wide"],
      ["State", (target) => badge(target.state), ".bare"],
      ["Last check", (target) => when(target.last_check)],
      ["Next check", (target) => due(target.next_check)],
      may("write") && ["Actions", actions, ".bare.last"],
    ]);
  const { find } = feed.filters;
  const controls =
    (targets?.length > 1 || feed.cursors.length > 0 || Boolean(find)) &&
    h(
      "div.filters",
      { "data-key": "filters" },
      searchBox("Search targets", feed, "find"),
      action("Pause all", "pause", domain.name),
      may("write") && button("Resume all", resumeAll),
    );
  const none = find ? "No target matches." : "None of its own.";
  const count = domain.targets > 0 && counted(domain.targets, "target");
  return card("Targets", count, controls, list || (targets ? empty(none) : loading()), pager(feed));
}

function pagesCard(feed, domain) {
  const { pages, counts, searched, whole = true, next } = feed.data ?? {};
  const about = (page) => [
    pageLink(page.url, page.title ?? page.url),
    page.title && h("small", shown(page.url, 200)),
    ["failed", "unreadable"].includes(page.state) ? problemLine(page.reason) : h("small", shown(page.reason ?? "", 200)),
    fieldChips(page.fields),
  ];
  const list =
    pages?.length &&
    table(pages, (page) => page.url, [
      ["Page", about, ".wide"],
      ["State", (page) => badge(page.state), ".bare"],
      ["HTTP", (page) => page.http_status ?? "–", ".number"],
      ["Size", (page) => (page.size === null ? "–" : bytes(page.size)), ".number"],
      ["Visits", (page) => number(page.visited_count), ".number"],
      ["Changed", (page) => when(page.changed_at)],
    ]);
  const retry = reporting("retry", async () => {
    const { pages: count } = await send("POST", "pages/retry", { target: domain.name });
    toast(count ? `Retrying ${counted(count, "page")}.` : "No page of an active target has failed.");
  });
  const hasFailed = domain.pages.failed > 0 || domain.failing > 0;
  const exporting = (text, format) =>
    button(text, reporting("export", () => download("pages/export", { domain: domain.name, format, markdown: param("text") })));
  const oninput = ({ target }) => setParams({ text: target.checked ? "true" : "" });
  const tools = h(
    "div.actions",
    may("write") && (hasFailed || domain.disallowed > 0) && button(hasFailed ? "Retry failed" : "Retry refused", retry),
    exporting("Export CSV", "csv"),
    exporting("Export JSONL", "jsonl"),
    h("label.tick", h("input", { type: "checkbox", checked: Boolean(param("text")), oninput }), "With text"),
  );
  const bound =
    `This domain is read ${counted(searched ?? 0, "page")} at a time, and the search, order and counts are of ` +
    "those. Next goes on to the rest. A page's whole URL is found at once.";
  const all = counts && Object.values(counts).reduce((total, count) => total + count, 0);
  return card(
    "Pages",
    tools,
    stateTabs(feed, STATES, counts && { ...counts, all }),
    h("div.filters", searchBox("Search pages", feed), sorter(feed, ORDERS)),
    notices([!whole && bound]),
    list || (pages ? empty(next ? "None in this part. Choose Next to search on." : "No pages to show.") : loading()),
    pager(feed),
  );
}
