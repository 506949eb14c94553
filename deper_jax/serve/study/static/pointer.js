// Where on a picture someone is pointing, with a mouse, a finger or the arrow keys.

const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const STEP = 0.04;
const TRAIL = 30;

const clamp = (value) => Math.min(1, Math.max(0, value));

export class Pointer {
  #mouse = null; // In the window, since the picture can move under a mouse that rests.
  #placed = null; // In the picture, where a finger or the keys left it.
  #trail = [];

  constructor(stage, onMove) {
    this.stage = stage;
    const moved = () => {
      this.#draw();
      onMove();
    };
    const follow = (event) => {
      const point = [event.clientX, event.clientY];
      const inside = this.#inPicture(point);
      if (event.pointerType === "mouse") {
        this.#mouse = point;
        if (inside) this.#placed = null;
      } else if (inside && stage.contains(event.target)) {
        this.#placed = inside;
      }
      moved();
    };
    addEventListener("pointermove", follow);
    addEventListener("pointerdown", follow);
    addEventListener("scroll", moved);
    addEventListener("resize", moved);
    document.documentElement.addEventListener("mouseleave", () => {
      this.#mouse = null;
      moved();
    });
    // A click on the picture must leave the caret in the text.
    stage.addEventListener("mousedown", (event) => event.preventDefault());
    stage.addEventListener("keydown", (event) => {
      if (!Object.hasOwn(ARROWS, event.key) || event.altKey || event.metaKey) return;
      event.preventDefault();
      const from = this.position ?? [0.5, 0.5];
      this.#placed = from.map((value, axis) => clamp(value + STEP * ARROWS[event.key][axis]));
      moved();
    });
  }

  /** Fractions of the picture from its top left, or null when off it. */
  get position() {
    return this.#placed ?? (this.#mouse && this.#inPicture(this.#mouse));
  }

  reset() {
    this.#placed = null;
    this.#trail = [];
    this.#draw();
  }

  #inPicture([x, y]) {
    const box = this.stage.querySelector("img").getBoundingClientRect();
    const position = [(x - box.left) / box.width, (y - box.top) / box.height];
    return position.every((value) => value >= 0 && value <= 1) ? position : null;
  }

  #draw() {
    const { position } = this;
    const dot = this.stage.querySelector("span");
    this.#trail = position ? [...this.#trail.slice(-TRAIL), position] : [];
    this.stage.querySelector("polyline").setAttribute("points", this.#trail.join(" "));
    dot.hidden = !position;
    if (position) [dot.style.left, dot.style.top] = position.map((value) => `${100 * value}%`);
  }
}
