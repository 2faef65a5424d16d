// Answers of the API: kept up to date while the page is visible, or asked for once.

import { here, param, setParams } from "./address.js";

const IS_LOCAL = ["127.0.0.1", "localhost", "[::1]"].includes(location.hostname);
export const EVERY_MS = IS_LOCAL ? 2_000 : 15_000; // Azure bills each request
const LONGEST_WAIT_MS = 60_000;
const LATE_MS = 5_000;

export class Feed {
  data = undefined;
  error = undefined;
  isLate = false; // it has asked, and heard nothing for a while
  #failures = 0;
  #round = 0;
  #timer;
  #onChange;

  /** With a slowness of 3, it is read a third as often as the others. With 0, until it has an answer. */
  constructor(load, slowness = 1) {
    this.load = load;
    this.slowness = slowness;
  }

  start(onChange) {
    this.#onChange = onChange;
    if (this.slowness || this.data === undefined) this.reload();
  }

  /** An answer that is on its way is dropped, and it asks no more until it is started. */
  stop() {
    clearTimeout(this.#timer);
    this.#round += 1;
    this.#onChange = undefined;
  }

  async reload() {
    clearTimeout(this.#timer);
    const round = ++this.#round;
    if (document.hidden || !this.#onChange) return;
    this.#timer = setTimeout(() => {
      this.isLate = true;
      this.#onChange();
    }, LATE_MS);
    const outcome = await settled(this.load());
    if (round !== this.#round) return;
    clearTimeout(this.#timer);
    Object.assign(this, outcome, { isLate: false });
    this.#failures = this.error ? this.#failures + 1 : 0;
    const wait = EVERY_MS * (this.slowness || 1) * 1.5 ** this.#failures;
    if (this.slowness || this.error) {
      this.#timer = setTimeout(() => this.reload(), Math.min(wait, LONGEST_WAIT_MS));
    }
    this.#onChange();
  }
}

/** One part of a long list, which is the answer's `member`. Its filters and its place are in the address. */
export class PagedFeed extends Feed {
  #defaults;
  #place;

  constructor(member, load, defaults = {}, place = "after") {
    super(async () => {
      for (;;) {
        const cursors = this.cursors;
        const data = await load({ ...this.filters, after: cursors.at(-1) });
        const isEmptied = cursors.length && !data?.next && !data?.[member].length;
        if (!isEmptied || !this.isAt(cursors)) return data;
        setParams({ [place]: cursors.slice(0, -1) });
      }
    });
    this.#defaults = defaults;
    this.#place = place;
  }

  get filters() {
    const entries = Object.entries(this.#defaults).map(([name, value]) => [name, param(name) || value]);
    return Object.fromEntries(entries);
  }

  /** Those that led to this part. */
  get cursors() {
    return here().params.getAll(this.#place);
  }

  isAt(cursors) {
    return String(cursors) === String(this.cursors);
  }

  filter(changes) {
    setParams(changes);
    this.turnTo([]);
  }

  turnTo(cursors) {
    setParams({ [this.#place]: cursors });
    this.reload();
  }
}

/** The answer to what a button asked last. `subject` gives what the screen is about now, such as a typed URL. */
export class Latest {
  #asked; // its question and subject, its answer, which is {} while on its way, and until then its work
  #subject;
  #onChange;

  constructor(subject, onChange = () => {}) {
    this.#subject = subject;
    this.#onChange = onChange;
  }

  /** Undefined until it is asked, and while the screen is about something else. */
  get answer() {
    return this.#asked && this.#asked.subject === this.#subject() ? this.#asked.answer : undefined;
  }

  /** The same question is not sent twice at once. `take` is given an outcome that counts, before it shows. */
  ask(question, load, take = () => {}) {
    const text = JSON.stringify(question);
    if (this.answer && this.#asked.work && this.#asked.text === text) return this.#asked.work;
    const asked = (this.#asked = { text, subject: this.#subject(), answer: {} });
    asked.work = settled(load(question)).then((outcome) => {
      if (this.#asked !== asked) return;
      Object.assign(asked, { answer: outcome, work: undefined });
      take(outcome);
      this.#onChange();
    });
    this.#onChange();
    return asked.work;
  }
}

/** Gives a function that asks once for each key, and until the answer has come returns {}. */
export function askedOnce(onChange) {
  const answers = new Map();
  return (key, load) => {
    if (!answers.has(key)) {
      answers.set(key, {});
      settled(load()).then((outcome) => {
        answers.set(key, outcome);
        if (outcome.error) setTimeout(() => answers.delete(key), 2 * EVERY_MS);
        onChange();
      });
    }
    return answers.get(key);
  };
}

export const settled = (promise) =>
  promise.then(
    (data) => ({ data, error: undefined }),
    (error) => ({ error }),
  );
