// Choosing several watches, and acting on them at once.

import { act, editTargets, markSeen } from "../core/actions.js";
import { get } from "../core/api.js";
import { h } from "../core/dom.js";
import { settled } from "../core/feed.js";
import { counted, nameOf, number } from "../core/format.js";
import { may } from "../core/role.js";
import { reporting, toast } from "../core/toast.js";
import { labelOf, problemInWords } from "../core/wording.js";
import { controlsFor, ON_THE_CLOCK, ownZone } from "./form/controls.js";
import { select } from "./lists.js";
import { button } from "./parts.js";

const MOST = 10_000; // what one request takes
const UNCHANGEABLE = ["method", "body", "steps", "login", "name"];

export function bulkBar(feed, redraw) {
  const chosen = new Map(); // names, by URL
  let chosenUnder; // the filters, so that no watch stays chosen once they hide it
  let editor;

  function choose(watches, isChosen) {
    for (const watch of watches) chosen[isChosen ? "set" : "delete"](watch.url, nameOf(watch));
    redraw();
  }

  const chooseAll = reporting("select them", async () => choose(await allListed(feed), true));

  function keepOnly(watches) {
    const listed = new Set(watches.map((watch) => watch.url));
    for (const url of chosen.keys()) if (!listed.has(url)) chosen.delete(url);
  }

  /** A watch may have left the filtered list since it was ticked, on any of the list's parts. */
  async function stillChosen() {
    if (Object.values(filtersOf(feed)).some(Boolean)) keepOnly(await allListed(feed));
    redraw();
    if (!chosen.size) throw new Error("none of them is in this list any more");
    return [...chosen.keys()];
  }

  function finish() {
    chosen.clear();
    editor = undefined;
    document.querySelector(".bulk input")?.focus();
    redraw();
    feed.reload();
  }

  const verb = (text, name) =>
    button(
      text,
      reporting(name, async () => (await act(name, await stillChosen(), [...chosen.values()])) && finish()),
    );
  const see = reporting("mark them", async () =>
    markSeen({ watches: await stillChosen(), at: feed.data.at }).then(finish),
  );
  const edit = reporting("read the settings", async () => {
    editor = editor ? undefined : settingEditor(await get("settings"), stillChosen, finish);
    redraw();
    editor?.querySelector("select").focus();
  });

  function draw() {
    if (!may("write")) return null;
    if (chosenUnder !== (chosenUnder = JSON.stringify(filtersOf(feed)))) chosen.clear();
    const { watches, total } = feed.data;
    if (watches.length === total) keepOnly(watches);
    if (!chosen.size) editor = undefined;
    const isAll = watches.length > 0 && watches.every(({ url }) => chosen.has(url));
    const onclick = () => (isAll && chosen.clear(), choose(watches, !isAll));
    const all = h("input", { type: "checkbox", checked: isAll, "aria-label": "Select all in this part", onclick });
    const count = chosen.size ? `${number(chosen.size)} selected` : `${number(total)} found`;
    const actions = chosen.size > 0 && [
      isAll && chosen.size < Math.min(total, MOST) && button(`Select all ${number(Math.min(total, MOST))}`, chooseAll),
      verb("Check now", "check"),
      button("Mark as seen", see),
      verb("Pause", "pause"),
      verb("Resume", "resume"),
      button("Change…", edit, { "aria-expanded": String(Boolean(editor)) }),
      verb("Remove", "remove"),
    ];
    const bar = { role: "group", "aria-label": "Selected watches", "data-key": "bulk" };
    return [h("div.bulk", bar, h("label", all, h("span", { role: "status" }, count)), actions), editor];
  }

  function box(watch) {
    const onclick = ({ target }) => choose([watch], target.checked);
    return h("input", {
      type: "checkbox",
      checked: chosen.has(watch.url),
      "aria-label": `Select ${nameOf(watch)}`,
      onclick,
    });
  }

  return { draw, box };
}

const filtersOf = ({ filters: { sort: _, ...filters } }) => filters;

/** The watches in every part of the filtered list. */
export async function allListed(feed) {
  const watches = [];
  let after;
  do {
    const part = await get("watches", { ...feed.filters, after, limit: 1000 });
    watches.push(...part.watches);
    after = part.next;
  } while (after && watches.length < MOST);
  return watches;
}

/** What a change of schedule takes away without saying so. */
function lossBy(name, text) {
  if (!["every", "cron"].includes(name)) return null;
  if (text && !/^(off|never)$/i.test(text))
    return `This also replaces any “${labelOf(name === "cron" ? "every" : "cron")}” that they have.`;
  return "A watch with no schedule is no longer checked, and leaves this list.";
}

/** Sets or clears one setting of them all. Tags are added or taken away instead, since each has its own. */
function settingEditor(schema, stillChosen, finish) {
  const controls = controlsFor(schema);
  const [slot, buttons, problems] = [h("div"), h("div.actions"), h("p.problems", { role: "alert" })];
  const names = [...controls.keys()].filter((name) => !UNCHANGEABLE.includes(name));
  const options = names.map((name) => [name, labelOf(name)]).sort((a, b) => a[1].localeCompare(b[1]));
  let control;

  async function apply(isSetting) {
    const { name, value, text } = control;
    if (!text && (isSetting || name === "tags")) return (problems.textContent = "Give it a value first.");
    const tags = { [isSetting ? "add_tags" : "remove_tags"]: value };
    const edit = name === "tags" ? tags : isSetting ? { set: { [name]: value } } : { clear: [name] };
    if (isSetting && control.problem) return (problems.textContent = problemInWords(control.problem));
    const loss = lossBy(name, isSetting && text);
    if (loss && !confirm(`${loss} Go on?`)) return;
    const zone = isSetting && ON_THE_CLOCK.includes(name) ? ownZone() : undefined;
    const { data, error } = await settled(stillChosen().then((urls) => editTargets(urls, { ...edit, zone })));
    if (error) return (problems.textContent = error.message);
    const warnings = data.warnings.slice(0, 3);
    toast([`Changed ${counted(data.changed.length, "target")}.`, ...warnings].join("\n"), warnings.length ? 30 : 6);
    finish();
  }

  function show(name) {
    control = controls.get(name);
    const [on, off] = name === "tags" ? ["Add tags", "Remove tags"] : ["Set", "Clear"];
    const zone = ON_THE_CLOCK.includes(name)
      ? [h("small", `In ${ownZone()} time, unless a watch has a clock of its own.`)]
      : [];
    slot.replaceChildren(control.element, ...zone);
    buttons.replaceChildren(
      button(off, () => apply(false)),
      h("button.primary", on),
    );
  }

  const onsubmit = (event) => {
    event.preventDefault();
    return apply(true);
  };
  show("tags");
  const which = select("Setting", options, "tags", show);
  return h("form.setting-change.stack", { "data-key": "editor", onsubmit }, which, slot, problems, buttons);
}
