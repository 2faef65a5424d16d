// Hides what steps have typed, before a picture is taken. It adds to reader.js, in the same world.
(() => {
  const FIELDS = "input, textarea, select";
  const SHOWN_ATTRIBUTES = ["placeholder", "alt", "label"];
  const WATCHED = {subtree: true, childList: true, characterData: true, attributes: true};

  const nodesIn = parent =>
    [...parent.childNodes].flatMap(node => {
      if (node.localName === "script" || node.localName === "style") return [];
      const root = node instanceof Element && pilotfish.rootOf(node);
      return [node, ...(root ? [root, ...nodesIn(root)] : []), ...nodesIn(node)];
    });

  // Dots, as in a password input. Its value stays, since the page might send a changed one to the site.
  const dot = ({style}) => {
    if (style.webkitTextSecurity !== "disc") style.setProperty("-webkit-text-security", "disc", "important");
  };

  // The nodes are read as one text, since markup may split a secret.
  const mask = (texts, secrets) => {
    let end = 0;
    const spans = texts.map(node => [node, end, (end += node.length)]);
    const found = [...texts.map(node => node.data).join("").matchAll(secrets)];
    for (const {index: from, 0: secret} of found.reverse())
      for (const [node, start, stop] of spans) {
        const [first, last] = [Math.max(from, start), Math.min(from + secret.length, stop)];
        if (first < last) node.replaceData(first - start, last - first, first === from ? "***" : "");
      }
  };

  // `values` are those that were typed, and `pattern` matches the secrets among them. It may be empty.
  pilotfish.conceal = (values, pattern) => {
    const secrets = new RegExp(pattern || "(?!)", "gi");
    const holdsSecret = text => text.search(secrets) >= 0;
    const typed = new Set(values.map(value => value.trim().toLowerCase()));
    const isFilled = field => typed.has(field.value.trim().toLowerCase()) || holdsSecret(field.value);
    const hide = () => {
      const nodes = nodesIn(document);
      for (const element of nodes.filter(node => node instanceof HTMLElement)) {
        if (pilotfish.typedInto.has(element) || (element.matches(FIELDS) && isFilled(element))) dot(element);
        for (const name of SHOWN_ATTRIBUTES.filter(name => holdsSecret(element.getAttribute(name) ?? "")))
          element.setAttribute(name, element.getAttribute(name).replace(secrets, "***"));
      }
      const texts = nodes.filter(node => node instanceof Text);
      for (const text of texts) mask([text], secrets); // together, two numbers would pass for a longer one
      mask(texts, secrets);
      for (const root of [document, ...nodes.filter(node => node instanceof ShadowRoot)]) observer.observe(root, WATCHED);
      observer.takeRecords();
    };
    // A script may write it again at any time. An observer is told before that is drawn.
    const observer = new MutationObserver(hide);
    hide();
  };
})();
