// A page's versions: any two compared, their screenshots, and each one's diff, text and source.

import { param, setParams } from "../core/address.js";
import { download, get, request } from "../core/api.js";
import { h } from "../core/dom.js";
import { askedOnce } from "../core/feed.js";
import { bytes, counted, dateOf, shown } from "../core/format.js";
import { reporting } from "../core/toast.js";
import { lineDiff, wordDiff } from "./diffs.js";
import { enlarge } from "./enlarged.js";
import { select } from "./lists.js";
import { answered, button, card, empty, notice, scrolling, when } from "./parts.js";

const FIRST_SHOWN = 10;
const PARTS = [
  ["compared", "What is compared"],
  ["whole", "The whole page"],
];
const READINGS = {
  text: [
    "page/text",
    ({ text, reason, truncated }) =>
      text ? scrolling("div.words", "Text", text, truncated && "…") : empty(reason ?? "It has no text."),
  ],
  source: ["page/source", ({ text, truncated }) => scrolling("pre.source", "Source", text, truncated && "…")],
};

/** Gives the functions that draw each card from the page's story. */
export function versionCards(redraw) {
  const ask = askedOnce(redraw);
  const opened = new Map(); // by version, which of READINGS
  const keyOf = (version) => `${version.number} ${version.at}`; // a purge starts the numbers again

  function choose(changes) {
    setParams(changes);
    redraw();
  }

  /** Those in the address, or else the latest and the readable one before it. */
  function pair({ versions }) {
    const numbered = (name) => versions.find((version) => String(version.number) === param(name));
    const after = numbered("new") ?? versions[0];
    const earlier = versions.filter((version) => version.number < after.number);
    return [numbered("old") ?? earlier.find((version) => !version.problem) ?? earlier[0] ?? after, after];
  }

  /** `offers` draws what can be done about a difference, from its parts. */
  function comparison(page, offers) {
    if (page.versions.length < 2) return null;
    const [before, after] = pair(page);
    const part = param("part") || "compared";
    const options = page.versions.map(({ number, at }) => [
      number,
      `Version ${number} · ${dateOf(at).toLocaleString([], { dateStyle: "medium", timeStyle: "short" })}`,
    ]);
    const query = { url: page.url, old: before.number, new: after.number, part };
    const answer = ask(`${keyOf(before)} ${keyOf(after)} ${part}`, () => get("page/diff", query));
    const isLost = ["old", "new"].some((name) => param(name) && param(name) !== String(query[name]));
    return card(
      "Compare",
      null,
      h(
        "div.filters.pair",
        select("Older version", options, before.number, (old) => choose({ old, new: after.number })),
        h("span.quiet", "to"),
        select("Newer version", options, after.number, (value) => choose({ old: before.number, new: value })),
        select("Part of the page", PARTS, part, (value) => choose({ part: value })),
      ),
      isLost && notice("The version that this link names is no longer kept."),
      answered(answer, ({ parts, note, truncated }) => [
        note && notice(`The whole text is shown: ${note}.`),
        parts.some(({ change }) => change === "added" || change === "removed")
          ? [wordDiff(parts), !note && offers(parts)]
          : empty(note ? "The words are the same. Look for the difference in the source." : "There is no difference."),
        truncated && empty("The difference goes on. Download both versions to see it all."),
      ]),
    );
  }

  function screenshots(page) {
    const pictured = page.versions.length ? [...new Set(pair(page))].filter((each) => each.screenshot) : [];
    const figure = (version) => {
      const answer = ask(`picture ${keyOf(version)}`, async () => {
        const response = await request("GET", "page/screenshot", { url: page.url, version: version.number });
        return URL.createObjectURL(new Blob([await response.blob()], { type: "image/jpeg" }));
      });
      const name = `Version ${version.number}`;
      return h(
        "figure",
        h(
          "figcaption.quiet",
          h("span", name, " · ", when(version.at)),
          answer.data && button("Enlarge", () => enlarge(answer.data, name)),
        ),
        answered(answer, (src) => scrolling("div", name, h("img", { src, alt: `The page at ${name}` }))),
      );
    };
    return pictured.length > 0 && card("Screenshots", null, h("div.shots", pictured.map(figure)));
  }

  function versionItem(page, version) {
    const [key, query] = [keyOf(version), { url: page.url, version: version.number }];
    const reading = opened.get(key);
    const toggle = (name) =>
      button(`${name === reading ? "Hide" : "Show"} ${name}`, () => {
        opened.set(key, name !== reading && name);
        redraw();
      });
    const read = ([path, draw]) => answered(ask(`${path} ${key}`, () => get(path, query)), draw);
    return h(
      "li",
      { "data-key": key },
      h(
        "header",
        h("h3", `Version ${version.number}`),
        h("span.quiet", when(version.at), ` · ${bytes(version.size)} · ${shown(version.content_type, 60)}`),
        h(
          "div.actions",
          Object.keys(READINGS).map(toggle),
          button(
            "Download",
            reporting("download it", () => download("page/body", query)),
          ),
        ),
      ),
      version.problem && notice(version.problem),
      version.diff && lineDiff(version.diff),
      reading && read(READINGS[reading]),
    );
  }

  function list(page) {
    const versions = param("all") ? page.versions : page.versions.slice(0, FIRST_SHOWN);
    const items = versions.map((version) => versionItem(page, version));
    const older = page.versions.length - versions.length;
    const more = button(`Show ${counted(older, "older version")}`, () => choose({ all: "yes" }));
    return card(
      "Versions",
      null,
      items.length ? h("ol.entries", items) : empty("No body is stored."),
      older > 0 && h("div.actions", more),
    );
  }

  return { comparison, screenshots, list };
}
