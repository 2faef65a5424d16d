// Storing a drafted template together with the save that names it, so that neither is left without the other.

import { get, orNothing, post, send } from "../../core/api.js";

/** A draft's source with the columns that were kept, by their new names. Nothing if there is no draft. */
export const revised = async (revision) => revision && (await post("templates/revise", revision)).source;

/** Gives it a name after its URL that no other template has. Nothing is stored yet. */
export async function withName(source, url) {
  const stem =
    url
      .replace(/^\w+:\/\/|[?#].*/g, "")
      .replace(/^[^/]*@/, "")
      .match(/[a-z\d]+/gi)
      ?.join("-")
      .slice(0, 58) ?? "listing";
  for (let number = 1; ; number += 1) {
    const name = number > 1 ? `${stem}-${number}` : stem;
    const stored = await orNothing(get("template", { name }));
    if (!stored || stored.source === source) return { name, source, isNew: !stored };
  }
}

/**
 * Runs `save`. The API takes only a template that is stored, so a new one goes first, and out again on a failure.
 * `url` is that of the only target that is saved, if there is only one.
 */
export async function withTemplate(template, url, save) {
  if (!template?.isNew) return save();
  const { name, source } = template;
  try {
    await post("templates", { name, source });
    return await save();
  } catch (error) {
    await removeUnused(name, url, error).catch(() => {}); // the next try finds it by its source
    throw error;
  }
}

/** A save that was not refused, but cut off, may have been stored all the same. */
async function removeUnused(name, url, { status }) {
  const isRefused = status >= 400 && status < 500;
  if (isRefused || (url && (await orNothing(get("target", { url })))?.template !== name)) {
    await send("DELETE", "templates", { name });
  }
}
