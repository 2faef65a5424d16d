// The one form that adds targets and edits one. The API checks it, by the same rules as the command line.

import { param, setParams } from "../../core/address.js";
import { base64Of, detailsOf, post } from "../../core/api.js";
import { h } from "../../core/dom.js";
import { settled } from "../../core/feed.js";
import { counted } from "../../core/format.js";
import { toast } from "../../core/toast.js";
import { problemInWords } from "../../core/wording.js";
import { button } from "../parts.js";
import { changesIn, controlsFor, ON_THE_CLOCK, ownZone } from "./controls.js";
import { listingDraft } from "./listing.js";
import { saveEdit, saveNew } from "./saving.js";
import { trials } from "./trials.js";

// Each has a title, a description, and the settings that come first.
const KINDS = {
  page: ["Watch a page", "Its text, or one part of it", "select every notify name tags login"],
  product: ["Watch a product", "Its price and stock", "when every group notify name tags login"],
  listing: ["Watch a listing or feed", "New and changed entries", "when template every notify name tags login"],
  crawl: ["Crawl a site", "Follow links, and keep each page", "depth max_pages delay template name tags login"],
};
// A setting that none of these names goes in the last.
const GROUPS = [
  [
    "What is compared",
    "select compare compare_links remove ignore ignore_order template product group when confirm history keep",
  ],
  ["Schedule and alerts", "every cron timezone notify quiet digest on_finish"],
  [
    "Requests",
    "render wait_for steps screenshot method body headers trust delay concurrency direct ban_pattern robots",
  ],
  ["Following links", "depth max_pages max_bytes max_time include exclude files sitemap scope max_domains"],
  ["Other settings", ""],
];
const CONDITIONS = {
  product: [
    "price fell",
    "price fell by 10%",
    "back in stock",
    "out of stock",
    "becomes cheapest",
    "no longer cheapest",
  ],
  listing: ["price fell", "back in stock"],
};
const USUAL_INTERVAL = "1h";

const originOf = (url) => URL.parse(url.includes("://") ? url : `https://${url}`)?.origin;

// Forms that were typed in and left, by what they are for. They stay in memory, since they may hold passwords.
export const unsaved = new Map();

/** Gives its `element`, and `open()`. `purpose` is its key among the unsaved forms. */
export function targetForm(schema, target, storedKind, purpose) {
  const controls = controlsFor(schema, target?.given, signInRequest);
  const [every, cron, depth, product, template, timezone, when] = "every cron depth product template timezone when"
    .split(" ")
    .map((name) => controls.get(name));
  const urls = h(
    "textarea",
    { id: "urls", rows: 2, placeholder: "https://shop.example/kettle" },
    target?.url ?? param("url"),
  );
  const file = h("input", { id: "file", type: "file" });
  const [fields, summary, names] = [
    h("div.stack"),
    h("p.quiet", { role: "status" }),
    h("datalist", { id: "templates" }),
  ];
  const [problems, conditions] = [h("div.problems", { role: "alert", tabindex: -1 }), h("div.suggestions")];
  const zones = ON_THE_CLOCK.map((name) => controls.get(name).element.appendChild(h("small")));
  const submit = h("button.primary");
  const hasStoredClock = ["timezone", ...ON_THE_CLOCK].some((name) => controls.get(name).initial);
  const templateOf = {}; // by kind, since a listing's would make a page watch something else
  let kind = storedKind || "page";
  let crawlDepth = ""; // kept while another kind is looked at
  let [isIntervalOurs, isZoneOurs, isSending] = [false, !hasStoredClock, false];

  const hasInterval = () => Boolean(every.text && !/^(off|never)$/i.test(every.text));
  const hasSchedule = () => hasInterval() || Boolean(cron.text);
  const firstUrl = () => urls.value.trim().split("\n")[0].trim();
  const draft = {
    url: firstUrl,
    typed: () => urls.value,
    subject: () => file.files[0] ?? firstUrl(),
    isList: () => !target && (file.files.length > 0 || urls.value.trim() !== firstUrl()),
    list,
    changes,
    toFetch,
  };
  const listing = listingDraft(draft);

  /** As `targets/list` takes it. */
  async function list() {
    const [chosen] = file.files;
    return chosen ? { name: chosen.name, base64: await base64Of(chosen) } : { name: "URLs", text: urls.value };
  }

  /** A schedule alone means one page, and none means a crawl, so the depth follows the chosen kind instead. */
  function changes() {
    const { set, clear } = changesIn(controls);
    if (!depth.text && (kind === "crawl" ? hasSchedule() : !target)) {
      set.depth = kind === "crawl" ? "unlimited" : 0;
    }
    return { url: firstUrl(), set, clear: clear.filter((name) => !(name in set)) };
  }

  /** The body of a request that fetches the page. The API adds the stored settings, even for an edited URL. */
  function toFetch() {
    const { url, set, clear } = changes();
    const { notify: _, on_finish: __, ...settings } = set;
    return { target: { url, ...settings }, clear, editing: target?.url };
  }

  /** The sign-in page is asked for as a login would ask: plainly, and with the headers only on the watch's site. */
  function signInRequest(page) {
    const { target: given, clear, editing } = toFetch();
    const isOwnSite = !page || originOf(page) === originOf(given.url);
    const left = ["login", "steps", "method", "body", ...(isOwnSite ? [] : ["headers"])];
    const sent = { direct: given.direct, trust: given.trust, headers: isOwnSite ? given.headers : undefined };
    return { target: { url: page || given.url, ...sent }, clear: [...new Set([...clear, ...left])], editing };
  }

  function choose(chosen) {
    templateOf[kind] = template.text;
    template.text = templateOf[chosen] ?? "";
    if (kind === "crawl") crawlDepth = depth.text;
    kind = chosen;
    const isCrawl = kind === "crawl";
    depth.text = isCrawl && crawlDepth !== "0" ? crawlDepth : "";
    product.text = kind === "product" ? "true" : "";
    if (isCrawl && isIntervalOurs) every.text = "";
    if (!isCrawl && !hasSchedule()) [every.text, isIntervalOurs] = [USUAL_INTERVAL, true];
    if (!target) setParams({ kind });
    element.querySelector(`[name=kind][value=${kind}]`).checked = true;
    layOut();
  }

  function layOut() {
    const left = new Map(controls);
    const take = (names) => names.flatMap((name) => [left.get(name) ?? [], left.delete(name)][0]);
    const grid = (own) =>
      h(
        "div.controls",
        own.map(({ element }) => element),
      );
    const first = grid(take(KINDS[kind][2].split(" ")));
    const groups = GROUPS.map(([title, names]) => {
      const own = take(names ? names.split(" ") : [...left.keys()]);
      const open = own.some((each) => each.text && each !== product && each.text !== "0");
      return own.length > 0 && h("details.group", { open }, h("summary", title), grid(own));
    });
    const suggest = (text) => button(text, () => when.enter([...new Set([...when.value, text])].join("\n")));
    conditions.replaceChildren(...(CONDITIONS[kind] ?? []).map(suggest));
    fields.replaceChildren(listing.element, first, ...groups.filter(Boolean));
    describe();
  }

  function describe() {
    const text = (name) => controls.get(name).text;
    const times = [hasInterval() && `every ${every.text}`, cron.text && `on the schedule ${cron.text}`];
    const often = times.filter(Boolean).join(" or ") || "once";
    const follows = depth.text ? depth.text !== "0" : kind === "crawl";
    const most = text("max_pages") || schema.properties.max_pages["x-default"].toLocaleString("en");
    const pages = kind === "listing" ? "Reads the listing's pages" : "Fetches only the given page";
    const what = follows ? `Follows links to at most ${most} pages of each domain` : pages;
    const told = text("notify") ? "sent as alerts" : "shown here, and sent nowhere";
    const outcome = hasSchedule() ? `Changes are ${told}.` : "No change is looked for.";
    summary.textContent = `${what}, ${often}. ${outcome}`;
    submit.textContent = isSending
      ? "Saving…"
      : target
        ? "Save"
        : kind === "crawl"
          ? "Start crawling"
          : "Start watching";
    listing.element.hidden = kind !== "listing" || Boolean(template.text);
    for (const zone of zones) zone.textContent = `In ${timezone.text || (isZoneOurs ? ownZone() : "UTC")} time.`;
  }

  function complain(found) {
    problems.replaceChildren(...found.map((problem) => h("p", problemInWords(problem))));
    const named = found.flatMap(({ field }) => controls.get(field) ?? []);
    for (const each of controls.values()) each.input.ariaInvalid = named.includes(each) ? "true" : null;
    for (const { element } of named) element.closest("details")?.setAttribute("open", "");
    if (found.length) problems.scrollIntoView({ block: "nearest" });
    if (found.length) (named[0]?.input ?? problems).focus();
  }

  async function save() {
    const [edit, given] = [changes(), await list()];
    const isStoredFeed = storedKind === "listing" && !template.initial && edit.url === target.url;
    const ready = listing.element.hidden || isStoredFeed ? { warnings: [] } : await listing.toSave();
    if (!ready) {
      listing.element.scrollIntoView({ block: "nearest" });
      return toast("These are its items. If they look right, press the button again.");
    }
    const { drafted, warnings } = ready;
    if (drafted) {
      edit.set.template = drafted.name;
      edit.clear = edit.clear.filter((each) => each !== "template");
    }
    if (target) return saveEdit(target, edit, drafted);
    const saved = await saveNew({ ...given, settings: edit.set }, hasSchedule(), drafted);
    return saved && { ...saved, warnings: [...warnings, ...saved.warnings] };
  }

  function mistakes() {
    return [
      !file.files.length && !firstUrl() && { message: target ? "Give a URL." : "Give a URL, or choose a file." },
      file.files.length && firstUrl() && { message: "Give URLs or a file, not both." },
      target && urls.value.trim() !== firstUrl() && { message: "A target has one URL." },
      kind !== "crawl" &&
        !hasSchedule() && { field: "every", message: "a watch needs an interval, or a cron schedule" },
      hasInterval() &&
        cron.text && { field: "cron", message: "it takes the place of `every`, so empty one of the two" },
      ...[...controls.values()].map((each) => each.problem),
    ].filter(Boolean);
  }

  async function onsubmit(event) {
    event.preventDefault();
    complain(mistakes());
    if (mistakes().length) return;
    isSending = true;
    describe();
    const { data, error } = await settled(save());
    isSending = false;
    describe();
    if (error) complain(detailsOf(error));
    if (error && !element.isConnected) toast(`Not saved: ${error.message}\nThe form still has what you typed.`, 30);
    if (data) finish(data);
  }

  function finish({ done, warnings, next }) {
    const more = warnings.length > 3 ? [`…and ${counted(warnings.length - 3, "more warning")}.`] : [];
    toast([done, ...warnings.slice(0, 3), ...more].join("\n"), warnings.length ? 30 : 6);
    unsaved.delete(purpose);
    if (element.isConnected) location.hash = next;
  }

  function oninput({ target: input }) {
    unsaved.set(purpose, form);
    if (input === cron.input && isIntervalOurs) every.text = "";
    if (input === every.input) isIntervalOurs = false;
    if (input === timezone.input) isZoneOurs = false;
    if (isZoneOurs) timezone.text = ON_THE_CLOCK.some((name) => controls.get(name).text) ? ownZone() : "";
    describe();
    const isOtherPage = input === urls || input === file;
    if (isOtherPage) listing.draw();
    if (isOtherPage || ["select", "remove"].includes(input.name)) drawTrials();
  }

  function cancel() {
    unsaved.delete(purpose);
    history.back();
  }

  /** Each time that it is shown. */
  function open(templates) {
    names.replaceChildren(...templates.map(({ name }) => h("option", { value: name })));
    const asked = Object.hasOwn(KINDS, param("kind")) ? param("kind") : kind;
    if (!fields.firstChild && target) layOut();
    else if (!fields.firstChild || asked !== kind) choose(asked);
  }

  const kinds = Object.entries(KINDS).map(([name, [title, about]]) => {
    const radio = h("input", {
      type: "radio",
      name: "kind",
      value: name,
      checked: name === kind,
      onchange: () => choose(name),
    });
    return h("label", radio, h("strong", title), h("small", about));
  });
  const where = target
    ? h("div.control", h("label", { for: "urls" }, "URL"), urls)
    : h(
        "div.controls",
        h("div.control.lines", h("label", { for: "urls" }, "URLs"), urls, h("small", "One a line.")),
        h(
          "div.control.lines.upload",
          h("label", { for: "file" }, "Or a list"),
          file,
          h("small", "Text, CSV, Excel, JSON, YAML or OPML. Its own columns win over the settings below."),
        ),
      );
  const { panel, alertTest, draw: drawTrials } = trials(controls, draft, target, listing);
  template.input.setAttribute("list", "templates");
  controls.get("notify").element.append(alertTest);
  when.element.append(conditions);
  const element = h(
    "div.columns.even",
    { "data-key": "form" },
    h(
      "form.card.stack",
      { autocomplete: "off", spellcheck: "false", autocapitalize: "none", onsubmit, oninput },
      h("fieldset.kinds", h("legend.unseen", "What to do"), kinds),
      where,
      fields,
      names,
      problems,
      h("div.finish", summary, h("div.actions", button("Cancel", cancel), submit)),
    ),
    panel,
  );
  const form = { element, open };
  return form;
}
