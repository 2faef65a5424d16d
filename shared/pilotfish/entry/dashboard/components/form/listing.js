// A listing's template, drafted from its page and shown as a table whose columns can be renamed and unticked.

import { post } from "../../core/api.js";
import { restartable } from "../../core/busy.js";
import { h, patch } from "../../core/dom.js";
import { Latest, settled } from "../../core/feed.js";
import { counted, shown } from "../../core/format.js";
import { answered, button, notices, scrolling } from "../parts.js";
import { revised, withName } from "./drafted.js";
import { named, sampleOf, tryOthers } from "./sample.js";

const ROWS_SHOWN = 8;
const NOT_FOR_FETCHING = ["template", "when", "notify", "on_finish"];

const without = (object, names) => Object.fromEntries(Object.entries(object).filter(([name]) => !names.includes(name)));
const isNeedless = (error) => error?.details?.[0].code === "needless";

/** `draft` is the form's. */
export function listingDraft(draft) {
  const element = h("div.stack.tight.listing");
  const latest = new Latest(draft.subject, draw);
  let columns;

  const fromForm = () => without(draft.toFetch().target, ["url", ...NOT_FOR_FETCHING]);
  /** A row is a URL with its settings. A list's have their own merged with the form's, as when they are added. */
  const bodyFor = (row) => ({ ...draft.toFetch(), target: without(row, NOT_FOR_FETCHING) });

  async function sample() {
    if (draft.isList()) return sampleOf({ ...(await draft.list()), settings: fromForm() });
    if (!draft.url()) throw new Error("Give a URL first.");
    return { rows: [{ ...fromForm(), url: draft.url() }], count: 1 };
  }

  /** The first URL that is a feed or has items is `from`, and the latter has a `template`. One may be down. */
  async function load() {
    const errors = [];
    for (const row of (await sample()).rows) {
      const { data: template, error } = await settled(post("templates/draft", { ...bodyFor(row), spare: true }));
      if (template || isNeedless(error)) return { from: row.url, template };
      errors.push(error);
    }
    if (errors.length) throw errors[0];
    return {};
  }

  function take({ data }) {
    columns = Object.entries(data?.template?.columns ?? {}).map(([old, isKept]) => ({ old, name: old, isKept }));
  }

  const find = () => latest.ask([fromForm(), draft.typed()], load, take);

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

  function outcome({ from, template }) {
    if (!from) return h("p", "The list names a template for each URL.");
    return [
      draft.isList() && h("small", `From ${named(from)}`),
      template ? found(template) : h("p", "It is a feed, so each new entry is an alert."),
    ];
  }

  function draw() {
    const idle = h("p.quiet", "Pilotfish finds the list on the page, and you choose its columns.");
    patch(element, () => [
      h("div", button("Find the items", restartable(find))),
      h("div.stack.tight", { "aria-live": "polite" }, latest.answer ? answered(latest.answer, outcome) : idle),
    ]);
  }

  /** The drafted template with the table's choice of columns, or nothing. */
  function revision() {
    const { template } = latest.answer?.data ?? {};
    if (element.hidden || !template) return undefined;
    const names = Object.fromEntries(columns.filter((each) => each.isKept).map(({ old, name }) => [old, name]));
    return { source: template.source, names };
  }

  /**
   * The `drafted` template to save, if any, and `warnings`. The first time, it only shows the items, and
   * gives nothing. Throws if there are none.
   */
  async function toSave() {
    const wasShown = revision();
    if (!wasShown) await find();
    const { data, error } = latest.answer ?? {};
    if (error) throw new Error(`No items were found, so nothing was saved: ${error.message}`);
    if (!data) throw new Error("The form was changed meanwhile, so nothing was saved.");
    if (data.template && !wasShown) return undefined;
    const source = await revised(revision());
    const warnings = await tryOthers(await sample(), data.from, source, bodyFor);
    return { drafted: source && (await withName(source, data.from)), warnings };
  }

  draw();
  return { element, draw, revision, toSave };
}
