// Mending a watch from its page: ignoring a change, adding the rules that its past proves, and repairing its selector.

import { editTargets } from "../core/actions.js";
import { href } from "../core/address.js";
import { post } from "../core/api.js";
import { h } from "../core/dom.js";
import { askedOnce, settled } from "../core/feed.js";
import { counted, number, shown } from "../core/format.js";
import { patternOfChange } from "../core/patterns.js";
import { may } from "../core/role.js";
import { reporting, toast } from "../core/toast.js";
import { labelOf } from "../core/wording.js";
import { answered, button, card, linkButton } from "./parts.js";

const LINES_OFFERED = 10;
const VERSIONS_FOR_NOISE = 4; // it takes three changes to prove any

/** Gives the functions that draw each offer. `reload` reads the page's story again. */
export function mending(redraw, reload) {
  const ask = askedOnce(redraw);
  const added = new Set();
  let trial; // the line that is about to be ignored, its pattern, and what that does to the past

  const addRule = (target, setting, value) =>
    reporting("add the rule", async () => {
      await post("noise/apply", { targets: [target.url], [setting]: [value] });
      added.add(value);
      trial = undefined;
      toast(`Added to “${labelOf(setting)}”. Edit shows it.`);
      reload();
    });

  function repair(page, target) {
    if (!target?.reason || !may("write")) return null;
    const { selector, text } = page.repair ?? {};
    const use = reporting("repair it", async () => {
      await editTargets([target.url], { set: { select: selector } });
      toast("Repaired. It is being checked again.");
      reload();
    });
    const offer =
      selector && selector !== target.select && button(`Watch “${shown(text, 30)}” instead`, use, { class: "primary" });
    return h(
      "div.actions.start",
      { "data-key": "repair" },
      offer,
      linkButton("Mend its settings", href("edit", target.url)),
    );
  }

  function noise(page, target) {
    if (!isCompared(page, target) || page.versions.length < VERSIONS_FOR_NOISE) return null;
    // It reads every version, so it is asked once for each visit to this screen.
    const { data } = ask("noise", () => post("noise", { targets: [target.url] }));
    const entry = ({ setting, value, example, alerts, quiet_alone: quiet }) =>
      h(
        "li",
        h(
          "header",
          h("code", value),
          button(setting === "remove" ? "Leave it out" : "Ignore it", addRule(target, setting, value)),
        ),
        example.length > 0 && h("bdi", example.join(" → ")),
        h("small", `${number(quiet)} of its ${counted(alerts, "past alert")} would not have been sent.`),
      );
    const rules = data?.rules.filter(({ value }) => !added.has(value)) ?? [];
    return rules.length > 0 && card("Noise", "what changes at nearly every check", h("ol.entries", rules.map(entry)));
  }

  async function tryOut(target, key, pattern) {
    const own = (trial = { key, pattern, answer: {} });
    redraw();
    const past = (ignore) => post("page/backtest", { url: target.url, ignore });
    own.answer = await settled(Promise.all([past(target.ignore), past([...target.ignore, pattern])]));
    redraw();
  }

  function trialOf(target) {
    const onchange = ({ target: input }) => tryOut(target, trial.key, input.value);
    const proof = ([now, then]) =>
      h(
        "small",
        `${number(now.alerts - then.alerts)} of its ${counted(now.alerts, "past alert")} would not have been sent.`,
      );
    return h(
      "div.stack.tight.inset",
      h(
        "label",
        "Text that matches this is ignored",
        h("input", { value: trial.pattern, spellcheck: "false", onchange }),
      ),
      h("div", { role: "status" }, answered(trial.answer, proof)),
      h(
        "div.actions",
        button("Add the rule", () => addRule(target, "ignore", trial.pattern)(), { class: "primary" }),
      ),
    );
  }

  /** For the parts that `page/diff` gives. */
  function ignoring(page, target, parts) {
    if (!isCompared(page, target)) return null;
    const entry = ([before, after], index) => {
      const [key, pattern] = [`${index} ${before} ${after}`, patternOfChange(before, after)];
      const toggle = () => (trial?.key === key ? ((trial = undefined), redraw()) : tryOut(target, key, pattern));
      const offer = target.ignore.includes(pattern)
        ? h("span.quiet", "Ignored")
        : button("Ignore this", toggle, { "aria-expanded": String(trial?.key === key) });
      return h(
        "li",
        h("header", h("bdi", shown(after.trim() || before, 90)), offer),
        trial?.key === key && trialOf(target),
      );
    };
    return h("ol.entries.changed-lines", changedLines(parts).slice(0, LINES_OFFERED).map(entry));
  }

  return { repair, noise, ignoring };
}

/** Whether the caller may change how its text is compared. A template's fields are not text. */
const isCompared = (page, target) => may("write") && target && !page.has_items && !target.template && !target.product;

/** Each as it was and as it is. */
function changedLines(parts) {
  const lines = [["", ""]];
  for (const { change, text } of parts) {
    (change === "skipped" ? "\n" : text).split("\n").forEach((piece, at) => {
      if (at > 0) lines.push(["", ""]);
      if (change !== "added") lines.at(-1)[0] += piece;
      if (change !== "removed") lines.at(-1)[1] += piece;
    });
  }
  return lines.filter(([before, after]) => before.trim() !== after.trim());
}
