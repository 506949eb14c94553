// The participant's page, which shows the step that its address names.

import { drawCollect } from "./collect.js";
import { drawCompare } from "./compare.js";
import { drawReview } from "./review.js";
import { session } from "./session.js";
import { drawTry } from "./try.js";
import { resume } from "./welcome.js";
import { $, attempt } from "./widgets.js";

const VIEWS = new Map([
  ["collect", drawCollect],
  ["review", drawReview],
  ["compare", drawCompare],
  ["try", drawTry],
]);
let shown = null;

function draw() {
  const { state } = session;
  const named = location.hash.slice(1);
  const view = !state ? "welcome" : VIEWS.has(named) ? named : "collect";
  for (const section of document.querySelectorAll("section")) {
    section.hidden = section.id !== `${view}-view`;
  }
  for (const link of document.querySelectorAll("nav a")) {
    link.ariaCurrent = link.hash === `#${view}` ? "page" : null;
    link.hidden = link.hash === "#compare" && state?.comparison.stage === "absent";
  }
  $("who").hidden = document.querySelector("nav").hidden = !state;
  $("subject").textContent = state?.subject;
  VIEWS.get(view)?.(state);
  if (view !== shown) {
    (state ? $(`${view}-view`).querySelector("h1") : $("name")).focus({ preventScroll: true });
    scrollTo(0, 0);
  }
  shown = view;
}

addEventListener("state", draw);
addEventListener("hashchange", () => {
  $("error").textContent = "";
  draw();
});
await attempt(resume);
draw();
