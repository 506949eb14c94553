// Compare: a blind choice for each picture, and then the results.

import { showPicture } from "./pictures.js";
import { drawResults, offerTable, verdict } from "./results.js";
import { keepCurrent } from "./server.js";
import { ask, refresh, session } from "./session.js";
import { $, count, onClick, onSubmit, setWorking } from "./widgets.js";

const PROGRESS_MS = 700;
const RESULTS_MS = 2000;

let shownPair = null;
let revisited = null; // The earlier pair that the person has gone back to, if any.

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
  else shownPair = revisited = null;
  if (stage === "finished") {
    $("own-result").textContent = verdict(own, `your ${count(own.choices, "choice")}`);
    drawResults($("everyone"), table);
  }
}

function drawPair(comparison) {
  const { pairs, chosen } = comparison;
  const pair = revisited ?? comparison.pair;
  const { image, texts, text, reasons = [] } = chosen[pair] ?? comparison;
  $("compare-title").textContent = `Picture ${pair + 1} of ${pairs}`;
  Object.assign($("compare-progress"), { max: pairs, value: chosen.length });
  $("next").textContent = pair + 1 < pairs ? "Next" : "Finish";
  $("final").hidden = pair + 1 < pairs;
  $("previous").hidden = !pair;
  if (pair === shownPair) return;
  shownPair = pair;
  for (const input of $("choose").querySelectorAll("input")) {
    input.checked = [`${text}`, ...reasons].includes(input.value);
  }
  showPicture($("pair-figure"), image);
  texts.forEach((each, place) => ($(`text-${place}`).textContent = each || "(nothing)"));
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

function sendChoice() {
  const form = new FormData($("choose"));
  const choice = { pair: shownPair, text: +form.get("text"), reasons: form.getAll("reasons") };
  return refresh("POST choices", choice);
}

onSubmit($("choose"), async () => {
  const pair = shownPair;
  await sendChoice();
  turnTo(pair + 1);
});

onClick($("previous"), async () => {
  const pair = shownPair;
  if (revisited !== null) await sendChoice(); // A change counts, whichever way the person leaves.
  turnTo(pair - 1);
});

/** Shows a pair. One that is revisited keeps its stored choice until another is sent. */
function turnTo(pair) {
  revisited = pair < session.state.comparison.pair ? pair : null;
  drawCompare(session.state);
  $("compare-title").focus({ preventScroll: true });
  scrollTo(0, 0);
}
