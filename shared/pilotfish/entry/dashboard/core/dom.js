// Building and updating the page. Strings only ever become text nodes, never markup.

import { isWorking, oneAtATime } from "./busy.js";

const STARTS_WORK = { button: "onclick", form: "onsubmit" };
const SVG_TAGS = new Set(["svg", "g", "rect", "line", "path", "title"]);

// A view makes a form once, with a key, and names it in each drawing. To move it there would take the
// focus from it, so while a drawing is made, an element that is on the page is named by a stand-in.
const originals = new WeakMap(); // by stand-in
let isDrawing = false;
const handlers = new WeakMap(); // by element, the names of those that it was given

/** An element, as in h("p.quiet", { title: "…" }, "text"). Null, undefined and false are left out. */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = SVG_TAGS.has(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  if (classes.length) element.setAttribute("class", classes.join(" "));
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  handlers.set(element, Object.keys(attributes).filter(isHandler));
  for (const [name, value] of Object.entries(attributes)) {
    if (isHandler(name)) element[name] = (value && STARTS_WORK[tag] === name ? oneAtATime(value) : value) || null;
    else if (isGiven(value)) setAttribute(element, name, value);
  }
  element.append(...children.flat(Infinity).filter((child) => isGiven(child) && child !== "").map(orStandIn));
  return element;
}

/** Shows what `draw` returns. It changes only what differs, which keeps the focus, the selection and what is typed. */
export function patch(parent, draw) {
  const wasDrawing = isDrawing;
  let wanted;
  isDrawing = true;
  try {
    wanted = draw().flat().filter(Boolean).map(orStandIn);
  } finally {
    isDrawing = wasDrawing;
  }
  updateChildren(parent, wanted);
}

function orStandIn(node) {
  if (!isDrawing || !node.isConnected) return node;
  const standIn = document.createElement("template");
  originals.set(standIn, node);
  return standIn;
}

function withOriginals(fresh) {
  for (const standIn of fresh.querySelectorAll?.("template") ?? []) standIn.replaceWith(originals.get(standIn));
  return fresh;
}

function updateChildren(parent, wanted) {
  const keyed = new Map([...parent.children].filter(keyOf).map((child) => [keyOf(child), child]));
  const unkeyed = [...parent.childNodes].filter((child) => !keyOf(child));
  const nodes = wanted.map((fresh) => {
    if (originals.has(fresh)) return originals.get(fresh);
    const old = keyOf(fresh) ? keyed.get(keyOf(fresh)) : unkeyed.shift();
    keyed.delete(keyOf(fresh));
    return old?.nodeName === fresh.nodeName ? update(old, fresh) : withOriginals(fresh);
  });
  const kept = new Set(nodes);
  for (const child of [...parent.childNodes]) if (!kept.has(child)) child.remove();
  nodes.forEach((node, index) => {
    if (parent.childNodes[index] !== node) parent.insertBefore(node, parent.childNodes[index] ?? null);
  });
}

/** Runs a change, and slides each [data-glide] element that it moves to another list. */
export function gliding(root, change) {
  const places = () =>
    [...root.querySelectorAll("[data-glide]")].map((element) => [element.dataset.glide, element]);
  const before = new Map(places().map(([name, old]) => [name, [old, old.getBoundingClientRect()]]));
  change();
  if (matchMedia("(prefers-reduced-motion: reduce)").matches) return;
  for (const [name, element] of places()) {
    const [old, from] = before.get(name) ?? [element];
    if (old === element) continue;
    const to = element.getBoundingClientRect();
    const translate = [`${from.left - to.left}px ${from.top - to.top}px`, "0 0"];
    element.animate({ translate, zIndex: [2, 2] }, { duration: 900, easing: "ease-in-out" });
  }
}

function update(old, fresh) {
  if (old === fresh) return old;
  if (old.nodeType === Node.TEXT_NODE) {
    if (old.data !== fresh.data) old.data = fresh.data;
    return old;
  }
  for (const name of old.getAttributeNames()) {
    if (name !== "open" && !fresh.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (name !== "open" && old.getAttribute(name) !== value) setAttribute(old, name, value);
  }
  if (isWorking(old) && old.matches("button")) old.ariaDisabled = "true";
  for (const name of [old, fresh].flatMap((each) => handlers.get(each) ?? [])) old[name] = fresh[name];
  handlers.set(old, handlers.get(fresh));
  const { value, checked } = fresh;
  updateChildren(old, [...fresh.childNodes]);
  // Once a control has been used, its attributes no longer say what it shows.
  if (old.matches("[type=checkbox], [type=radio]")) old.checked = checked;
  else if (old.matches("input, select, textarea") && old !== document.activeElement) old.value = value;
  return old;
}

function setAttribute(element, name, value) {
  if (name === "style")
    element.style.cssText = value; // the security policy refuses the attribute
  else element.setAttribute(name, value === true ? "" : value);
}

const keyOf = (node) => node.dataset?.key;
const isHandler = (name) => name.startsWith("on");
const isGiven = (value) => value !== null && value !== undefined && value !== false;
