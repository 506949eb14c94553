// The experimenter's page: everyone's progress and the results, kept current.

import { drawResults, offerTable } from "./results.js";
import { keepCurrent, send } from "./server.js";
import { $, attempt, confirmed, count, element, linkField, onClick } from "./widgets.js";

const POLL_MS = 2000;
const LOOPBACK = ["127.0.0.1", "[::1]", "localhost"];

const pass = new URLSearchParams(location.search).get("pass");
let rows = new Map(); // By subject. A row is kept, so that a poll does not take the focus away.

async function update() {
  const overview = await send("GET experimenter/overview", { pass });
  const { people, comparisons, invitation, no_speech, table } = overview;
  if (!$("invitation").firstChild) $("invitation").append(linkField(invitation, "Participants' link"));
  $("elsewhere").hidden = invitation === "/" || !LOOPBACK.includes(location.hostname);
  Object.assign($("speech"), { hidden: !no_speech, textContent: `Participants type. ${no_speech}` });
  $("summary").textContent = people.length
    ? `${count(people.length, "person has", "people have")} joined, and ` +
      `${count(people.filter((person) => isFinished(person, overview)).length, "has", "have")} finished.`
    : "Nobody has joined yet.";
  $("people").hidden = !people.length;
  rows = new Map(people.map((person) => [person.subject, fill(person, overview)]));
  const body = $("people").querySelector("tbody");
  const isSame = [...rows.values()].every((row, place) => row === body.children[place]);
  if (!isSame || body.children.length !== rows.size) body.replaceChildren(...rows.values());
  $("results").hidden = !comparisons;
  $("systems").textContent = `The systems are ${table.rows.map((row) => row.system).join(" and ")}.`;
  drawResults($("everyone"), table);
}

const isFinished = (person, plan) =>
  person.examples === plan.examples && person.choices === plan.comparisons;

function fill(person, plan) {
  const row = rows.get(person.subject) ?? newRow(person);
  const [, described, chosen] = row.children;
  const more = person.others ? element("small", {}, `and ${person.others} more`) : "";
  described.replaceChildren(`${person.examples} of ${plan.examples}`, more);
  const choices = plan.comparisons ? `${person.choices} of ${plan.comparisons}` : "none asked";
  chosen.textContent = person.preparing ? "waiting for texts" : choices;
  row.classList.toggle("finished", isFinished(person, plan));
  row.dataset.link = person.link ?? "";
  return row;
}

function newRow({ subject, link }) {
  const action = (label, ariaLabel, work) => {
    const button = element("button", { className: "link", ariaLabel }, label);
    onClick(button, work);
    return button;
  };
  const showLink = () =>
    confirmed({
      question: `${subject}'s own link`,
      details: ["Whoever opens it goes on as this person.", linkField(row.dataset.link, "Own link")],
      no: "Close",
    });
  const actions = [
    link && action("Link", `Link of ${subject}`, showLink),
    action("Remove", `Remove ${subject}`, () => remove(subject)),
  ];
  const name = element("th", { scope: "row" }, subject);
  const row = element("tr", {}, name, element("td"), element("td"), element("td", {}, ...actions));
  return row;
}

async function remove(subject) {
  const question = `Remove ${subject} from the study?`;
  const details = "Their name, descriptions, boxes and choices are deleted. This cannot be undone.";
  if (!(await confirmed({ question, details, yes: "Delete everything", isFinal: true }))) return;
  await send("DELETE experimenter/participants", { pass, subject });
  await update();
  document.querySelector("h1").focus();
}

offerTable(() => send("GET experimenter/table", { pass }));
keepCurrent(update, () => true, POLL_MS);
await attempt(update);
