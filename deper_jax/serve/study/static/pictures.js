// Shows the study's pictures with their credit, and the boxes on them.

import { session } from "./session.js";
import { $, element } from "./widgets.js";

/** Puts a picture in a figure that has a `.frame` and a `.credit`. The last one goes at once. */
export function showPicture(figure, name) {
  const [frame, image] = [figure.querySelector(".frame"), figure.querySelector("img")];
  const number = session.state.pictures.findIndex((each) => each.name === name);
  if (image.getAttribute("src") === `/pictures/${number}`) return;
  image.style.visibility = "hidden";
  image.onload = () => {
    frame.style.setProperty("--shape", image.naturalWidth / image.naturalHeight);
    image.style.visibility = "";
  };
  image.onerror = () => ($("error").textContent = "The picture did not load. Reload the page.");
  image.src = `/pictures/${number}`;
  const { credit } = session.state.pictures[number];
  figure.querySelector(".credit").replaceChildren(...(credit ? creditLine(credit) : []));
}

function creditLine({ author, licence, licence_url: href, source, changes }) {
  const outside = { href, target: "_blank", rel: "noreferrer" };
  const terms = href?.startsWith("https://") ? element("a", outside, licence) : licence;
  const maker = element("span", { title: source }, `Photo: ${author}`);
  return [maker, ", ", terms, changes ? `, ${changes}` : ""];
}

/** Draws boxes in a frame, and fills `list` with a button for each that calls `remove` with it. */
export function showBoxes(frame, list, boxes, remove) {
  const outlines = boxes.map(({ x0, y0, x1, y1, label, isUnnamed }) => {
    const outline = element("div", { className: "box" }, element("b", {}, label));
    outline.classList.toggle("unnamed", Boolean(isUnnamed));
    outline.classList.toggle("high", y0 < 0.1);
    outline.classList.toggle("far", x0 > 0.6);
    outline.style.inset = [y0, 1 - x1, 1 - y1, x0].map((value) => `${100 * value}%`).join(" ");
    return outline;
  });
  const items = boxes.map((box, place) => {
    const ariaLabel = `Remove the box: ${box.label}`;
    const cross = element("span", { ariaHidden: "true" }, " ✕");
    const button = element("button", { type: "button", ariaLabel }, box.label, cross);
    button.onclick = () => remove(box);
    button.onfocus = button.onpointerenter = () => outlines[place].classList.add("chosen");
    button.onblur = button.onpointerleave = () => outlines[place].classList.remove("chosen");
    return element("li", {}, button);
  });
  const focused = [...list.children].findIndex((item) => item.contains(document.activeElement));
  frame.querySelector(".boxes").replaceChildren(...outlines);
  list.replaceChildren(...items);
  if (focused < 0) return;
  const next = (items[focused] ?? items.at(-1))?.firstChild;
  (next ?? list.closest("form").querySelector("textarea")).focus();
}
