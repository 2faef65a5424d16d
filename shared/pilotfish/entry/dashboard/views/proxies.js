// The fleet's proxies: adding, checking and removing them.

import { badge, button, card, heading, loading, problemLine } from "../components/parts.js";
import { noProxies, proxyTable } from "../components/proxies.js";
import { get, post, send } from "../core/api.js";
import { h } from "../core/dom.js";
import { Feed, settled } from "../core/feed.js";
import { duration, number } from "../core/format.js";
import { reporting, toast } from "../core/toast.js";

const CHECKED_AT_ONCE = 48; // so that results come while the rest are tried
const MOST_SHOWN = 200;

export function proxiesView(_, redraw) {
  const feed = new Feed(() => get("proxies"));
  const checks = new Map(); // by id. Null while one is under way
  const typed = { list: "", url: "", search: "" };
  let refusal;

  function bound(name) {
    const oninput = ({ target }) => {
      typed[name] = target.value;
      redraw();
    };
    return { oninput, autocomplete: "off", spellcheck: "false" };
  }

  async function add(event) {
    event.preventDefault();
    const { data, error } = await settled(post("proxies", new Blob([typed.list])));
    refusal = error?.message;
    if (data) {
      typed.list = event.target.elements.list.value = ""; // it holds passwords
      toast(`Added ${number(data.proxies)}. The list holds ${number(data.listed)}.`);
      feed.reload();
    }
    redraw();
  }

  async function check(proxies) {
    const ids = proxies.map((proxy) => proxy.id);
    for (const id of ids) checks.set(id, null);
    try {
      for (let start = 0; start < ids.length; start += CHECKED_AT_ONCE) {
        redraw();
        const asked = { proxies: ids.slice(start, start + CHECKED_AT_ONCE), url: typed.url.trim() || undefined };
        for (const result of (await post("proxies/check", asked)).results) checks.set(result.id, result);
      }
    } finally {
      for (const id of ids) if (!checks.get(id)) checks.delete(id);
      redraw();
    }
  }

  async function remove({ id, proxy }) {
    const last = feed.data.proxies.length === 1 ? "\n\nIt is the last, so requests will wait." : "";
    if (!confirm(`Remove ${proxy}?${last}`)) return;
    await send("DELETE", "proxies", { proxy: id });
    feed.reload();
  }

  async function turnOff() {
    if (!confirm("Delete the whole list? Sites will then see this app's own address.")) return;
    await post("proxies/off");
    feed.reload();
  }

  function outcome({ id }) {
    const result = checks.get(id);
    if (!result) return checks.has(id) ? "checking…" : "–";
    return [badge(result.ok ? "ok" : "failed"), h("small", `${result.detail}, ${duration(result.seconds)}`)];
  }

  function tally(proxies) {
    const results = proxies.map(({ id }) => checks.get(id)).filter(Boolean);
    const failed = results.filter((result) => !result.ok).length;
    return results.length > 0 && `Checked ${number(results.length)} of ${number(proxies.length)}: ${number(failed)} failed.`;
  }

  const actions = (proxy) =>
    h(
      "div.actions",
      button("Check", reporting("check it", () => check([proxy]))),
      button("Remove", reporting("remove it", () => remove(proxy))),
    );

  function listCard({ proxies, required }) {
    const off = required && button("Stop using proxies", reporting("stop", turnOff));
    if (!proxies.length) return card("The list", off, noProxies(required));
    const found = proxies.filter(({ proxy }) => proxy.includes(typed.search.trim()));
    const hasFailed = ({ id }) => checks.get(id)?.ok === false;
    // A failed check must not be among those that are cut off.
    const inOrder = found.length > MOST_SHOWN ? found.toSorted((a, b) => hasFailed(b) - hasFailed(a)) : found;
    const shown = inOrder.slice(0, MOST_SHOWN);
    const box = (label, name) => h("input", { placeholder: label, "aria-label": label, value: typed[name], ...bound(name) });
    return card(
      "The list",
      off,
      h(
        "div.filters",
        box("Search proxies", "search"),
        box("URL to check them with", "url"),
        button(found.length < proxies.length ? "Check those found" : "Check all", reporting("check them", () => check(found))),
      ),
      h("small", "Without a URL a check only greets each proxy, which does not show that it relays pages."),
      h("div", { role: "status" }, tally(proxies)),
      proxyTable(shown, ["Check", outcome, ".wraps"], ["Actions", actions, ".bare.last"]),
      found.length > shown.length && h("small", `The first ${MOST_SHOWN} of ${number(found.length)}. Search for the others.`),
    );
  }

  const addCard = () =>
    card(
      "Add proxies",
      null,
      h(
        "form.stack",
        { onsubmit: add },
        h(
          "label",
          "Proxies, one on each line",
          h(
            "textarea",
            { name: "list", rows: 5, required: true, placeholder: "http://user:password@proxy.example:8080", ...bound("list") },
            typed.list,
          ),
        ),
        h("small", "Once there is a list, no request goes out directly."),
        h("div", { role: "alert" }, problemLine(refusal)),
        h("div.actions.start", h("button.primary", "Add proxies")),
      ),
    );

  const draw = () => [
    heading("Proxies"),
    feed.data ? h("div.columns", { "data-key": "columns" }, listCard(feed.data), addCard()) : loading(),
  ];
  return { title: () => "Proxies", needs: "admin", feeds: [feed], draw };
}
