// The tokens that open this server: making and removing them.

import { select, table } from "../components/lists.js";
import { button, card, empty, heading, loading, notice, when } from "../components/parts.js";
import { get, hasKey, hasToken, post, send, signInWith } from "../core/api.js";
import { h } from "../core/dom.js";
import { Feed } from "../core/feed.js";
import { reporting, toast } from "../core/toast.js";

const ROLES = [
  ["read", "read: sees watches, pages and events"],
  ["write", "write: also adds, edits and removes"],
  ["admin", "admin: also proxies, tokens and deleting"],
];
const FIRST =
  "Anyone on this machine can use the dashboard now. Once there is a token, everyone needs one, " +
  "so the first is an admin's, and this tab signs in with it.";
const LAST = "\n\nIt is the last. A server that only its own machine can reach is then open to anyone there.";

export function tokensView(_, redraw) {
  const feed = new Feed(() => get("tokens"));
  const wanted = { name: "", role: "read" };
  let made;

  async function make() {
    const isFirst = !hasKey();
    const asked = post("tokens", { ...wanted, role: isFirst ? "admin" : wanted.role });
    if (isFirst) await signInWith(asked.then(({ token }) => token));
    made = await asked;
    wanted.name = "";
    redraw();
    feed.reload();
  }

  async function remove({ id, name }) {
    // The API refuses to remove the last one, unless the server then needs none.
    const isLast = hasToken() && feed.data.tokens.length === 1;
    if (!confirm(`Remove the token ${name ?? id}? It stops working at once.${isLast ? LAST : ""}`)) return;
    const removed = send("DELETE", "tokens", { id });
    await (isLast ? signInWith(removed.then(() => "")) : removed);
    if (made?.id === id) made = undefined;
    feed.reload();
  }

  function madeCard({ token }) {
    const copy = reporting("copy it", async () => {
      await navigator.clipboard.writeText(token);
      toast("Copied.");
    });
    const note = notice("Keep it now. It is never shown again.");
    return card("New token", navigator.clipboard && button("Copy", copy), note, h("code", { role: "status" }, token));
  }

  const listCard = ({ tokens }) =>
    card(
      "In use",
      null,
      tokens.length
        ? table(tokens, (token) => token.id, [
            ["Token", (token) => [h("bdi", token.name ?? "No name"), h("small", token.id)], ".wide"],
            ["Role", (token) => token.role],
            ["Made", (token) => when(token.created_at)],
            ["Actions", (token) => button("Remove", reporting("remove it", () => remove(token))), ".bare.last"],
          ])
        : empty("There are none."),
    );

  function makeCard() {
    const onsubmit = (event) => {
      event.preventDefault();
      return reporting("make it", make)();
    };
    const oninput = ({ target }) => (wanted.name = target.value);
    return card(
      "Make a token",
      null,
      h(
        "form.stack",
        { onsubmit },
        h("label", "Who or what it is for", h("input", { value: wanted.name, maxlength: 100, oninput })),
        hasKey() ? select("Role", ROLES, wanted.role, (role) => (wanted.role = role)) : h("p.quiet", FIRST),
        h("div.actions.start", h("button.primary", "Make a token")),
      ),
    );
  }

  const draw = () => [
    heading("Tokens", h("span.quiet", "They open a server of your own. An app in Azure takes its keys instead.")),
    made && madeCard(made),
    feed.data ? h("div.columns", { "data-key": "columns" }, listCard(feed.data), makeCard()) : loading(),
  ];
  return { title: () => "Tokens", needs: "admin", feeds: [feed], draw };
}
