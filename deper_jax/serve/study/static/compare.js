// Compare: a blind choice for each picture, and then the table.

import { $, attempt, count, onSubmit, refresh, setBlob, showPicture } from "./session.js";

const POLL_MS = 700;
const percent = (share) => `${Math.round(100 * share)}%`;
const score = (value) => value.toFixed(3);
const MEASURES = [
  ["win", "Chosen", percent],
  ["detail", "for detail", percent],
  ["coverage", "for coverage", percent],
  ["order", "for order", percent],
  ["phrasing", "for phrasing", percent],
  ["rouge_l", "ROUGE-L", score],
  ["cider", "CIDEr", score],
];

let shownPair = null;
let poll = null;

export function drawCompare({ comparison }) {
  const { stage } = comparison;
  $("choose").hidden = stage !== "choosing";
  $("results").hidden = stage !== "finished";
  $("waiting").hidden = stage === "choosing" || stage === "finished";
  $("compare-progress").hidden = stage !== "choosing" && stage !== "preparing";
  $("begin").hidden = stage !== "ready";
  $("compare-title").textContent = stage === "finished" ? "Results" : "Compare two systems";
  $("compare-message").textContent =
    stage === "preparing" ? "The systems are writing. This can take minutes." : comparison.message;
  clearTimeout(poll);
  if (stage === "preparing") {
    Object.assign($("compare-progress"), { max: 1, value: comparison.progress });
    poll = setTimeout(() => attempt(askAgain), POLL_MS);
  }
  if (stage === "choosing") drawPair(comparison);
  if (stage === "finished") drawTable(comparison.table);
}

/** If the server has stopped, Begin is the way to try once more. */
async function askAgain() {
  try {
    await refresh();
  } catch (error) {
    $("begin").hidden = false;
    throw error;
  }
}

function drawPair({ pair, pairs, image, texts }) {
  $("compare-title").textContent = `Picture ${pair + 1} of ${pairs}`;
  Object.assign($("compare-progress"), { max: pairs, value: pair });
  $("next").textContent = pair + 1 < pairs ? "Next" : "Finish";
  if (pair === shownPair) return;
  shownPair = pair;
  $("choose").reset();
  showPicture($("pair-frame"), image);
  texts.forEach((text, place) => ($(`text-${place}`).textContent = text || "(nothing)"));
  $("compare-title").focus();
}

function drawTable({ rows, people, choices, identical, references, unfinished, other_systems }) {
  const table = document.querySelector("table");
  const cell = (row, tag, textContent, scope) =>
    row.append(Object.assign(document.createElement(tag), { textContent, scope }));
  table.replaceChildren();
  const head = table.createTHead().insertRow();
  cell(head, "td", "");
  for (const { system } of rows) cell(head, "th", system, "col");
  const body = table.createTBody();
  for (const [key, label, format] of MEASURES) {
    const line = body.insertRow();
    cell(line, "th", label, "row");
    for (const row of rows) cell(line, "td", row[key] === null ? "–" : format(row[key]));
  }

  const [loser, winner] = rows.toSorted((a, b) => a.win - b.win);
  const who = people === 1 ? "one person" : `${people} people`;
  $("verdict-line").textContent =
    loser.win === winner.win
      ? `A tie, in ${count(choices, "choice")} by ${who}.`
      : `${winner.system} won ${Math.round(winner.win * choices)} of ` +
        `${count(choices, "choice")} by ${who}.`;
  const notes = [
    "A reason's figure is the share of that system's wins for which it was ticked.",
    references
      ? `ROUGE-L and CIDEr compare with people's own words, for ${count(references, "choice")}.`
      : "ROUGE-L and CIDEr need people to describe these pictures themselves before comparing.",
    identical && `In ${count(identical, "choice")}, both systems had written the same.`,
    unfinished && `Left out: ${count(unfinished, "unfinished comparison")}.`,
    other_systems && `Left out: ${count(other_systems, "comparison")} of other systems.`,
  ].filter(Boolean);
  $("result-notes").replaceChildren(
    ...notes.map((textContent) => Object.assign(document.createElement("li"), { textContent })),
  );

  const columns = ["system", ...MEASURES.map(([key]) => key)];
  const quoted = (value) => `"${String(value ?? "").replaceAll('"', '""')}"`;
  const lines = [columns, ...rows.map((row) => columns.map((key) => quoted(row[key])))];
  setBlob($("table-file"), "href", new Blob([`${lines.join("\n")}\n`], { type: "text/csv" }));
}

$("begin").onclick = () => attempt(() => refresh("comparison"), $("begin"));

onSubmit($("choose"), async () => {
  const form = new FormData($("choose"));
  const choice = { pair: shownPair, text: +form.get("text"), reasons: form.getAll("reasons") };
  await refresh("choices", JSON.stringify(choice));
  $("compare-title").focus();
});
