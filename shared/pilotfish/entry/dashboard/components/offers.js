// A product's offers, and their prices as lines on one chart.

import { h } from "../core/dom.js";
import { amount, shown } from "../core/format.js";
import { empty, problemLine } from "./parts.js";
import { lineChart, scale } from "./series.js";

const DAY_MS = 86_400_000;
const MOST_LINES = 6; // as many as the styles tell apart

export const offerKey = ({ url, name, listing }) => `${url} ${name} ${listing}`;
export const isCheapest = (offer) => offer.cheapest_since !== null;
export const isSoldOut = (offer) => offer.in_stock === false;
/** Its price is then an earlier check's. */
export const failedCheck = ({ problem }) => problem && problemLine(`Its last check failed: ${problem}`);
/** One for each currency. */
export const cheapestOf = (offers) => offers.filter(isCheapest);
export const priceOf = ({ price, price_currency: currency }) =>
  price === null ? "–" : `${amount(price, currency)} ${currency ?? ""}`.trim();

/** From a record for each offer and day, oldest first. Nothing is converted, so each currency has its chart. */
export function offerCharts(records, current = records) {
  const onOffer = new Set(current.map(offerKey));
  const byCurrency = Map.groupBy(records.filter(({ price }) => price !== null), (record) => record.price_currency ?? "");
  if (!byCurrency.size) return empty("No price is known for this period.");
  return h("div.series", [...byCurrency].map(([currency, own]) => chart(currency, own, (offer) => !onOffer.has(offerKey(offer)))));
}

const pathOf = (url) => url.replace(/^\w+:\/\/[^/]*/, "");
const bestFirst = (a, b) => b.date.localeCompare(a.date) || isSoldOut(a) - isSoldOut(b) || a.price - b.price;

function chart(currency, records, isGone) {
  const all = [...Map.groupBy(records, offerKey).values()];
  all.sort((a, b) => isGone(a[0]) - isGone(b[0]) || bestFirst(a.at(-1), b.at(-1)));
  const lines = all.slice(0, MOST_LINES);
  const prices = lines.flat().map(({ price }) => price);
  const startOf = ({ date }) => Date.parse(date);
  const [start, last] = [startOf(records[0]), startOf(records.at(-1))];
  const axes = scale(start, last + DAY_MS, prices);
  const path = (days) =>
    days.map((day, index) => {
      const isJoined = index > 0 && startOf(day) - startOf(days[index - 1]) === DAY_MS;
      return `${isJoined ? "L" : "M"}${axes.x(startOf(day))} ${axes.y(day.price)}H${axes.x(startOf(day) + DAY_MS)}`;
    });
  const isAlone = (offer) => all.filter(([other]) => other.domain === offer.domain).length === 1;
  const which = ({ name, listing }) => `${shown(name, 40)}${listing ? ` in ${shown(pathOf(listing), 40)}` : ""}`;
  const shop = (offer) => (isAlone(offer) ? offer.domain : `${offer.domain}, ${which(offer)}`);
  const label = (offer) => `${shop(offer)}: ${priceOf(offer)}${isGone(offer) ? ", gone" : isSoldOut(offer) ? ", sold out" : ""}`;
  const labels = lines.map((days) => label(days.at(-1)));
  const shapes = lines.map((days, index) => h(`path.line${index}`, { d: path(days).join("") }, h("title", labels[index])));
  const key = (text, index) =>
    h("li", h("svg", { viewBox: "0 0 24 4", "aria-hidden": "true" }, h(`path.line${index}`, { d: "M0 2H24" })), h("bdi", text));
  const day = (time) => new Date(time).toLocaleDateString([], { dateStyle: "medium", timeZone: "UTC" });
  return h(
    "figure.offers",
    h("figcaption", h("ul.legend", labels.map(key)), all.length > lines.length && h("small", `The ${MOST_LINES} lowest of ${all.length}.`)),
    lineChart(`Prices by day. ${labels.join("; ")}`, axes.levels.map((level) => amount(level, currency)), [day(start), day(last)], shapes),
  );
}
