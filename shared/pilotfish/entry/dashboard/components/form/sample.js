// A list of listings gets one template, so some of its URLs are tried to see that each would have items.

import { post } from "../../core/api.js";
import { settled } from "../../core/feed.js";
import { counted, shown } from "../../core/format.js";

const MOST_TRIED = 6; // as many requests as a browser sends at once

/** The `rows` to try, of the `count` that have no template of their own. One of each site comes first. */
export async function sampleOf(list) {
  const { without_template: all } = await post("targets/list/preview", { ...list, echo: true });
  const bySite = [...Map.groupBy(all, ({ url }) => URL.parse(url)?.host).values()];
  const rows = [...bySite.map(([first]) => first), ...bySite.flatMap((own) => own.slice(1))].slice(0, MOST_TRIED);
  return { rows, count: all.length };
}

/**
 * Throws if a page has no items with `source`, the template from `first`, or with none is no feed. Gives warnings.
 * `bodyFor` gives the request that fetches a row.
 */
export async function tryOthers({ rows, count }, first, source, bodyFor) {
  const others = rows.filter(({ url }) => url !== first);
  const tryOne = (row) => settled(post("preview", { ...bodyFor(row), template_source: source }));
  const outcomes = await Promise.all(others.map(tryOne));
  const isRead = ({ item_count: items, kind }) => items > 0 || (!source && ["feed", "sitemap"].includes(kind));
  const unread = others.find((_, at) => outcomes[at].data && !isRead(outcomes[at].data));
  if (unread) {
    const reason = source ? `has no items like those of ${named(first)}` : `is no feed, as ${named(first)} is`;
    throw new Error(`${named(unread.url)} ${reason}, so nothing was saved. Add it by itself.`);
  }
  const failed = outcomes.flatMap(({ error }, at) =>
    error ? `${named(others[at].url)} was not tried: ${error.message}` : [],
  );
  const rest = count > rows.length ? [`Only ${rows.length} of the ${counted(count, "URL")} were tried for items.`] : [];
  return [...rest, ...failed];
}

export const named = (url) => shown(url.replace(/\/\/[^/]*@/, "//"), 200);
