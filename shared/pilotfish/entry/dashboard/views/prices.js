// Products across shops: each with its cheapest offer, and one with all its offers and their history.

import { pager, searchBox, select, table } from "../components/lists.js";
import { cheapestOf, failedCheck, isCheapest, isSoldOut, offerCharts, offerKey, priceOf } from "../components/offers.js";
import { badge, card, empty, heading, linkButton, loading, notice, notices, pageLink } from "../components/parts.js";
import { problemLine, when } from "../components/parts.js";
import { href, param, setParams } from "../core/address.js";
import { get } from "../core/api.js";
import { h } from "../core/dom.js";
import { Feed, PagedFeed } from "../core/feed.js";
import { counted, number, shown } from "../core/format.js";
import { may } from "../core/role.js";

const PERIODS = Object.entries({ "30d": "30 days", "90d": "90 days", "365d": "A year", "730d": "Two years" });
const MATCHED_BY = { group: "your group", gtin: "barcode", mpn: "brand and part number", name: "name" };

export function pricesView() {
  // Half of a tag is refused, and the filters must stay on the screen for the rest to be typed.
  const load = (query) =>
    get("prices", query).catch((error) => {
      if (error.status === 400 || error.status === 404) return { prices: [], warnings: [], refusal: error.message };
      throw error;
    });
  const feed = new PagedFeed("prices", load, { search: "", tag: "" });
  feed.slowness = 4; // an answer reads each offer's page row
  const draw = () => [
    heading("Prices", may("write") && h("div.actions", linkButton("Track a price", href("add", "", { kind: "product" })))),
    notices(feed.data?.warnings ?? []),
    h(
      "section.card",
      { "aria-label": "Products", "data-key": "products" },
      h("div.filters", searchBox("Search products", feed), searchBox("Tag", feed, "tag")),
      feed.data ? products(feed) : loading(),
      pager(feed),
    ),
  ];
  return { title: () => "Prices", feeds: [feed], draw };
}

function products({ data, filters }) {
  if (data.refusal) return notice(data.refusal);
  if (!data.prices.length) {
    if (data.next) return empty("None in this part. Choose Next to search on.");
    return empty(filters.search || filters.tag ? "No product matches." : "No price is tracked yet.");
  }
  function name(offers) {
    const [{ group, product, name: own, domain }] = offers;
    const failed = offers.filter((offer) => offer.problem).length;
    return [
      h("a", { href: href("product", group, { search: `${domain} ${own.slice(0, 200)}` }) }, h("bdi", shown(product, 200))),
      group.toLowerCase() !== product.toLowerCase() && h("small", h("bdi", shown(group, 200))),
      failed > 0 && problemLine(`The last check of ${counted(failed, "offer")} failed.`),
    ];
  }
  const age = (offer) => offer.problem && h("small.problems", "last seen ", when(offer.checked_at));
  const cheapest = (offers) =>
    cheapestOf(offers).map((offer) => h("div", h("b", priceOf(offer)), h("small", offer.domain), age(offer)));
  return table([...Map.groupBy(data.prices, (offer) => offer.group).values()], ([offer]) => offer.group, [
    ["Product", name, ".wide"],
    ["Offers", (offers) => number(offers.length), ".number"],
    ["Cheapest", (offers) => (offers.some(isCheapest) ? cheapest(offers) : "none in stock"), ".bare"],
  ]);
}

/** The API finds a product by any offer's words, which the address has as `search`, and gives it in one part. */
async function offersOf(group, query) {
  let after;
  do {
    const { prices, next } = await get("prices", { search: param("search") || group, after, ...query });
    const own = prices.filter((offer) => offer.group === group);
    if (own.length) return own;
    after = next;
  } while (after);
  return [];
}

export function productView(group) {
  const period = () => param("since") || "90d";
  const offers = new Feed(() => offersOf(group), 4);
  const days = new Feed(() => offersOf(group, { daily: true, since: period() }), 30);
  function choose(since) {
    setParams({ since });
    days.reload();
  }
  const title = () => offers.data?.[0]?.product || group;
  const draw = () => [
    heading(title(), h("a", { href: href("prices") }, "All prices")),
    offersCard(offers.data),
    card("Over time", select("Period", PERIODS, period(), choose), days.data ? offerCharts(days.data, offers.data) : loading()),
  ];
  return { title, feeds: [offers, days], draw: () => (offers.data ? draw() : [loading()]) };
}

function offersCard(offers) {
  if (!offers.length) return card("Offers", null, empty("No shop offers it now."));
  const matches = [...new Set(offers.map((offer) => MATCHED_BY[offer.matched_by]))].filter(Boolean);
  const shop = (offer) => [
    h("div.name", pageLink(offer.url, offer.domain), isCheapest(offer) && badge("cheapest"), isSoldOut(offer) && badge("sold_out")),
    h("small", h("bdi", shown(offer.name, 200)), offer.listing && [", in the listing ", pageLink(offer.listing)]),
    failedCheck(offer),
  ];
  return card(
    "Offers",
    `${counted(offers.length, "offer")}${matches.length ? `, matched by ${matches.join(" or by ")}` : ""}`,
    table(offers, offerKey, [
      ["Shop", shop, ".wide"],
      ["Price", priceOf, ".value"],
      ["Changed", (offer) => when(offer.changed_at)],
      ["Checked", (offer) => when(offer.checked_at)],
    ]),
  );
}
