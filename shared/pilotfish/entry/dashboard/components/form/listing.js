// A listing's template, drafted from its page and shown as a table whose columns can be renamed and unticked.

import { post } from "../../core/api.js";
import { h, patch } from "../../core/dom.js";
import { settled } from "../../core/feed.js";
import { counted, shown } from "../../core/format.js";
import { answered, button, notices, scrolling } from "../parts.js";

const ROWS_SHOWN = 8;

/** `draft` gives the form's settings as `templates/draft` takes them. */
export function listingDraft(draft) {
  const element = h("div.stack.tight.listing");
  let answer, draftedFor, columns;

  const isFeed = () => answer?.error?.details?.[0].code === "needless";

  async function find() {
    const pending = (answer = {});
    draftedFor = draft().target.url;
    draw();
    const {
      target: { template: _, when: __, ...target },
      ...rest
    } = draft();
    const asked = target.url
      ? post("templates/draft", { target, ...rest, spare: true })
      : Promise.reject(new Error("Give a URL first."));
    const outcome = await settled(asked);
    if (answer !== pending) return;
    answer = outcome;
    columns = Object.entries(outcome.data?.columns ?? {}).map(([old, isKept]) => ({ old, name: old, isKept }));
    draw();
  }

  function found({ items, item_count: count, key, next, notes }) {
    const head = (column) => {
      const onclick = ({ target }) => ((column.isKept = target.checked), draw());
      const oninput = ({ target }) => (column.name = target.value.trim());
      const tick = { type: "checkbox", checked: column.isKept, disabled: column.old === key, onclick };
      return h(
        "th",
        { scope: "col" },
        h("span.unseen", column.old),
        h(
          "div",
          h("input", { ...tick, "aria-label": `Keep ${column.old}` }),
          h("input", { value: column.name, "aria-label": `Name of ${column.old}`, oninput }),
        ),
      );
    };
    const row = ({ fields }) =>
      h(
        "tr",
        columns.map(({ old, isKept }) => h(isKept ? "td" : "td.quiet", h("bdi", shown(fields[old] ?? "–", 200)))),
      );
    return [
      h("p", h("strong", counted(count, "item")), next ? " on this page, and its next pages are read too." : "."),
      notices(notes),
      scrolling(
        "div.sideways",
        "The items",
        h("table.grid", h("thead", h("tr", columns.map(head))), h("tbody", items.slice(0, ROWS_SHOWN).map(row))),
      ),
      h("small", `A change in a ticked column is an alert. “${key}” tells the items apart.`),
    ];
  }

  function draw() {
    const idle = h("p.quiet", "Pilotfish finds the list on the page, and you choose its columns.");
    const outcome = () => (isFeed() ? h("p", "It is a feed, so each new entry is an alert.") : answered(answer, found));
    patch(element, () => [
      h("div", button("Find the items", find)),
      h("div.stack.tight", { "aria-live": "polite" }, answer ? outcome() : idle),
    ]);
  }

  /** The drafted template as the table now has it, or nothing. */
  async function source() {
    if (!answer?.data || draftedFor !== draft().target.url) return undefined;
    const names = Object.fromEntries(columns.filter((each) => each.isKept).map(({ old, name }) => [old, name]));
    return (await post("templates/revise", { source: answer.data.source, names })).source;
  }

  /** Whether the form may be saved. The first time, it only shows the items. Throws if there are none. */
  async function isReady() {
    const wasShown = answer?.data && draftedFor === draft().target.url;
    if (!wasShown) await find();
    if (answer.error && !isFeed())
      throw new Error(`No items were found, so nothing was saved: ${answer.error.message}`);
    return Boolean(wasShown) || isFeed();
  }

  draw();
  return { element, source, isReady };
}
