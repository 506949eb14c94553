// Collect: one picture after another is described, and its boxes are shown before it is saved.

import { Draft } from "./draft.js";
import { showBoxes, showPicture } from "./pictures.js";
import { Pointer } from "./pointer.js";
import { ask, refresh, session } from "./session.js";
import { Voice } from "./voice.js";
import { $, count, onSubmit } from "./widgets.js";

const PREVIEW_MS = 150;

let picture = null;
let draft = null;
let cleared = null; // The draft that Start over put aside, until anything new is made.
let boxes = [];
let preview = null;

const pointer = new Pointer($("stage"), {
  onMove: (position) => voice.isRecording || draft?.move(position),
  onMark(corners) {
    draft.mark(corners);
    changed();
    $("description").focus({ preventScroll: true });
  },
});

const voice = new Voice(pointer, (words, began, trace) => {
  draft.hear(words, began, trace);
  use(draft);
  $("description").focus();
});

export function drawCollect({ subject, pictures, examples, comparison, may_try }) {
  const asked = sessionStorage.getItem("more") ? pictures : pictures.slice(0, examples);
  const done = asked.filter((each) => each.described).length;
  const left = pictures.filter((each) => !each.described).length;
  // A recording stays with its picture, even if an earlier one was withdrawn meanwhile.
  if (!voice.isUnfinished) picture = asked.find((each) => !each.described)?.name;
  $("trial").hidden = !picture;
  $("collected").hidden = Boolean(picture);
  $("optional").hidden = !left;
  $("optional-scoring").hidden = comparison.stage !== "ready";
  $("enough").hidden = !picture || !pictures.slice(0, examples).every((each) => each.described);
  $("more").textContent = `Describe ${count(left, "more picture")}`;
  $("onward").href = may_try ? "#try" : "#compare";
  $("onward").textContent = may_try ? "Try it on a photo" : "Compare two systems";
  Object.assign($("collect-progress"), { max: asked.length, value: done });
  $("collect-title").textContent = picture
    ? `Describe picture ${done + 1} of ${asked.length}`
    : `You have described ${count(pictures.length - left, "picture")}`;
  if (!picture) {
    draft = null;
    return;
  }
  showPicture($("stage").parentElement, picture);
  const key = JSON.stringify([subject, picture]);
  if (draft?.key === key) return;
  boxes = [];
  pointer.reset();
  use(Draft.restore(key));
  voice.draw();
}

function use(next) {
  draft = next;
  $("description").value = draft.text;
  changed();
}

/** Keeps the draft, and asks the server which boxes it would now make. */
function changed() {
  cleared = null;
  $("clear").textContent = "Start over";
  draft.keep();
  if (!draft.text) boxes = [];
  drawBoxes();
  clearTimeout(preview);
  const timer = (preview = setTimeout(async () => {
    if (!draft?.text) return;
    // Save reports whatever is wrong, so a failed preview need not interrupt the typing.
    const answer = await ask("POST boxes", { image: picture, ...draft.narration }).catch(() => {});
    if (!answer || timer !== preview || !draft) return;
    boxes = answer.boxes;
    drawBoxes();
  }, PREVIEW_MS));
}

const isMadeOf = (box, [x0, y0, x1, y1]) =>
  Math.abs(box.x0 + box.x1 - x0 - x1) + Math.abs(box.y0 + box.y1 - y0 - y1) < 0.03;

function drawBoxes() {
  const shown = [...boxes];
  const mark = draft.marks.at(-1);
  if (mark && !boxes.some((box) => isMadeOf(box, mark))) {
    const [x0, y0, x1, y1] = mark;
    shown.push({ x0, y0, x1, y1, label: "type its name", isUnnamed: true });
  }
  showBoxes($("stage"), $("pointed"), shown, (box) => {
    draft.marks = draft.marks.filter((each) => !isMadeOf(box, each));
    if (!box.isUnnamed) draft.removed.push(box.start);
    boxes = boxes.filter((each) => each !== box);
    changed();
  });
}

$("stage").addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || event.repeat) return;
  event.preventDefault();
  if (voice.isRecording) voice.stop();
  else $("description").focus();
});

$("description").addEventListener("input", ({ target, inputType = "", data }) => {
  const isKey = inputType === "insertText" && data;
  const untouched = isKey ? target.selectionEnd - data.length : Infinity;
  const isPasted = /^insertFrom(Paste|Drop)|^history/.test(inputType);
  draft.edit(target.value, untouched, isPasted);
  changed();
});

$("description").addEventListener("keydown", (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) $("save").click();
});

onSubmit($("describe"), async () => {
  const saved = draft;
  const { boxes } = await ask("POST trials", { image: picture, ...saved.narration });
  const things = [...new Set(boxes.map((box) => box.label))].join(", ");
  await refresh();
  saved.discard();
  $("saved").textContent = things ? `Saved, with boxes for: ${things}.` : "Saved, without boxes.";
  const next = !picture ? "collect-title" : saved.heard.length ? "record" : "description";
  $(next).focus({ preventScroll: true });
  scrollTo(0, 0);
});

$("clear").onclick = () => {
  const [earlier, isUndo] = [draft, Boolean(cleared)];
  use(cleared ?? new Draft(draft.key));
  if (!isUndo && earlier.text) [cleared, $("clear").textContent] = [earlier, "Undo"];
  $("description").focus();
};

for (const id of ["more", "enough"]) {
  $(id).onclick = () => {
    sessionStorage.setItem("more", id === "more" ? "yes" : "");
    drawCollect(session.state);
    $("collect-title").focus();
  };
}

addEventListener("hashchange", () => ($("saved").textContent = ""));
