// A chart of each numeric field, over a page's or an item's versions.

import { h } from "../core/dom.js";
import { amount, dateOf } from "../core/format.js";
import { card } from "./parts.js";

const MOST_CHARTS = 12;
const moment = (time) => new Date(time).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });

/** `versions` are newest first, and the latest still held at `until`. `prices` reach further back. */
export function seriesCard({ versions, prices }, until) {
  const readable = versions.filter((version) => !version.problem).reverse();
  const priced = prices.map(({ at, ...fields }) => ({ at, fields }));
  const historyOf = (name) => (name === "price" && priced.some(({ fields }) => fields.price !== null) ? priced : readable);
  const numeric = ({ fields }) => Object.keys(fields).filter((name) => typeof fields[name] === "number");
  const names = [...new Set([...priced, ...readable].flatMap(numeric))].filter((name) => Math.max(readable.length, historyOf(name).length) > 1);
  if (!names.length) return null;
  const charts = names.slice(0, MOST_CHARTS).map((name) => chart(name, historyOf(name), until));
  const more = names.length > MOST_CHARTS && `the first ${MOST_CHARTS} fields`;
  return card("Over time", more, h("div.series", charts));
}

function chart(name, versions, until) {
  const isNumber = ({ fields }) => typeof fields[name] === "number";
  const currencyOf = ({ fields }) => fields[`${name}_currency`] ?? "";
  const currency = currencyOf(versions.findLast(isNumber));
  const written = (value) => amount(value, currency);
  const times = [...versions.map(({ at }) => +dateOf(at)), +dateOf(until ?? 0)];
  const [start, end] = [times[0], Math.max(...times)];
  // A version with no number, or with one in another currency, leaves a gap.
  const steps = versions.flatMap((version, index) =>
    isNumber(version) && currencyOf(version) === currency
      ? { index, value: version.fields[name], from: times[index], to: Math.max(times[index], times[index + 1]) }
      : [],
  );
  const values = steps.map((step) => step.value);
  const { x, y, low, high, levels } = scale(start, end, values);
  const path = steps.map(({ index, value, from, to }, at) => {
    const isJoined = steps[at - 1]?.index === index - 1;
    return `${isJoined ? "L" : "M"}${x(from)} ${y(value)}H${x(to)}`;
  });
  const dots = steps.map(({ value, from }) =>
    h("path.dot", { d: `M${x(from)} ${y(value)}h0` }, h("title", `${moment(from)}: ${written(value)}`)),
  );
  const range = `lowest ${written(low)}, highest ${written(high)}`;
  const now = steps.at(-1).index === versions.length - 1 ? `${written(values.at(-1))} ${currency}` : "none now";
  const label = `${name} from ${written(values[0])} to ${written(values.at(-1))}, ${range}`;
  return h(
    "figure",
    h("figcaption", h("bdi.quiet", name), h("strong", now), h("span.quiet", range)),
    lineChart(label, levels.map(written), [start, end].map(moment), [h("path", { d: path.join("") }), dots]),
  );
}

/** From times and values to places on a chart, and the values to write beside it. */
export function scale(start, end, values) {
  const [low, high] = [Math.min(...values), Math.max(...values)];
  const x = (time) => (100 * (time - start)) / (end - start || 1);
  const y = (value) => (high > low ? (100 * (high - value)) / (high - low) : 50);
  return { x, y, low, high, levels: high > low ? levelsOf(high, low) : [low] };
}

/** The middle has two decimals, or as many as the ends. It is left out if it would then repeat one of them. */
function levelsOf(high, low) {
  const digits = Math.max(2, ...[high, low].map((value) => amount(value).split(".")[1]?.length ?? 0));
  const middle = Number(((high + low) / 2).toFixed(digits));
  return middle > low && middle < high ? [high, middle, low] : [high, low];
}

export function lineChart(label, levels, moments, shapes) {
  const picture = { viewBox: "0 0 100 100", preserveAspectRatio: "none", role: "img", "aria-label": label };
  const spans = (texts) => texts.map((text) => h("span", text));
  const rules = [0, 50, 100].map((level) => h("line", { x1: 0, x2: 100, y1: level, y2: level }));
  return h(
    "div.chart",
    h("div.levels", spans(levels.length > 1 ? levels : ["", ...levels, ""])),
    h("svg", picture, rules, shapes),
    h("div.moments", spans(moments)),
  );
}
