// Draws the results of comparisons, with what they cover and how sure they are.

import { $, count, element, onClick, setBlob } from "./widgets.js";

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

const covered = ({ people, choices }) =>
  `${count(choices, "choice")} by ${count(people, "person", "people")}`;

/** Says which system won how often, and whether that could be chance. */
export function verdict(table, whose = covered(table)) {
  const [loser, winner] = table.rows.toSorted((a, b) => a.win - b.win);
  if (loser.win === winner.win) return `A tie, in ${whose}.`;
  const wins = Math.round(winner.win * table.choices);
  const range = `95% interval: ${percent(winner.win_low)} to ${percent(winner.win_high)}`;
  const meaning = winner.win_low > 0.5 ? "That is more than chance" : "That could be chance";
  return `${winner.system} won ${wins} of ${whose}. ${meaning} (${range}).`;
}

/** Fills `container` with everyone's results, unless it shows these already. */
export function drawResults(container, table) {
  if (container.dataset.shown === JSON.stringify(table)) return;
  container.dataset.shown = JSON.stringify(table);
  const notes = notesOn(table).map((note) => element("li", {}, note));
  container.replaceChildren(
    element("p", { id: "verdict-line" }, table.people ? verdict(table) : "Nobody has finished yet."),
    table.people ? element("div", { className: "panel" }, figures(table)) : "",
    element("ul", { className: "notes" }, ...notes),
  );
  $("table-file").hidden = !table.people;
}

/** Has the button fetch the table at each click, so that the file is never stale. */
export function offerTable(fetchTable) {
  const link = element("a", { download: "comparison.csv" });
  onClick($("table-file"), async () => {
    setBlob(link, "href", await fetchTable());
    link.click();
  });
}

function figures(table) {
  const names = table.rows.map(({ system }) => element("th", { scope: "col" }, system));
  const measured = MEASURES.filter(([key]) => table.rows.some((row) => row[key] !== null));
  const lines = measured.map(([key, label, format]) => {
    const cells = table.rows.map((row) => cell(row, key, format));
    return element("tr", {}, element("th", { scope: "row" }, label), ...cells);
  });
  return element(
    "table",
    { className: "figures" },
    element("caption", {}, `${covered(table)}, with 95% intervals`),
    element("thead", {}, element("tr", {}, element("th", { scope: "col" }, "Measure"), ...names)),
    element("tbody", {}, ...lines),
  );
}

function cell(row, key, format) {
  const [value, total, low, high] = ["", "_count", "_low", "_high"].map((end) => row[key + end]);
  if (value === null) return element("td", {}, element("small", {}, "no wins"));
  const basis = format === percent ? `${Math.round(value * total)} of ${total}` : count(total, "text");
  const interval = low === null ? "no interval" : `${format(low)} to ${format(high)}`;
  const details = [interval, basis].map((text) => element("small", {}, text));
  return element("td", {}, format(value), ...details);
}

function notesOn({ rows, people, identical, references, unfinished, other_systems }) {
  const scoring = !references
    ? "ROUGE-L and CIDEr need people to describe these pictures themselves before comparing."
    : rows[0].cider === null
      ? "ROUGE-L compares with people's own words. CIDEr needs more of them."
      : "ROUGE-L and CIDEr compare with people's own words for the same pictures.";
  return [
    people === 1 && "With one person, the intervals are about that person alone.",
    people > 1 && "The intervals allow for how people differ, so few people make them wide.",
    people && "A reason's figure is the share of that system's wins for which it was ticked.",
    people && scoring,
    identical && `In ${count(identical, "choice")}, both systems had written the same.`,
    unfinished && `Left out: ${count(unfinished, "unfinished comparison")}.`,
    other_systems && `Left out: ${count(other_systems, "comparison")} of other systems.`,
  ].filter(Boolean);
}
