// A button or a form does its work once: not again while that is under way, nor for a double click's second half.

const working = new WeakSet(); // buttons, and forms
let lastStarted; // the button whose work the latest click began

export const isWorking = (element) => working.has(element);

/** Wraps a handler of `click` or `submit`. Its work is the promise that it returns, if any. */
export function oneAtATime(handler) {
  return (event) => {
    const element = event.currentTarget;
    if (working.has(element)) return event.preventDefault();
    const work = handler(event);
    if (!(work instanceof Promise)) return undefined;
    const button = (lastStarted = event.submitter ?? element);
    working.add(element).add(button);
    button.ariaDisabled = "true"; // a disabled one would lose the keyboard's focus
    return work.finally(() => {
      working.delete(element);
      working.delete(button);
      button.ariaDisabled = null;
    });
  };
}

/** Wraps a handler that only reads, so that it can be pressed again meanwhile. See `Latest` in feed.js. */
export const restartable = (handler) => (event) => {
  lastStarted = event.submitter ?? event.currentTarget;
  handler(event);
};

// A server on the same machine has answered before the second click comes.
function skipSecondClick(event) {
  if (event.detail < 2) lastStarted = undefined;
  else if (lastStarted && event.target.closest("button")) {
    event.preventDefault();
    event.stopPropagation();
  }
}

addEventListener("click", skipSecondClick, true);
