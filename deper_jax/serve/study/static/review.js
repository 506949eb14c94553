// Review: a participant sees what is stored of them, and corrects or withdraws it.

import { showBoxes, showPicture } from "./pictures.js";
import { ask, leave, refresh, session } from "./session.js";
import { $, confirmed, count, linkField, onClick, onSubmit } from "./widgets.js";

let cards = new Map(); // By what each shows, so that saving one keeps the edits in the others.

export function drawReview({ pictures, link }) {
  const trials = pictures.filter((each) => each.described);
  const keys = trials.map((trial) => JSON.stringify(trial));
  cards = new Map(keys.map((key, place) => [key, cards.get(key) ?? card(trials[place])]));
  $("saved-trials").replaceChildren(...cards.values());
  $("review-lead").textContent = trials.length
    ? `You have saved ${count(trials.length, "description")}. Each can be corrected or withdrawn.`
    : "You have saved nothing yet. Your descriptions will be here.";
  $("own-link").hidden = !link;
  if (link) $("own-link-field").replaceChildren(linkField(link, "Your own link"));
}

const cardOf = (name) => [...cards.values()].find((each) => each.dataset.name === name);

function card({ name, description, boxes }) {
  const form = $("saved-trial").content.firstElementChild.cloneNode(true);
  const part = (selector) => form.querySelector(selector);
  const title = `Picture ${1 + session.state.pictures.findIndex((each) => each.name === name)}`;
  const removed = [];
  const drawKept = () => {
    const kept = boxes.filter((box) => !removed.includes(box));
    showBoxes(part(".frame"), part("ul"), kept, (box) => {
      removed.push(box);
      drawKept();
      edited();
    });
  };
  const edited = () => (part("[role=status]").textContent = "Not saved yet.");
  form.dataset.name = name;
  form.ariaLabel = part("h2").textContent = part("img").alt = title;
  Object.assign(part("textarea"), { value: description, oninput: edited });
  showPicture(part("figure"), name);
  drawKept();

  onSubmit(form, async () => {
    await refresh("PUT trials", { image: name, description: part("textarea").value, removed });
    const left = session.state.pictures.find((each) => each.name === name).boxes.length;
    const lost = boxes.length - removed.length - left;
    const note = lost > 0 ? ` ${count(lost, "box", "boxes")} went with the words.` : "";
    cardOf(name).querySelector("[role=status]").textContent = `Corrected.${note}`;
    cardOf(name).querySelector(".primary").focus();
  });
  onClick(part(".withdraw"), async () => {
    const question = `Withdraw your description of ${title.toLowerCase()}?`;
    const details = "Its words and boxes are deleted. You can describe the picture again.";
    if (!(await confirmed({ question, details, yes: "Withdraw", isFinal: true }))) return;
    await refresh("DELETE trials", undefined, { image: name });
    $("review-view").querySelector("h1").focus();
  });
  return form;
}

onClick($("withdraw-all"), async () => {
  const question = "Withdraw from the study?";
  const details = "Your name, descriptions, boxes and choices are deleted. This cannot be undone.";
  if (!(await confirmed({ question, details, yes: "Delete everything", isFinal: true }))) return;
  await ask("DELETE state");
  leave();
});
