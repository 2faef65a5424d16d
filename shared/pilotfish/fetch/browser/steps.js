// Finds the element that a step names, and where to click it. It adds to reader.js, in the same world.
(() => {
  const NOT_TYPED = new Set(["date", "time", "datetime-local", "month", "week", "color", "range"]);
  const NOT_FILLED = new Set(["checkbox", "radio", "file", "button", "submit", "reset", "image"]);
  const SPOTS = [0.5, 0.1, 0.9];
  let found; // the element of the step in progress
  let clicked; // that, or its label
  let hasChanged; // a <select> has taken the key

  const roots = (root = document) => [
    root,
    ...[...root.querySelectorAll("*")].flatMap(host => (pilotfish.rootOf(host) ? roots(pilotfish.rootOf(host)) : [])),
  ];

  const matches = selector => {
    if (!selector.startsWith("xpath:")) return roots().flatMap(root => [...root.querySelectorAll(selector)]);
    const result = document.evaluate(selector.slice(6), document, null, XPathResult.ORDERED_NODE_SNAPSHOT_TYPE);
    const nodes = Array.from({length: result.snapshotLength}, (_, at) => result.snapshotItem(at));
    return nodes.map(node => (node instanceof Element ? node : node.parentElement)).filter(Boolean);
  };

  const isVisible = element =>
    getComputedStyle(element).display === "contents"
      ? [...element.children].some(isVisible)
      : element.checkVisibility({visibilityProperty: true}) &&
        [...element.getClientRects()].some(box => box.width > 0 && box.height > 0);

  // A styled checkbox is hidden, and a person clicks its label.
  const handlesOf = element => [element, ...(element.labels ?? [])].filter(isVisible);

  const elementAt = (x, y) => {
    let hit = document.elementFromPoint(x, y);
    for (let inner; hit && (inner = pilotfish.rootOf(hit)?.elementFromPoint(x, y)) && inner !== hit; ) hit = inner;
    return hit;
  };

  const isOn = (element, x, y) => {
    const hit = elementAt(x, y);
    for (let node = hit; node; node = node.assignedSlot ?? node.parentNode ?? node.host) if (node === element) return true;
    // Slotted text is hit as its host.
    return hit === element.getRootNode().host && element.getRootNode().elementsFromPoint(x, y).includes(element);
  };

  const pointOn = element => {
    for (const box of element.getClientRects()) {
      const [left, top] = [Math.max(box.left, 0), Math.max(box.top, 0)];
      const [width, height] = [Math.min(box.right, innerWidth) - left, Math.min(box.bottom, innerHeight) - top];
      const points = SPOTS.flatMap(across => SPOTS.map(down => [left + across * width, top + down * height]));
      const point = width > 0 && height > 0 && points.find(([x, y]) => isOn(element, x, y));
      if (point) return point;
    }
    return null;
  };

  const spaced = text => text.replace(/\s+/g, " ").trim(); // a label often has no-break spaces

  const optionFor = value => {
    const options = [...found.options].filter(option => !option.matches(":disabled"));
    return options.find(option => option.value === value) ?? options.find(option => spaced(option.label) === spaced(value));
  };

  const misfit = (element, kind) => {
    if (kind === "select" && !(element instanceof HTMLSelectElement)) return "no select";
    const isInput = element.matches("input, textarea") && !NOT_FILLED.has(element.type);
    if (kind === "fill" && !isInput && !element.isContentEditable) return "no input";
    return element.matches(":disabled, [aria-disabled=true]") || (kind === "fill" && element.readOnly) ? "disabled" : "";
  };

  // The first match that a person could use, with a point on it, or else why there is none.
  const locate = (kind, selector) => {
    let [all, state] = [[], "absent"];
    try {
      all = matches(selector);
    } catch {
      return {state: "invalid"};
    }
    if (kind === "wait") return {state: all.some(isVisible) ? "ready" : all.length ? "hidden" : state};
    for (const element of all) {
      const handles = handlesOf(element);
      const why = handles.length ? misfit(element, kind) : "hidden";
      for (const handle of why ? [] : handles) {
        if (!pointOn(handle)) handle.scrollIntoView({block: "center", inline: "center", behavior: "instant"});
        const point = pointOn(handle);
        if (!point) continue;
        [found, clicked] = [element, handle];
        return {state: "ready", point, isPassword: element.type === "password", url: origin};
      }
      if (state === "absent" || state === "hidden") state = why || "covered";
    }
    return {state};
  };

  // Where a point of an <iframe>'s content is in this document. Null if something covers it.
  const pointInFrame = (frame, x, y) => {
    const [box, style] = [frame.getBoundingClientRect(), getComputedStyle(frame)];
    const scale = box.width / frame.offsetWidth;
    const point = [
      box.left + (frame.clientLeft + parseFloat(style.paddingLeft) + x) * scale,
      box.top + (frame.clientTop + parseFloat(style.paddingTop) + y) * scale,
    ];
    if (isOn(frame, ...point)) return point;
    frame.scrollIntoView({block: "nearest", behavior: "instant"});
    return null;
  };

  // Whether the mouse has arrived. No second tab is read, so a link or form that would open one stays in this.
  const isUnderMouse = () => {
    for (const opener of [clicked.closest("a, area"), found.form]) if (opener?.target === "_blank") opener.target = "_top";
    return clicked.matches(":hover:nth-child(n)"); // in quirks mode, :hover alone matches only links
  };

  const tellOfChange = () => {
    for (const name of ["input", "change"]) found.dispatchEvent(new Event(name, {bubbles: true, composed: true}));
  };

  // Selects what is there, so that typing replaces it. False if the keys would go to another element.
  const focus = () => {
    pilotfish.typedInto.add(found);
    found.focus();
    if (found.isContentEditable) getSelection().selectAllChildren(found);
    else found.select?.();
    return found.matches(":focus") || (found.isContentEditable && found.closest(":focus") !== null);
  };

  // A date or a colour has a picker, whose keys depend on the machine. False for any other input.
  const setIfPicked = value => {
    if (!NOT_TYPED.has(found.type)) return false;
    pilotfish.typedInto.add(found);
    found.focus();
    found.value = value;
    tellOfChange();
    return true;
  };

  // A date in another form is dropped.
  const isBlank = () => found.value === "";

  // Goes silently to the option before, so that one real key makes the one change. False if it is chosen.
  const approach = value => {
    const option = optionFor(value);
    if (option.selected) return false;
    found.focus();
    found.selectedIndex = option.index - 1;
    hasChanged = false;
    found.addEventListener("input", () => (hasChanged = true), {once: true});
    return true;
  };

  // On macOS that key opens the menu instead.
  const ensureChosen = value => {
    if (hasChanged) return;
    optionFor(value).selected = true;
    tellOfChange();
  };

  Object.assign(pilotfish, {
    locate,
    pointInFrame,
    isUnderMouse,
    focus,
    setIfPicked, isBlank,
    approach,
    ensureChosen,
    hasOption: value => optionFor(value) !== undefined,
    asksForPassword: selector => matches(selector).some(each => each.type === "password" && isVisible(each)),
  });
})();
