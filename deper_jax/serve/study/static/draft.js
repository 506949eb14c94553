// A trial in the making: its text, the times of its words, and what was pointed at.

const LETTER = /[^\s\p{P}]/u;
const MS_AFTER_A_KEY = 2000; // Later moves of the mouse belong to no word.

/** Milliseconds, on a clock that goes on after a reload. */
export const now = () => performance.timeOrigin + performance.now();

const rounded = (values) => values.map((value) => +value.toFixed(4));

/** Adds a sample to a list of segments. A null position ends the segment. */
export function extend(trace, position) {
  if (!trace.length || (!position && trace.at(-1).length)) trace.push([]);
  if (position) trace.at(-1).push([...rounded(position), now()]);
}

export class Draft {
  text = "";
  stamps = []; // When each character was typed, or null.
  heard = []; // The timed words of the recordings.
  trace = [];
  marks = [];
  removed = []; // The starts of the words whose boxes were taken away, in the server's seconds.
  began = now();
  #lastKey = -Infinity;

  constructor(key) {
    this.key = key;
  }

  /** The draft that this tab holds for `key`, or else an empty one. */
  static restore(key) {
    const kept = JSON.parse(sessionStorage.getItem(`draft ${key}`));
    return Object.assign(new Draft(key), kept);
  }

  /** Whether this tab holds words that are not saved. */
  static anyUnsaved() {
    const drafts = Object.entries(sessionStorage).filter(([name]) => name.startsWith("draft "));
    return drafts.some(([, kept]) => JSON.parse(kept).text.trim());
  }

  keep() {
    sessionStorage.setItem(`draft ${this.key}`, JSON.stringify(this));
  }

  discard() {
    sessionStorage.removeItem(`draft ${this.key}`);
  }

  /** Notes a move of the mouse, if it may belong to a word that is being typed. */
  move(position) {
    extend(this.trace, now() - this.#lastKey < MS_AFTER_A_KEY ? position : null);
  }

  /** Notes what the next noun will name. It replaces a mark after which nothing was typed. */
  mark(corners) {
    this.#dropIdleMark();
    this.marks.push([...rounded(corners), now()]);
  }

  /**
   * Takes the text after an edit, of which the first `untouched` characters are as they were.
   *
   * Only letters that are typed at the end are timed, so a late correction widens no box. After a
   * recording they are corrections too, until something is marked.
   */
  edit(text, untouched, isPasted) {
    const old = this.text;
    const most = Math.min(old.length, text.length);
    let [head, tail] = [0, 0];
    while (head < Math.min(most, untouched) && old[head] === text[head]) head++;
    while (tail < most - head && old.at(-1 - tail) === text.at(-1 - tail)) tail++;
    const isNew = !this.heard.length || this.marks.at(-1)?.[4] > this.heard.at(-1).end;
    const time = isNew && !isPasted && !tail ? now() : null;
    const added = text.slice(head, text.length - tail).split("");
    const stamps = added.map((letter) => (LETTER.test(letter) ? time : null));
    this.stamps = this.stamps.slice(0, head).concat(stamps, this.stamps.slice(old.length - tail));
    this.text = text;
    this.#lastKey = time ?? -Infinity;
  }

  /** Adds a recording after whatever is written. Its words count their seconds from `began`. */
  hear(words, began, trace) {
    this.#dropIdleMark();
    for (const { text, start, end } of words) {
      this.heard.push({ text, start: began + 1000 * start, end: began + 1000 * end });
    }
    this.trace.push(...trace, []);
    const gap = /\S$/.test(this.text) ? " " : "";
    this.text += gap + words.map((word) => word.text).join(" ");
    this.stamps = Array.from({ length: this.text.length }, (_, i) => this.stamps[i] ?? null);
  }

  /** The draft as the server takes it. */
  get narration() {
    const seconds = (time) => Math.max(0, Math.round(time - this.began) / 1000);
    const timed = (row) => [...row.slice(0, -1), seconds(row.at(-1))];
    const typed = [...this.text.matchAll(/\S+/g)].flatMap(({ 0: text, index }) => {
      const times = this.stamps.slice(index, index + text.length).filter(Boolean);
      return times.length ? [{ text, start: Math.min(...times), end: Math.max(...times) }] : [];
    });
    return {
      description: this.text,
      mode: this.heard.length ? "voice" : "keyboard",
      words: [...typed, ...this.heard]
        .sort((a, b) => a.start - b.start)
        .map(({ text, start, end }) => ({ text, start: seconds(start), end: seconds(end) })),
      trace: this.trace.filter((segment) => segment.length).map((segment) => segment.map(timed)),
      marks: this.marks.map(timed),
      removed: this.removed,
    };
  }

  #dropIdleMark() {
    const time = this.marks.at(-1)?.[4];
    const isUsed = this.stamps.some((stamp) => stamp >= time) || this.heard.at(-1)?.end >= time;
    if (!isUsed) this.marks.pop();
  }
}
