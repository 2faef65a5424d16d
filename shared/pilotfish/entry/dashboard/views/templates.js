// The stored templates, and an editor that previews one on a live page.

import { answered, button, card, empty, heading, linkButton, loading } from "../components/parts.js";
import { previewReport } from "../components/preview.js";
import { href } from "../core/address.js";
import { get, post, send } from "../core/api.js";
import { restartable } from "../core/busy.js";
import { h } from "../core/dom.js";
import { Feed, Latest, settled } from "../core/feed.js";
import { may } from "../core/role.js";
import { reporting, toast } from "../core/toast.js";

const START = '[fields]\nname = "h1"\nprice = { css = ".price", type = "price" }\n';

export function templatesView(name, redraw) {
  const list = new Feed(() => get("templates"), 4);
  const stored = new Feed(async () => (name ? (await get("template", { name })).source : START), 0);
  const url = h("input", {
    placeholder: "A page's URL",
    "aria-label": "URL to try it on",
    required: true,
    oninput: () => redraw(),
  });
  const tried = new Latest(() => url.value, redraw);
  const onsubmit = restartable((event) => {
    event.preventDefault();
    const body = { target: { url: url.value }, template_source: editor.elements.source.value };
    tried.ask(body, () => post("preview", body));
  });
  const trying = h("form.filters", { "data-key": "try", onsubmit }, url, h("button", "Preview"));
  let editor;

  function draw() {
    if (!list.data || stored.data === undefined) return [loading()];
    editor ??= editorOf(name, stored.data, list);
    const entry = (each) =>
      h(
        "li",
        h("a", { href: href("templates", each.name), "aria-current": each.name === name && "page" }, each.name),
        h("small", [each.items && "a listing", each.fields.join(", "), ...each.match].filter(Boolean).join(" · ")),
      );
    const entries = list.data.templates.map(entry);
    const report = tried.answer
      ? answered(tried.answer, previewReport)
      : h("p.quiet", "See what it reads, before you save it.");
    return [
      heading("Templates", may("write") && name && h("div.actions", linkButton("New template", href("templates")))),
      h(
        "div.columns.even",
        { "data-key": "columns" },
        h("div.stack", (name || may("write")) && editor, card("Stored", null, entries.length ? h("ol.entries", entries) : empty("None yet."))),
        may("write") && h("div.stack", card("Preview", null, trying, h("div.stack", { "aria-live": "polite" }, report))),
      ),
    ];
  }

  return { title: () => (name ? `Template ${name}` : "Templates"), feeds: [list, stored], draw };
}

function editorOf(stored, source, list) {
  const name = h("input", { value: stored, readonly: Boolean(stored) || !may("write"), required: true });
  const text = h("textarea.code", { name: "source", rows: 14, readonly: !may("write") }, source);
  const problems = h("div.problems", { role: "alert" });

  async function onsubmit(event) {
    event.preventDefault();
    const isTaken = !stored && list.data.templates.some((each) => each.name === name.value);
    if (isTaken && !confirm(`Replace the template ${name.value}?`)) return;
    const { error } = await settled(post("templates", { name: name.value, source: text.value }));
    problems.replaceChildren(...(error?.problems ?? []).map((problem) => h("p", problem)));
    if (error) return;
    toast(`Stored the template ${name.value}.`);
    if (text.isConnected) location.hash = href("templates", name.value);
    list.reload();
  }

  const remove = reporting("remove it", async () => {
    if (!confirm(`Remove the template ${stored}? A target that names it will fail its checks.`)) return;
    await send("DELETE", "templates", { name: stored });
    toast(`Removed the template ${stored}.`);
    location.hash = href("templates");
  });
  return h(
    "form.card.stack",
    { "data-key": "editor", spellcheck: "false", autocapitalize: "none", autocomplete: "off", onsubmit },
    h("label", "Name", name),
    h("label", "Source, in TOML", text),
    problems,
    may("write") && h("div.actions", Boolean(stored) && button("Remove", remove), h("button.primary", "Save")),
  );
}
