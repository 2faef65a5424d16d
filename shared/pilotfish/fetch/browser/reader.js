// Reads and scrolls one frame. It runs in a world of its own, where the page cannot have changed what it calls.
globalThis.pilotfish ??= (() => {
  const closedRoots = new WeakMap(); // by host
  const frameIds = new WeakMap(); // by <iframe>, for those whose content is part of the page

  const childrenOf = (node, withClosed = true) => {
    const slotted = node instanceof HTMLSlotElement ? node.assignedNodes() : [];
    return slotted.length ? slotted : (node.shadowRoot ?? ((withClosed && closedRoots.get(node)) || node)).childNodes;
  };

  const elements = (node = document, found = []) => {
    for (const child of childrenOf(node))
      if (child.nodeType === Node.ELEMENT_NODE) {
        found.push(child);
        elements(child, found);
      }
    return found;
  };

  // Null while it loads, and then a number that changes with its text and its links.
  const progress = () => {
    let hash = 1;
    const visit = node => {
      const text = node instanceof Text ? node.data : node instanceof HTMLAnchorElement ? node.href : "";
      for (let at = 0; at < text.length; at++) hash = (hash * 31 + text.charCodeAt(at)) | 0;
      hash = (hash + 1) | 0;
      if (node.localName !== "script" && node.localName !== "style") childrenOf(node).forEach(visit);
    };
    if (document.readyState === "loading" || !/^(http|about:srcdoc)/.test(location.href)) return null;
    visit(document);
    return hash;
  };

  // Style sheets

  const UNSTYLED = new Set(["html", "head", "body", "script", "style", "template", "title", "dialog"]);
  const PANEL = /(^|[\s_-])(tab-?(pane|panel|content)|accordion|collapse|collapsible|carousel|slide)($|[\s_-])/i;
  const FOLDING = /(^|[\s_-])(tabs?|tabbed|faq|answer|panel|toggle|spoiler|more|details)($|[\s_-])/i;
  const POPUP = /modal|dialog|pop-?up|overlay|tooltip|cookie|consent|menu|drawer|toast|alert|error/i;
  const PROSE_CHARACTERS = 80;
  const namesOf = element => ["class", "id", "role"].map(name => element?.getAttribute(name) ?? "").join(" ");

  const controlledIds = () => {
    const names = ["aria-controls", "data-target", "data-bs-target", "href"];
    const controls = document.querySelectorAll('[aria-controls], [data-target], [data-bs-target], a[href^="#"]');
    const ids = [...controls].flatMap(control => names.flatMap(name => control.getAttribute(name)?.split(/[#\s]/)));
    return new Set(ids.filter(Boolean));
  };

  // A tab, accordion or slide by its own markup. A click shows it, so it counts as shown.
  const isPanel = (element, controlled) =>
    !POPUP.test(namesOf(element)) && (PANEL.test(namesOf(element)) || controlled.has(element.id));

  // It may be one, going by its length or its neighbours. That is enough for Markdown to keep it.
  const isFolded = (element, text) =>
    !POPUP.test(namesOf(element)) &&
    (text.length >= PROSE_CHARACTERS ||
      [element, element.parentElement].some(each => FOLDING.test(namesOf(each)) || PANEL.test(namesOf(each))) ||
      element.previousElementSibling?.matches("h2, h3, h4, h5, h6, dt, [aria-expanded]"));

  const isInvisible = (element, style) =>
    style.visibility !== "visible" &&
    (!element.parentElement || getComputedStyle(element.parentElement).visibility === "visible") &&
    !elements(element).some(inner => getComputedStyle(inner).visibility === "visible");

  // Writes what the sheets say of `element` into the inline style of its copy, where the readers look.
  const inlineStyle = (element, made, controlled) => {
    if (UNSTYLED.has(element.localName)) return;
    const style = getComputedStyle(element);
    const add = rule => made.setAttribute("style", [made.getAttribute("style"), rule].filter(Boolean).join(";"));
    if (style.textDecorationLine.includes("line-through") && !element.matches("del, s, strike"))
      add("text-decoration:line-through");
    const saysHidden = element.hidden === true || element.style?.display === "none";
    if (style.display !== "none" && !isInvisible(element, style)) {
      if (saysHidden) add(`display:${style.display}`);
    } else if (!saysHidden && !isPanel(element, controlled)) {
      const text = made.textContent.replace(/\s+/g, " ").trim();
      if (!text && !made.matches("input:not([type=hidden]), :has(input)")) return;
      add("display:none");
      if (isFolded(element, text)) made.setAttribute("data-pilotfish-folded", "");
    }
  };

  // Snapshots

  const NOT_FROM_FRAMES = "script, style, link, meta:not([itemprop]), base, title";

  const renamed = (element, name) => {
    const made = element.ownerDocument.createElement(name);
    for (const attribute of element.attributes) made.setAttributeNode(attribute.cloneNode());
    while (element.firstChild) made.appendChild(element.firstChild);
    return made;
  };

  // The comment is where the frame's own snapshot goes. Its id and class let a selector name the content.
  const withContent = (frame, made) => {
    const holder = made.ownerDocument.createElement("pilotfish-frame");
    for (const name of ["id", "class"]) if (frame.hasAttribute(name)) holder.setAttribute(name, frame.getAttribute(name));
    const content = made.ownerDocument.createElement("div");
    content.append(made.ownerDocument.createComment(frameIds.get(frame)));
    holder.append(made.localName === "frame" ? renamed(made, "iframe") : made, content);
    return holder;
  };

  const isFrameShown = (frame, controlled) => {
    if (frame.checkVisibility({visibilityProperty: true})) return frame.offsetWidth > 5 && frame.offsetHeight > 5;
    for (let above = frame.parentElement; above; above = above.parentElement)
      if (above.role === "tabpanel" || isPanel(above, controlled)) return true;
    return false;
  };

  const markBox = (element, made) => {
    const {left, top, right, bottom} = element.getBoundingClientRect();
    const [x, y] = [Math.max(0, left + scrollX), Math.max(0, top + scrollY)];
    const box = [x, y, right + scrollX - x, bottom + scrollY - y].map(Math.round);
    const isSeen = box[2] > 1 && box[3] > 1 && element.checkVisibility({visibilityProperty: true});
    made.setAttribute("data-pilotfish-box", isSeen ? box.join(" ") : "");
  };

  // With shadow roots in place and without <noscript>. Only `isWhole` adds closed roots, frames and styles.
  const copyOf = (top, isWhole, withBoxes = false) => {
    const inert = document.implementation.createHTMLDocument();
    const controlled = isWhole && controlledIds();
    const copy = node => {
      const made = inert.importNode(node, node instanceof HTMLTemplateElement);
      for (const child of childrenOf(node, isWhole)) if (child.localName !== "noscript") made.appendChild(copy(child));
      if (!isWhole || node.nodeType !== Node.ELEMENT_NODE) return made;
      if (node instanceof HTMLTemplateElement) made.removeAttribute("shadowrootmode"); // the browser left it inert
      if (frameIds.has(node) && isFrameShown(node, controlled)) return withContent(node, made);
      if (node instanceof HTMLFrameSetElement) return renamed(made, node === document.body ? "body" : "div");
      inlineStyle(node, made, controlled);
      if (withBoxes) markBox(node, made);
      return made;
    };
    return copy(top);
  };

  const pageHtml = (url, most, isWhole, metas, withBoxes) => {
    if (!document.documentElement) return "";
    const root = copyOf(document.documentElement, isWhole, withBoxes);
    const head = root.querySelector("head");
    const make = (name, values) => Object.assign(root.ownerDocument.createElement(name), values);
    // After pushState its links are relative to another address.
    if (new URL(".", document.baseURI).href !== new URL(".", url).href && !root.querySelector("base[href]"))
      head?.prepend(make("base", {href: document.baseURI}));
    for (const [name, content] of Object.entries(metas)) head?.append(make("meta", {name, content}));
    const html = (document.doctype ? "<!DOCTYPE html>" : "") + root.outerHTML;
    return html.length > most ? null : html;
  };

  // The body, as it can stand inside another page.
  const frameHtml = most => {
    if (!document.body) return "";
    const body = copyOf(document.body, true);
    for (const element of body.querySelectorAll(NOT_FROM_FRAMES)) element.remove();
    for (const main of body.querySelectorAll("main")) main.replaceWith(renamed(main, "div"));
    for (const main of body.querySelectorAll("[role=main]")) main.removeAttribute("role");
    for (const name of ["href", "src", "action"])
      for (const element of body.querySelectorAll(`[${name}]`))
        try {
          element.setAttribute(name, new URL(element.getAttribute(name), document.baseURI).href);
        } catch {} // it is no URL in the page either
    const html = body.innerHTML;
    return html.length > most ? null : html;
  };

  // Scrolling

  const MOST_STEPS = 40; // for one box; a longer one takes larger steps
  const MOST_BOXES = 3;
  const SMALLEST_BOX = 100;
  const scrolled = new Map(); // where each box began
  let [hasAsked, timersEnd] = [false, 0];
  addEventListener("pilotfish-request", () => (hasAsked = true));
  addEventListener("pilotfish-timer", ({detail}) => (timersEnd = Math.max(timersEnd, performance.now() + detail + 50)));

  // Observers are told after the frame is drawn. A frame that is out of sight is never drawn.
  const drawn = () =>
    new Promise(resolve => {
      requestAnimationFrame(() => setTimeout(() => setTimeout(resolve)));
      setTimeout(resolve, globalThis === top ? 1000 : 100);
    });

  const boxes = () => {
    const page = document.scrollingElement ?? document.documentElement;
    const scrolls = box =>
      box !== page &&
      box.clientHeight >= SMALLEST_BOX &&
      box.scrollHeight > box.clientHeight &&
      /auto|scroll/.test(getComputedStyle(box).overflowY);
    const area = box => box.clientWidth * box.clientHeight;
    const inner = elements().filter(scrolls).sort((one, other) => area(other) - area(one));
    return page ? [page, ...inner.slice(0, MOST_BOXES)] : [];
  };

  const size = () => elements().length;

  // Goes on down, a screen at a time. It stops when the page asks for more or grows, so that one call loads
  // one batch, however fast the site is. Returns whether it reached the end.
  const scrollDown = async site => {
    if (matchMedia("(scripting: none)").matches) return true; // in a sandbox, where no timer would fire
    [hasAsked, timersEnd] = [false, 0];
    for (const frame of document.querySelectorAll("iframe[loading=lazy][src]"))
      if (`.${URL.parse?.(frame.src)?.hostname}`.endsWith(`.${site}`)) [frame.loading, hasAsked] = ["eager", true];
    if (hasAsked) return false;
    const all = boxes();
    let hasMoved = false;
    for (const box of all) {
      const height = box.scrollHeight;
      const step = Math.max(box.clientHeight, height / MOST_STEPS);
      if (!scrolled.has(box)) scrolled.set(box, box.scrollTop);
      for (let steps = 0; steps <= MOST_STEPS; steps++) {
        const before = box.scrollTop;
        box.scrollTo({top: before + step, behavior: "instant"});
        if (box.scrollTop <= before) break;
        hasMoved = true;
        await drawn();
        if (hasAsked || box.scrollHeight !== height) return false;
      }
    }
    if (!hasMoved) {
      document.dispatchEvent(new Event("scroll", {bubbles: true})); // a list that is shorter than the screen
      await drawn();
    }
    return true;
  };

  // A list that keeps only the rows in sight then shows its first ones again.
  const scrollBack = async () => {
    const moved = [...scrolled].filter(([box, top]) => box.scrollTop !== top);
    for (const [box, top] of moved) box.scrollTo({top, behavior: "instant"});
    if (moved.length) await drawn();
    return moved.length > 0;
  };

  return {
    progress,
    pageHtml,
    frameHtml,
    size,
    scrollDown,
    scrollBack,
    scrollWork: () => ({size: size(), hasAsked, hasTimer: performance.now() < timersEnd}),
    typedInto: new WeakSet(), // by steps
    rootOf: host => host.shadowRoot ?? closedRoots.get(host),
    localItems: () => [origin, {...localStorage}],
    addClosedRoot: root => void closedRoots.set(root.host, root),
    addFrame: (element, id) => void frameIds.set(element, id),
  };
})();
