// Real fields for the settings that have a structure: a browser's steps, and a login.

import { post } from "../../core/api.js";
import { restartable } from "../../core/busy.js";
import { h } from "../../core/dom.js";
import { Latest } from "../../core/feed.js";
import { labelOf } from "../../core/wording.js";
import { button } from "../parts.js";

const STEPS = {
  click: ["Click", "such as #accept"],
  fill: ["Type into", "such as #postcode"],
  select: ["Choose in", "such as select.size"],
  press: ["Press the key", "such as Enter"],
  scroll: ["Scroll to the end"],
  wait: ["Wait for", "such as .results"],
};
const MASK = "***";
const SECRET = /pass|pwd|pin\b|secret|token|kennwort/i;
const USUAL_FIELDS = [
  [/pass|pwd|kennwort/i, "Password"],
  [/mail/i, "Email address"],
  [/user|login|account/i, "User name"],
];

const input = (label, value = "", more = {}) =>
  h("input", { "aria-label": label, placeholder: label, autocomplete: "off", value, ...more });
const labelled = (text, control, help) => h("label", h("span", text), control, help && h("small", help));

// Any stored value may be the password. An untouched mask stays a text field, since a browser takes
// several password fields for several forms.
const hidesTyping = (control, stored) =>
  stored === MASK && (control === document.activeElement || control.value !== MASK);

/** A list whose rows can be added, moved up and removed. `make` gives a row's `fields` and its `read()`. */
function rowList(noun, make, { isOrdered = false } = {}) {
  const list = h("ol.rows");
  const readers = new WeakMap();
  const add = button(`Add a ${noun}`, () => changed(append({}).querySelector("select, input")));

  function changed(focused) {
    [...list.children].forEach((row, at) => (row.firstChild.ariaLabel = `${labelOf(noun)} ${at + 1}`));
    focused?.focus();
    list.dispatchEvent(new Event("input", { bubbles: true }));
  }

  function append(given) {
    const { fields, read } = make(given);
    const up = button("↑", () => (row.previousSibling?.before(row), changed(up)), { "aria-label": "Move up" });
    const remove = button("✕", () => (row.remove(), changed(add)), { "aria-label": `Remove this ${noun}` });
    const row = h("li", h("div", { role: "group" }, fields, isOrdered && up, remove));
    readers.set(row, read);
    return list.appendChild(row);
  }

  return {
    element: h("div.stack.tight", list, h("div", add)),
    read: () => [...list.children].map((row) => readers.get(row)()),
    write(all) {
      list.replaceChildren();
      all.forEach(append);
      changed();
    },
  };
}

function stepRow(step) {
  const given = Object.keys(STEPS).find((name) => name in step) ?? "click";
  const options = Object.entries(STEPS).map(([value, [text]]) =>
    h("option", { value, selected: value === given }, text),
  );
  const kind = h("select", { "aria-label": "Action", oninput: fit }, options);
  const subject = input("Element or key", given === "scroll" ? "" : step[given], { oninput: fit });
  const value = input("Value", step.value, { autocomplete: "new-password", onfocus: fit, onblur: fit });
  const optional = h("input", { type: "checkbox", checked: Boolean(step.optional) });

  function fit() {
    subject.hidden = kind.value === "scroll";
    subject.placeholder = STEPS[kind.value][1] ?? "";
    value.hidden = !["fill", "select"].includes(kind.value);
    const isStored = kind.value === "fill" && hidesTyping(value, step.value);
    value.type = isStored || SECRET.test(subject.value) ? "password" : "text";
  }

  fit();
  return {
    fields: [kind, subject, value, h("label.inline", optional, "If it is there")],
    read: () => ({
      [kind.value]: subject.hidden || subject.value.trim(),
      ...(!value.hidden && { value: value.value }),
      ...(optional.checked && { optional: true }),
    }),
  };
}

/** `label` and `type` are the page's own. A stored login has only the names, so these are then guessed. */
function fieldRow({ name: given = "", value: stored, type, label }) {
  const name = h("input", { value: given, autocomplete: "off", oninput: fit });
  const value = h("input", { value: stored, autocomplete: "new-password", onfocus: fit, onblur: fit });
  const fields = [labelled("", value), labelled("Its name in the form", name)];

  function fit() {
    const isFound = name.value === given;
    const isSecret = type === "password" || (!type && hidesTyping(value, stored)) || SECRET.test(name.value);
    const usual = USUAL_FIELDS.find(([pattern]) => pattern.test(`${name.value} ${(isFound && type) || ""}`));
    value.type = isSecret ? "password" : "text";
    fields[0].firstChild.textContent = (isFound && label) || usual?.[1] || name.value.trim() || "Value";
  }

  fit();
  return { fields, read: () => [name.value.trim(), value.value] };
}

/** An editor has its `element`, `read()`, which gives nothing while it is blank, and `write(value)`. */
export function stepsEditor() {
  const rows = rowList("step", stepRow, { isOrdered: true });
  return { ...rows, read: () => (rows.read().length ? rows.read() : null), write: (steps) => rows.write(steps ?? []) };
}

/** `signInRequest` is given the sign-in page, if one is typed, and gives the body for `login/inputs`. */
export function loginEditor(signInRequest) {
  const [url, loggedOut] = [h("input", { autocomplete: "url" }), h("input", { placeholder: "input[type=password]" })];
  const [fields, steps, status] = [rowList("field", fieldRow), stepsEditor(), h("small", { role: "status" })];
  const ways = [
    h("option", { value: "fields" }, "Send its form"),
    h("option", { value: "steps" }, "Take steps in a browser"),
  ];
  const latest = new Latest(() => signInRequest(url.value.trim()).target.url);
  const way = h("select", { oninput: fit }, ways);
  const start = button("Add a login", restartable(() => (open(true), find())));
  const stop = button("Remove the login", () => (write(null), start.focus()));
  const details = h(
    "div.stack.tight.inset",
    h("div.controls", labelled("Sign-in page", url), labelled("How", way)),
    status,
    fields.element,
    steps.element,
    labelled("Logged out when this shows", loggedOut, "A selector. It then logs in again."),
    h("div.actions", button("Find the form's fields", restartable(find)), stop),
  );

  function fit() {
    [fields.element.hidden, steps.element.hidden] = [way.value !== "fields", way.value !== "steps"];
  }

  function open(isOpen) {
    [start.hidden, details.hidden] = [isOpen, !isOpen];
    if (isOpen && details.isConnected) url.focus();
  }

  function find() {
    status.textContent = "Looking for the form…";
    latest.ask(signInRequest(url.value.trim()), load, take);
  }

  async function load(body) {
    if (!body.target.url) throw new Error("Give the sign-in page, or the URL to watch.");
    return post("login/inputs", body);
  }

  function take({ data, error }) {
    if (!latest.answer) return status.replaceChildren(); // another page has been typed since
    status.textContent = error ? error.message : "Found the form. Give a value for each of its fields.";
    if (error) return;
    const typed = new Map(fields.read());
    [url.value, way.value] = [data.url, "fields"];
    fields.write(data.inputs.map((each) => ({ ...each, value: typed.get(each.name) })));
    fit();
  }

  function read() {
    if (details.hidden) return null;
    const how =
      way.value === "steps" ? (steps.read() ?? []) : Object.fromEntries(fields.read().filter(([name]) => name));
    return { url: url.value.trim(), logged_out: loggedOut.value.trim(), [way.value]: how };
  }

  function write(login) {
    [url.value, loggedOut.value, status.textContent] = [login?.url ?? "", login?.logged_out ?? "", ""];
    way.value = login?.steps ? "steps" : "fields";
    open(Boolean(login));
    steps.write(login?.steps);
    fields.write(Object.entries(login?.fields ?? {}).map(([name, value]) => ({ name, value })));
    fit();
  }

  return { element: h("div", start, details), read, write };
}
