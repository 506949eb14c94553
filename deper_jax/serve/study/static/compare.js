// Compare: a blind choice for each picture, and then the results.

import { showPicture } from "./pictures.js";
import { drawResults, offerTable, verdict } from "./results.js";
import { keepCurrent } from "./server.js";
import { ask, refresh, session } from "./session.js";
import { $, count, onClick, onSubmit, setWorking } from "./widgets.js";

const PROGRESS_MS = 700;
const RESULTS_MS = 2000;

let shownPair = null;

export function drawCompare({ comparison }) {
  const { stage, message, progress, own, table } = comparison;
  $("choose").hidden = stage !== "choosing";
  $("results").hidden = stage !== "finished";
  $("waiting").hidden = stage === "choosing" || stage === "finished";
  $("compare-progress").hidden = stage !== "choosing" && stage !== "preparing";
  $("begin").hidden = stage !== "ready";
  $("back").hidden = stage !== "blocked";
  $("patience").hidden = stage !== "preparing";
  $("compare-title").textContent = stage === "finished" ? "Results" : "Compare two systems";
  if ($("compare-message").textContent !== (message ?? "")) $("compare-message").textContent = message;
  setWorking($("compare-message"), stage === "preparing");
  if (stage === "preparing") Object.assign($("compare-progress"), { max: 1, value: progress });
  if (stage === "choosing") drawPair(comparison);
  if (stage === "finished") {
    $("own-result").textContent = verdict(own, `your ${count(own.choices, "choice")}`);
    drawResults($("everyone"), table);
  }
}

function drawPair({ pair, pairs, image, texts }) {
  $("compare-title").textContent = `Picture ${pair + 1} of ${pairs}`;
  Object.assign($("compare-progress"), { max: pairs, value: pair });
  $("next").textContent = pair + 1 < pairs ? "Next" : "Finish";
  $("previous").hidden = !pair;
  if (pair === shownPair) return;
  shownPair = pair;
  $("choose").reset();
  showPicture($("pair-figure"), image);
  texts.forEach((text, place) => ($(`text-${place}`).textContent = text || "(nothing)"));
}

const isShowing = (stage) => () =>
  !$("compare-view").hidden && session.state.comparison.stage === stage;

keepCurrent(() => refresh(), isShowing("preparing"), PROGRESS_MS);
keepCurrent(() => refresh(), isShowing("finished"), RESULTS_MS);
offerTable(() => ask("GET table"));

onClick($("begin"), async () => {
  await refresh("POST comparison");
  $("compare-title").focus();
});

onSubmit($("choose"), async () => {
  const form = new FormData($("choose"));
  const choice = { pair: shownPair, text: +form.get("text"), reasons: form.getAll("reasons") };
  await refresh("POST choices", choice);
  toTop();
});

onClick($("previous"), async () => {
  await refresh("DELETE choices", undefined, { pair: shownPair - 1 });
  toTop();
});

function toTop() {
  $("compare-title").focus({ preventScroll: true });
  scrollTo(0, 0);
}
