// Trying the form's settings before they are saved: on the live page, on its past, and on the alert address.

import { post } from "../../core/api.js";
import { restartable } from "../../core/busy.js";
import { h, patch } from "../../core/dom.js";
import { Latest, settled } from "../../core/feed.js";
import { counted, shown } from "../../core/format.js";
import { inWords } from "../../core/wording.js";
import { eventItem } from "../events.js";
import { answered, button, card, notices } from "../parts.js";
import { previewReport } from "../preview.js";
import { revised } from "./drafted.js";
import { picker } from "./picker.js";

/** `draft` is the form's, and `target` the one that is edited, if any. `listing` may have an unsaved template. */
export function trials(controls, draft, target, listing) {
  const panel = h("div.stack.trials");
  const tested = h("div", { role: "status" });
  const [previewed, replayed] = [new Latest(draft.url, draw), new Latest(() => target.url, draw)];
  const pickCard = picker(controls, draft, (body) => postWithUrl("pick", body), draw);

  async function postWithUrl(path, body) {
    if (!body.target.url) throw new Error("Give a URL first.");
    return post(path, body);
  }

  const preview = () =>
    previewed.ask([draft.toFetch(), listing.revision()], async ([body, revision]) =>
      postWithUrl("preview", { ...body, template_source: await revised(revision) }),
    );

  function backtest() {
    const { set, clear } = draft.changes();
    const cleared = clear.map((name) => [name, controls.get(name).setting["x-default"]]);
    const rules = [...Object.entries(set), ...cleared].filter(([name]) => controls.get(name).setting["x-rule"]);
    replayed.ask({ url: target.url, ...Object.fromEntries(rules) }, (body) => post("page/backtest", body));
  }

  /** The form has only the mask of a stored address, which its target resolves. */
  async function testAlerts() {
    const { value, text, initial } = controls.get("notify");
    const stored = target && (text === initial || value.some((address) => address.endsWith("***")));
    const body = { ...(stored && { url: target.url }), ...(text !== initial && { notify: value }) };
    tested.replaceChildren(h("small", "Sending…"));
    const { data, error } = await settled(post("alerts/test", body));
    const line = ({ to, error: reason }) =>
      reason ? h("small.problems", `Not delivered to ${to}: ${reason}`) : h("small.sent", `Delivered to ${to}.`);
    tested.replaceChildren(...(data?.results.map(line) ?? [h("small.problems", error.message)]));
  }

  function past({ alerts, versions, notes }) {
    const unread = versions.filter((version) => version.problem);
    return [
      h("p", h("strong", `${counted(alerts, "alert")} from ${counted(versions.length, "version")}.`)),
      draft.url() !== target.url && h("small", `They are the versions of ${shown(target.url, 200)}.`),
      notices(unread.slice(0, 5).map(({ number, problem }) => `Version ${number}: ${problem}`)),
      h("ol.entries", versions.flatMap((version) => version.alerts.map((alert) => eventItem(alert))).reverse()),
      notes.map((note) => h("small", `Note: ${inWords(note)}.`)),
    ];
  }

  function draw() {
    const shownOr = ({ answer }, show, idle) =>
      h("div.stack", { "aria-live": "polite" }, answer ? answered(answer, show) : h("p.quiet", idle));
    const cards = () => [
      pickCard(),
      card(
        "Preview",
        button("Preview", restartable(preview)),
        shownOr(previewed, previewReport, "Fetch the page, and see what would be compared."),
      ),
      target &&
        card(
          "On past versions",
          button("Try the rules", restartable(backtest)),
          shownOr(replayed, past, "See which alerts these rules would have sent."),
        ),
    ];
    patch(panel, cards);
  }

  draw();
  return { panel, draw, alertTest: h("div.test", button("Send a test", testAlerts), tested) };
}
