// Follows what someone points at in a picture, with a mouse, a finger or the arrow keys.

const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const STEP = 0.04;
const TRAIL = 30;
const CLICK_PIXELS = 10; // A press that travels further is a drag.
const CLICK_SIDE = 0.08; // The side of the box that a click makes, as a fraction of the picture.

const clamp = (value) => Math.min(1, Math.max(0, value));
const around = (point) =>
  [-1, 1].flatMap((side) => point.map((value) => clamp(value + (side * CLICK_SIDE) / 2)));

export class Pointer {
  position = null; // Fractions of the picture from its top left, or null while nobody points.
  isTracing = false; // While someone speaks, a finger draws and nothing is marked.
  #lastMouse = null;
  #press = null;
  #byKeys = false;
  #trail = [];

  /** `onMove` hears of each move of a mouse, and `onMark` gets the corners of what is marked. */
  constructor(stage, { onMove, onMark }) {
    Object.assign(this, { stage, onMove, onMark });
    addEventListener("pointermove", (event) => this.#follow(event));
    stage.addEventListener("pointerdown", (event) => {
      if (event.button) return;
      if (this.isTracing) return this.#place(this.#inPicture(event));
      this.#press = event;
      stage.setPointerCapture(event.pointerId);
    });
    stage.addEventListener("pointerup", (event) => this.#release(event));
    stage.addEventListener("pointercancel", () => this.reset()); // The finger is scrolling.
    stage.addEventListener("mousedown", (event) => event.preventDefault()); // Keeps the caret.
    stage.addEventListener("keydown", (event) => this.#key(event));
    // A picture that slides under a resting mouse is not being pointed at.
    for (const type of ["scroll", "resize"]) addEventListener(type, () => this.#lose());
    document.documentElement.addEventListener("mouseleave", () => this.#lose());
  }

  /** Forgets the position, so that only a new move counts. */
  reset() {
    this.#press = null;
    this.stage.querySelector(".dragged").hidden = true;
    this.#place(null);
  }

  #lose() {
    if (!this.#byKeys) this.#place(null);
  }

  #follow(event) {
    if (event.pointerType !== "mouse") {
      if (this.isTracing && this.stage.contains(event.target)) this.#place(this.#inPicture(event));
      return;
    }
    const spot = `${event.clientX} ${event.clientY}`;
    if (spot === this.#lastMouse) return; // Browsers repeat it when the layout changes.
    this.#lastMouse = spot;
    const position = this.stage.contains(event.target) ? this.#inPicture(event) : null;
    if (position || !this.#byKeys) this.#place(position);
    if (!this.#press) return this.onMove(position);
    const [x0, y0, x1, y1] = this.#dragged(event);
    const outline = this.stage.querySelector(".dragged");
    outline.hidden = false;
    outline.style.inset = [y0, 1 - x1, 1 - y1, x0].map((value) => `${100 * value}%`).join(" ");
  }

  #release(event) {
    const press = this.#press;
    if (!press) return;
    const travel = Math.hypot(event.clientX - press.clientX, event.clientY - press.clientY);
    if (travel < CLICK_PIXELS) this.onMark(around(this.#fractions(event).map(clamp)));
    else if (event.pointerType === "mouse") this.onMark(this.#dragged(event));
    this.reset();
  }

  #key(event) {
    if (event.altKey || event.metaKey || event.ctrlKey) return;
    if (Object.hasOwn(ARROWS, event.key)) {
      event.preventDefault();
      const from = this.position ?? [0.5, 0.5];
      this.#place(from.map((value, axis) => clamp(value + STEP * ARROWS[event.key][axis])), true);
    } else if (event.key === "Enter" && this.#byKeys && !this.isTracing) {
      this.onMark(around(this.position));
    }
  }

  #dragged(event) {
    const [from, to] = [this.#press, event].map((end) => this.#fractions(end).map(clamp));
    return [Math.min, Math.max].flatMap((pick) => from.map((value, axis) => pick(value, to[axis])));
  }

  #fractions({ clientX, clientY }) {
    const box = this.stage.querySelector("img").getBoundingClientRect();
    return [(clientX - box.left) / box.width, (clientY - box.top) / box.height];
  }

  #inPicture(event) {
    const position = this.#fractions(event);
    return position.every((value) => value >= 0 && value <= 1) ? position : null;
  }

  #place(position, byKeys = false) {
    [this.position, this.#byKeys] = [position, byKeys];
    this.#trail = position && this.isTracing ? [...this.#trail.slice(-TRAIL), position] : [];
    this.stage.querySelector("polyline").setAttribute("points", this.#trail.join(" "));
    const dot = this.stage.querySelector(".dot");
    dot.hidden = !(position && (byKeys || this.isTracing));
    if (position) [dot.style.left, dot.style.top] = position.map((value) => `${100 * value}%`);
  }
}
