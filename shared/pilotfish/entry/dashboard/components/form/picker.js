// Pointing at a part of a page, in its picture or among its lines. One answer of the API serves every click.

import { restartable } from "../../core/busy.js";
import { h } from "../../core/dom.js";
import { Latest } from "../../core/feed.js";
import { patternOf } from "../../core/patterns.js";
import { answered, button, card, notices } from "../parts.js";

const MOVES = { ArrowRight: "next", ArrowLeft: "previous", ArrowUp: "wider", ArrowDown: "narrower" };

/** Gives the function that draws its card. `draft` is the form's, and `fetchPage` answers as `pick` does. */
export function picker(controls, draft, fetchPage, redraw) {
  const [select, remove, ignore, render] = ["select", "remove", "ignore", "render"].map((name) => controls.get(name));
  const latest = new Latest(draft.url, redraw);
  let picture, size, chosen, hovered, narrowest;
  let [sought, said] = ["", ""];
  const places = () => latest.answer.data.places;

  const load = restartable(() => latest.ask(draft.toFetch(), fetchPage, take));

  function take({ data }) {
    URL.revokeObjectURL(picture);
    picture = data?.picture && URL.createObjectURL(jpegOf(data.picture));
    size = chosen = hovered = undefined;
    said = "";
  }

  function choose(place) {
    if (!place) return;
    [chosen, narrowest, said] = [place, place, ""];
    redraw();
  }

  function move(where) {
    const isStop = (place) => place.is_line && (!picture || place.box);
    const index = places().indexOf(chosen);
    if (!chosen || where === "next")
      choose(
        places()
          .slice(index + 1)
          .find(isStop),
      );
    else if (where === "previous") choose(places().slice(0, index).findLast(isStop));
    else if (where === "wider") chosen = parentOf(chosen) ?? chosen;
    else chosen = lineage(narrowest).find((each) => parentOf(each) === chosen) ?? chosen;
    said = "";
    redraw();
    document.querySelector(".box.chosen")?.scrollIntoView({ block: "nearest" });
  }

  const parentOf = (place) => places()[place.parent];
  const lineage = (place) => (place ? [place, ...lineage(parentOf(place))] : []);

  /** The smallest under the pointer. Of equals the innermost, which comes last. */
  function placeAt({ currentTarget, clientX, clientY }) {
    const frame = currentTarget.getBoundingClientRect();
    const [x, y] = [clientX - frame.left, clientY - frame.top].map((each) => (each * size[0]) / frame.width);
    const holds = ([left, top, width, height]) => x >= left && x <= left + width && y >= top && y <= top + height;
    const area = ({ box }) => box[2] * box[3];
    return places()
      .filter(({ box }) => box && holds(box))
      .sort((a, b) => area(b) - area(a))
      .at(-1);
  }

  /** Turns rendering on if a script writes the chosen part, and says so. */
  function renderIfNeeded() {
    if (!chosen.needs_browser || render.text === "always") return "";
    render.enter("always");
    return " A script writes it, so each check will use a browser.";
  }

  // Elements are taken out before the part is looked for, so one outside it would shift its position.
  const goesByPosition = (selector) => selector.includes(":nth-");
  const isInside = (place, selector) => lineage(parentOf(place)).some((each) => each.selector === selector);

  function watch() {
    const { selector } = chosen;
    const isKept = (rule) => places().some((place) => place.selector === rule && isInside(place, selector));
    if (goesByPosition(selector)) remove.enter(remove.value.filter(isKept).join("\n"));
    select.enter(selector);
    said = `Only this is compared.${renderIfNeeded()}`;
    redraw();
  }

  function leaveOut() {
    const [control, rule] = isElement(chosen) ? [remove, chosen.selector] : [ignore, patternFor(chosen)];
    if (isElement(chosen) && goesByPosition(select.text) && !isInside(chosen, select.text)) {
      said = "Only the watched part is compared, and this is not inside it.";
    } else if (!rule) {
      said = "No rule tells this from the page's other numbers. Watch only the part that matters instead.";
    } else {
      control.enter([...new Set([...control.value, rule])].join("\n"));
      said = `It is left out.${renderIfNeeded()}`;
    }
    redraw();
  }

  function watchAll() {
    select.enter("");
    said = "The whole page is compared.";
    redraw();
  }

  function putBack() {
    remove.enter(remove.value.filter((selector) => selector !== chosen.selector).join("\n"));
    said = "It is back.";
    redraw();
  }

  const isElement = ({ selector }) => selector && !selector.startsWith("$");
  const isWatchedPart = (place) => place.selector === select.text;
  const isLeftOut = (place) => remove.value.includes(place.selector);

  function box(place, kind) {
    if (!place?.box || !size) return null;
    const [left, top, width, height] = place.box.map((each, at) => (100 * each) / size[at % 2]);
    return h(`span.box.${kind}`, { style: `left: ${left}%; top: ${top}%; width: ${width}%; height: ${height}%` });
  }

  function pictured() {
    const onload = ({ target }) => ((size = [target.naturalWidth, target.naturalHeight]), redraw());
    const hover = (place) => hovered !== (hovered = place) && redraw();
    const pointer = size && {
      onclick: (event) => choose(placeAt(event)),
      onpointermove: (event) => hover(placeAt(event)),
      onpointerleave: () => hover(undefined),
    };
    const onkeydown = (event) => {
      if (!(event.key in MOVES)) return;
      event.preventDefault();
      move(MOVES[event.key]);
    };
    const leftOut = remove.value;
    return h(
      "div.picture",
      {
        tabindex: 0,
        role: "group",
        "aria-label": "The page. The arrow keys move among its parts",
        "data-key": "picture",
        onkeydown,
      },
      h(
        size ? "div.sized" : "div",
        { ...pointer },
        h("img", { src: picture, alt: "", draggable: "false", onload }),
        places()
          .filter((place) => leftOut.includes(place.selector))
          .map((place) => box(place, "bad")),
        box(places().find(isWatchedPart), "good"),
        box(hovered, "hovered"),
        box(chosen, "chosen"),
      ),
    );
  }

  function lines() {
    const isFound = (place) => place.is_line && place.text.toLowerCase().includes(sought.trim().toLowerCase());
    const option = (place, value) =>
      isFound(place) && h("option", { value, selected: place === narrowest }, place.text);
    const search = ({ target }) => ((sought = target.value), redraw());
    const onchange = ({ target }) => {
      choose(places()[target.value]);
      document.querySelector(".box.chosen")?.scrollIntoView({ block: "nearest" });
    };
    return h(
      "details",
      { open: !picture, "data-key": `lines ${Boolean(picture)}` },
      h("summary", "Choose among its lines"),
      h(
        "div.stack.tight",
        h("input", {
          type: "search",
          placeholder: "Text on the page",
          "aria-label": "Text on the page",
          value: sought,
          oninput: search,
        }),
        h("select.lines", { size: 9, "aria-label": "The page's lines", onchange }, places().map(option)),
      ),
    );
  }

  function choice() {
    if (!chosen)
      return h(
        "p.quiet",
        picture ? "Click a part of the page, or move among them with the arrow keys." : "Choose a line.",
      );
    const lasts = chosen.stable ? "" : " goes by position, so it may not last";
    return [
      h("p.clamped", h("bdi", chosen.text)),
      chosen.selector && h("small", h("code", chosen.selector), lasts),
      h("p.sent", said),
    ];
  }

  function actions() {
    // A disabled button would lose the keyboard's focus.
    const action = (text, run, isPossible, more) =>
      button(text, () => isPossible && run(), { "aria-disabled": String(!isPossible), ...more });
    return h(
      "div.actions",
      action("Wider", () => move("wider"), chosen && parentOf(chosen)),
      action("Narrower", () => move("narrower"), chosen !== narrowest),
      chosen && isLeftOut(chosen) ? action("Put this back", putBack, true) : action("Leave this out", leaveOut, chosen),
      chosen && isWatchedPart(chosen)
        ? action("Watch it all", watchAll, true)
        : action("Watch only this", watch, chosen?.selector, { class: "primary" }),
    );
  }

  const found = ({ why_no_picture: reason, truncated }) => [
    notices([
      reason && `There is no picture: ${reason}.`,
      truncated && "The page goes on. Only its first parts can be picked.",
    ]),
    picture && pictured(),
    lines(),
    h("div.stack.tight.inset", { "data-key": "choice" }, h("div", { role: "status" }, choice()), actions()),
  ];

  return () =>
    card(
      "Pick on the page",
      button(latest.answer?.data ? "Fetch it again" : "Show the page", load),
      h(
        "div.stack.tight",
        latest.answer
          ? answered(latest.answer, found)
          : h("p.quiet", "Point at what to watch, or at what to leave out."),
      ),
    );
}

/** For a line that is no element. A member of JSON goes by its name, and bare digits would match every number. */
function patternFor({ selector, text }) {
  const name = selector?.match(/(?:\.|\[["'])([^.[\]"']+)(?:["']\])?$/)?.[1];
  if (name) return `"${name.replace(/[\\^$*+?(){}|]/g, "\\$&")}": .*`;
  return /\p{L}/u.test(text) ? patternOf(text) : "";
}

const jpegOf = (base64) =>
  new Blob([Uint8Array.from(atob(base64), (each) => each.charCodeAt(0))], { type: "image/jpeg" });
