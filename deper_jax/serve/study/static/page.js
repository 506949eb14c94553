// Asks for a name, and shows the step that the address names.

import { drawCollect } from "./collect.js";
import { drawCompare } from "./compare.js";
import { $, attempt, onSubmit, refresh, session } from "./session.js";
import { drawTry } from "./try.js";

const VIEWS = new Map([
  ["collect", drawCollect],
  ["try", drawTry],
  ["compare", drawCompare],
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
  }
  $("who").hidden = document.querySelector("nav").hidden = !state;
  $("subject").textContent = state?.subject;
  if (view !== shown) {
    (state ? $(`${view}-view`).querySelector("h1") : $("name")).focus({ preventScroll: true });
  }
  shown = view;
  VIEWS.get(view)?.(state);
}

onSubmit($("enter"), async () => {
  session.subject = $("name").value;
  await refresh();
  sessionStorage.setItem("subject", session.subject);
});

$("leave").onclick = () => {
  sessionStorage.clear();
  location.replace("/");
};

addEventListener("state", draw);
addEventListener("hashchange", () => {
  $("error").textContent = "";
  draw();
});
if (session.subject) await attempt(refresh);
draw();
