// A trial in the making: its text, the times of its words and the pointer's trace.

const LETTER = /[^\s\p{P}]/u;
const SECONDS_AFTER_A_KEY = 2; // Moves are of no use while nothing is typed.

/** Milliseconds, on a clock that goes on after a reload. */
export const now = () => performance.timeOrigin + performance.now();

export class Draft {
  text = "";
  heard = null; // The timed words of a recording, after which typing only corrects.
  stamps = []; // When each character was typed.
  trace = [];
  began = now();
  #lastKey = -Infinity;
  #onPicture = false;

  constructor(key) {
    this.key = key;
  }

  static restore(key) {
    const kept = JSON.parse(sessionStorage.getItem("draft"));
    return Object.assign(new Draft(key), kept?.key === key ? kept : {});
  }

  keep() {
    sessionStorage.setItem("draft", JSON.stringify(this));
  }

  get isTyping() {
    return !this.heard && now() - this.#lastKey < 1000 * SECONDS_AFTER_A_KEY;
  }

  /** A null position ends the trace's segment. */
  sample(position, time = now()) {
    if (position && !this.#onPicture) this.trace.push([]);
    this.#onPicture = Boolean(position);
    if (position) this.trace.at(-1).push([...position.map((value) => +value.toFixed(4)), time]);
  }

  /** Only letters that are typed at the end are timed, so a late correction widens no box. */
  edit(text, position, pasted) {
    const old = this.text;
    const most = Math.min(old.length, text.length);
    let [head, tail] = [0, 0];
    while (head < most && old[head] === text[head]) head++;
    while (tail < most - head && old.at(-1 - tail) === text.at(-1 - tail)) tail++;
    const time = now();
    const added = text.slice(head, text.length - tail).split("");
    const stamps = added.map((letter) => (!pasted && !tail && LETTER.test(letter) ? time : null));
    this.stamps = this.stamps.slice(0, head).concat(stamps, this.stamps.slice(old.length - tail));
    this.text = text;
    this.#lastKey = time;
    if (!this.heard) this.sample(position, time);
  }

  /** `began` is when the recording did. */
  hear(words, began) {
    this.heard = words;
    this.began = began;
    this.text = words.map((word) => word.text).join(" ");
  }

  /** As the server takes it. */
  get narration() {
    const seconds = (time) => Math.max(0, Math.round(time - this.began) / 1000);
    const typed = () =>
      [...this.text.matchAll(/\S+/g)].flatMap(({ 0: text, index }) => {
        const times = this.stamps.slice(index, index + text.length).filter(Boolean).map(seconds);
        return times.length ? [{ text, start: Math.min(...times), end: Math.max(...times) }] : [];
      });
    return {
      description: this.text,
      mode: this.heard ? "voice" : "keyboard",
      words: this.heard ?? typed(),
      trace: this.trace.map((segment) => segment.map(([x, y, time]) => [x, y, seconds(time)])),
    };
  }
}
