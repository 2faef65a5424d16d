// A search of the stored pages' text.

import { searchBox } from "../components/lists.js";
import { button, empty, heading, loading, notice, pageLink } from "../components/parts.js";
import { get } from "../core/api.js";
import { h } from "../core/dom.js";
import { PagedFeed } from "../core/feed.js";
import { shown } from "../core/format.js";

const MOST_RESULTS = 30;

export function searchView() {
  async function load({ query, domain }) {
    const found = query.trim()
      ? await get("search", { query, domain, limit: MOST_RESULTS }).catch(refused)
      : { results: [] };
    feed.slowness = found.catching_up ? 1 : 0; // it asks again only until the index is whole
    return { ...found, query };
  }
  const feed = new PagedFeed("results", load, { query: "", domain: "" });

  function draw() {
    const { domain } = feed.filters;
    const everywhere = domain && button("Search all domains", () => feed.filter({ domain: "" }));
    return [
      heading("Search", h("span.quiet", `the text of ${domain ? `the pages of ${domain}` : "stored pages"}`)),
      h(
        "section.card",
        { "aria-label": "Results", "data-key": "results" },
        h("div.filters", searchBox("Words or a question", feed, "query"), everywhere),
        feed.data ? results(feed.data) : loading(),
      ),
    ];
  }
  return { title: () => "Search", feeds: [feed], draw };
}

function refused(error) {
  if (error.status !== 400) throw error;
  return { results: [], refusal: error.message };
}

function results({ results: found, catching_up: isPartial, refusal, query }) {
  if (refusal) return notice(refusal);
  const entry = ({ url, title, heading: under, snippet }) =>
    h(
      "li",
      { "data-key": url },
      h("strong", pageLink(url, title || url)),
      h("small", shown(url, 200), under && under !== title && [" · ", h("bdi", shown(under, 200))]),
      h("p", h("bdi", snippet)),
    );
  return [
    isPartial && notice("Some pages are still being indexed, so more may come."),
    found.length ? h("ol.entries", found.map(entry)) : empty(query.trim() ? "No page matches." : "Type what to look for."),
    h("small", "Menus and footers are not searched, nor are pages that say noindex, even watched ones."),
  ];
}
