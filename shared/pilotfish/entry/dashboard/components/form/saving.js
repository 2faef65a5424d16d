// Storing the form. Each function gives what to say and where to go, or nothing if the user thought again.

import { addList, editTargets } from "../../core/actions.js";
import { href } from "../../core/address.js";
import { post } from "../../core/api.js";
import { settled } from "../../core/feed.js";
import { counted } from "../../core/format.js";
import { settingChanges } from "../../core/wording.js";
import { withTemplate } from "./drafted.js";

const CHANGES_NAMED = 8;

/** Asks first if it would change targets that exist. `template` is a drafted one that the settings name, if any. */
export async function saveNew(list, isWatch, template) {
  const { changed: known, added: fresh, unchanged: same } = await post("targets/list/preview", list);
  const count = counted(known.length, "target");
  if (known.length && !confirm(`This changes ${count} that you have already:\n\n${changeLines(known)}\n\nGo on?`))
    return undefined;
  const onlyUrl = known.length + fresh.length + same === 1 && (fresh[0] ?? known[0]?.url);
  const { added, changed, unchanged, warnings, domains } = await withTemplate(template, onlyUrl, () => addList(list));
  const next = isWatch ? href("watches") : domains.length > 1 ? href("fleet") : href("domain", domains[0]);
  const others = changed.length + unchanged ? ` and changed ${changed.length}; ${unchanged} unchanged` : "";
  return { done: `Added ${counted(added.length, "target")}${others}.`, warnings, next };
}

export async function saveEdit(target, { url, set, clear }, template) {
  if (url !== target.url) return replace(target, { to: url, set, clear }, template);
  const isChanged = clear.length + Object.keys(set).length > 0;
  const edit = () => editTargets([url], { set, clear });
  const { data, error } = await settled(isChanged ? withTemplate(template, url, edit) : Promise.resolve({}));
  if (error?.details?.[0].code === "identity") return replace(target, { to: url, set, clear }, template);
  if (error) throw error;
  return {
    done: isChanged ? "Saved." : "Nothing was changed.",
    warnings: data.warnings ?? [],
    next: href("page", url),
  };
}

async function replace(target, changes, template) {
  const body = { url: target.url, ...changes };
  await post("targets/replace", { ...body, dry_run: true }); // so that a refusal comes before the question
  const question = `That is another page, so its history starts anew. The versions of ${target.url} are kept. Go on?`;
  if (!confirm(question)) return undefined;
  // With other steps it has another address, which only the answer tells.
  const { url, warnings } = await withTemplate(template, undefined, () => post("targets/replace", body));
  return { done: "Saved.", warnings, next: href("page", url) };
}

function changeLines(changes) {
  const lines = changes
    .slice(0, CHANGES_NAMED)
    .flatMap(({ url, settings }) => [url, ...settingChanges(settings).map((line) => `    ${line}`)]);
  return [...lines, ...(changes[CHANGES_NAMED] ? [`…and ${changes.length - CHANGES_NAMED} more`] : [])].join("\n");
}
