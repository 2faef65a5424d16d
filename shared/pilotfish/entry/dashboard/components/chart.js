// Pages and errors a second, over time.

import { h } from "../core/dom.js";
import { EVERY_MS } from "../core/feed.js";
import { clock, duration, rate } from "../core/format.js";
import { card, empty } from "./parts.js";

const FEWEST_STEPS = 30;
const MOST_STEPS = 120;
const REPORT_SECONDS = 5; // how often a busy instance adds to the totals

/** Every finished step, oldest first. The API leaves out those in which nothing was fetched. */
function steps({ series, series_step: step, at: now }) {
  const end = Math.floor(now / step);
  const first = series.length ? Math.floor(series[0].at / step) : end;
  const length = Math.min(Math.max(end - first, FEWEST_STEPS), MOST_STEPS);
  const points = Array.from({ length }, (_, index) => ({
    at: (end - length + index) * step,
    pages: 0,
    errors: 0,
  }));
  for (const { at, pages, errors } of series) {
    const point = points[Math.floor(at / step) - end + length];
    if (!point) continue;
    point.pages += pages / step;
    point.errors += errors / step;
  }
  return points;
}

/**
 * Gives a function from each overview to the pages a second. The chart's steps are too long for that, so it
 * takes how fast the fleet's total rises between the answers in which it has risen.
 */
export function rateMeter() {
  const quiet = REPORT_SECONDS + EVERY_MS / 1000 + 1;
  let rises = [];
  let first, latest;
  return (fleet) => {
    const now = { at: fleet.at, pages: fleet.usage.pages ?? 0 };
    // Nothing is asked while the tab is hidden, and all that was fetched meanwhile would count as one rise.
    if (!latest || now.at - latest.at > quiet) [first, rises] = [now, []];
    latest = now;
    if (now.pages !== (rises.at(-1) ?? first).pages) rises.push(now);
    rises = rises.filter((rise, index) => now.at - rise.at < 2 * REPORT_SECONDS || index >= rises.length - 2);
    const [from, to] = [rises[0], rises.at(-1)];
    if (now.at - (to ?? first).at > quiet) return 0;
    if (from !== to && to.at - from.at < 2 * quiet) return (to.pages - from.pages) / (to.at - from.at);
    if (to) return (to.pages - (from === to ? first : rises.at(-2)).pages) / Math.max(REPORT_SECONDS, EVERY_MS / 1000);
    return steps(fleet).at(-1).pages;
  };
}

export function chart(fleet) {
  const points = steps(fleet);
  const peak = Math.max(...points.flatMap((point) => [point.pages, point.errors]));
  const legend = h("ul.legend", h("li.dotted.busy", "pages"), h("li.dotted.bad", "errors"));
  return card(
    "Pages and errors a second",
    legend,
    peak ? plot(points, peak, fleet.series_step) : idle(fleet),
  );
}

function idle({ series, series_step: step, at: now }) {
  if (!series.length) return empty("Nothing has been fetched yet.");
  if (now - series.at(-1).at < step) return empty(`The first bar comes within ${duration(step)}.`);
  return empty(`Nothing was fetched in the last ${duration(MOST_STEPS * step)}.`);
}

function plot(points, peak, step) {
  // A rate is written with two decimals at most, so half of the top must need no third.
  const magnitude = Math.max(10 ** Math.floor(Math.log10(peak)), 0.01);
  const multiples = magnitude > 0.01 ? [1, 2, 3, 4, 6, 8, 10] : [2, 4, 6, 8, 10];
  const top = magnitude * multiples.find((multiple) => multiple * magnitude >= peak);
  const bar = (kind, index, value) => {
    const height = Math.max((100 * value) / top, 1.5);
    return value > 0 && h(`rect.${kind}`, { x: index + 0.12, width: 0.76, y: 100 - height, height });
  };
  const bars = points.map(({ at, pages, errors }, index) => {
    const title = h("title", `${clock(at)}: ${rate(pages)} pages and ${rate(errors)} errors a second`);
    return h("g", title, bar("busy", index, pages), bar("bad", index, errors));
  });
  const rules = [0, 50, 100].map((y) => h("line", { x1: 0, x2: points.length, y1: y, y2: y }));
  const span = points.length * step;
  const picture = {
    viewBox: `0 0 ${points.length} 100`,
    preserveAspectRatio: "none",
    role: "img",
    "aria-label": `A peak of ${rate(peak)} a second in the last ${duration(span)}`,
  };
  return h(
    "div.chart",
    h(
      "div.levels",
      [top, top / 2, 0].map((level) => h("span", rate(level))),
    ),
    h("svg", picture, rules, bars),
    h("div.moments", h("span", `${duration(span)} ago`), h("span", "now")),
  );
}
