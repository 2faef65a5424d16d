// A form control for each setting, made from the settings' JSON Schema. A new setting needs nothing here.

import { h } from "../../core/dom.js";
import { span } from "../../core/format.js";
import { inWords, labelOf } from "../../core/wording.js";
import { loginEditor, stepsEditor } from "./rows.js";

const EXAMPLES = {
  every: "such as 1h",
  select: "such as .price",
  when: "such as price fell by 10%",
  notify: "such as a Discord webhook's URL",
  tags: "with commas between",
  remove: "such as .advert",
  ignore: "such as Updated \\d+ minutes ago",
  max_bytes: "such as 500MB",
  max_time: "such as 30m",
  keep: "such as 90d",
  depth: "unlimited for a crawl, 0 for a watch",
  cron: "such as 0 9 * * 1-5",
  timezone: "such as Europe/London",
  quiet: "such as 22:00-07:00",
  headers: "Name: value",
  sitemap: "yes, or its URL",
};
// Where the setting's own help speaks of files or of JSON.
const HELP = {
  login: "For a page that asks for a password. What you type is not shown again",
  steps: "Click, type and choose in a browser, before the page is read",
  trust: "Also trust this certificate, the site's own or its authority's, as PEM",
};
const NEEDS_UNIT = ["every", "digest", "max_time", "keep"]; // the API would take a bare number for seconds

export const ON_THE_CLOCK = ["cron", "quiet", "digest"];
export const ownZone = () => Intl.DateTimeFormat().resolvedOptions().timeZone;

/**
 * A control has its `element` and `input`, its `text`, which is blank while the setting is left alone, the
 * `value` to send, any `problem`, and `enter(text)`, which is as if that were typed. `signInRequest` is for a login.
 */
export function controlsFor(schema, given = {}, signInRequest = undefined) {
  // `every` takes a range, and a new one replaces both of its ends.
  const values = given.every_max ? { ...given, every: `${span(given.every)}..${span(given.every_max)}` } : given;
  const editors = { steps: () => stepsEditor(), login: () => loginEditor(signInRequest) };
  const make = (name, setting) =>
    name in editors ? structured(name, setting, values[name], editors[name]()) : control(name, setting, values[name]);
  const settings = Object.entries(schema.properties).filter(([name]) => !["url", "every_max"].includes(name));
  return new Map(settings.map(([name, setting]) => [name, make(name, setting)]));
}

function structured(name, setting, value, editor) {
  const attributes = { id: `setting-${name}`, name, tabindex: -1 };
  const element = h(
    "fieldset.control.structured",
    attributes,
    h("legend", labelOf(name)),
    editor.element,
    h("small", `${HELP[name]}.`),
  );
  const textNow = () => (editor.read() ? JSON.stringify(editor.read()) : "");
  editor.write(value);
  return {
    name,
    setting,
    element,
    input: element,
    initial: textNow(),
    get text() {
      return textNow();
    },
    get value() {
      return editor.read();
    },
  };
}

function control(name, setting, value) {
  const shape = shapeOf(name, setting);
  const id = `setting-${name}`;
  const input = inputFor(shape, setting, { id, name, "aria-describedby": `${id}-help` });
  const label = h("label", { for: id }, labelOf(name));
  const help = h("small", { id: `${id}-help` }, helpOf(name, shape, setting));
  const isFlag = shape === "flag";
  const made = {
    name,
    setting,
    input,
    element: h(`div.control.${shape}`, isFlag ? [input, label] : [label, input], help),
    get text() {
      if (!isFlag) return input.value.trim();
      return input.checked === Boolean(setting["x-default"]) ? "" : String(input.checked);
    },
    set text(text) {
      if (isFlag) input.checked = text ? text === "true" : Boolean(setting["x-default"]);
      else input.value = text;
    },
    get problem() {
      const bare =
        NEEDS_UNIT.includes(name) &&
        this.text
          .split("..")
          .find((each) => /^\s*[\d.]+\s*$/.test(each))
          ?.trim();
      return bare && { field: name, message: `give it a unit, such as ${bare}m, ${bare}h or ${bare}d` };
    },
    enter(text) {
      this.text = text;
      this.element.closest("details")?.setAttribute("open", "");
      input.dispatchEvent(new Event("input", { bubbles: true }));
    },
    /** The API reads text as the command line does. */
    get value() {
      const separator = { lines: "\n", pairs: "\n", commas: "," }[shape];
      if (!separator) return this.text;
      return this.text.split(separator).flatMap((each) => each.trim() || []);
    },
  };
  made.text = value === undefined ? "" : textOf(shape, setting, value);
  made.initial = made.text;
  return made;
}

function shapeOf(name, setting) {
  const types = [setting.type ?? setting.anyOf?.map((each) => each.type)].flat(2).filter((type) => type !== "null");
  const only = types.length === 1 && types[0];
  if (choicesOf(setting)) return "choice";
  if (name === "trust") return "json"; // which keeps its line breaks
  if (only === "boolean") return "flag";
  if (only === "array" && setting.items?.type === "string") return name === "tags" ? "commas" : "lines";
  if (only === "object" && setting.additionalProperties?.type === "string") return "pairs";
  return types.some((type) => ["object", "array", undefined].includes(type)) ? "json" : "text";
}

const choicesOf = (setting) => setting.enum ?? setting.anyOf?.find((each) => each.enum)?.enum;

function inputFor(shape, setting, attributes) {
  const usual = setting["x-default"] ?? "";
  if (shape === "flag") return h("input", { ...attributes, type: "checkbox" });
  if (shape === "choice") {
    const options = choicesOf(setting).map((value) => value !== null && h("option", { value }, value));
    return h("select", attributes, h("option", { value: "" }, `Default${usual && ` (${usual})`}`), options);
  }
  const placeholder = EXAMPLES[attributes.name] ?? (usual && textOf(shape, setting, usual));
  const isOneLine = shape === "text" || shape === "commas";
  return h(isOneLine ? "input" : "textarea", { ...attributes, placeholder, rows: !isOneLine && 2 });
}

function helpOf(name, shape, setting) {
  const members = Object.keys(setting.properties ?? setting.anyOf?.[0].properties ?? {}).join(", ");
  const more = { lines: " One a line.", pairs: " One a line.", json: members && ` JSON, with ${members}.` };
  return `${HELP[name] ?? inWords(setting["x-help"].replace("`off`", "off"))}.${more[shape] || ""}`;
}

function textOf(shape, setting, value) {
  if (value === null) return setting["x-none"] ?? "";
  if (shape === "lines" || shape === "commas") return value.join(shape === "lines" ? "\n" : ", ");
  if (shape === "pairs")
    return Object.entries(value)
      .map((pair) => pair.join(": "))
      .join("\n");
  if (typeof value === "object") return JSON.stringify(value, null, 2);
  if (typeof value === "boolean" && shape !== "flag") return value ? "yes" : "";
  return setting["x-duration"] && typeof value === "number" ? span(value) : String(value);
}

/** What differs from the start: the settings to set, and the names of those to clear. */
export function changesIn(controls) {
  const changed = [...controls.values()].filter((each) => each.text !== each.initial);
  return {
    set: Object.fromEntries(changed.filter((each) => each.text).map((each) => [each.name, each.value])),
    clear: changed.filter((each) => !each.text).map((each) => each.name),
  };
}
