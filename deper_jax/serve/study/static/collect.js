// Collect: one picture after another is described, by voice or keyboard.

import { Draft } from "./draft.js";
import { MAX_SECONDS, Recorder } from "./microphone.js";
import { Pointer } from "./pointer.js";
import { $, ask, attempt, count, onSubmit, refresh, session, showPicture } from "./session.js";

const SAMPLE_MS = 25;

let picture = null;
let draft = null;
let take = null; // The recording in progress: its recorder, its draft and its timer.
let transcribing = false;

const pointer = new Pointer($("stage"), () => {
  if (!take && (draft?.isTyping || !pointer.position)) draft?.sample(pointer.position);
});
const isChecked = () => Boolean(sessionStorage.getItem("microphone"));

export function drawCollect({ subject, pictures, examples }) {
  const asked = sessionStorage.getItem("more") ? pictures : pictures.slice(0, examples);
  const done = asked.filter((each) => each.described).length;
  const left = pictures.filter((each) => !each.described).length;
  picture = asked.find((each) => !each.described)?.name;
  $("trial").hidden = !picture;
  $("collected").hidden = Boolean(picture);
  $("optional").hidden = !left;
  $("more").textContent = `Describe ${count(left, "more picture")}`;
  Object.assign($("collect-progress"), { max: asked.length, value: done });
  $("collect-title").textContent = picture
    ? `Describe picture ${done + 1} of ${asked.length}`
    : `You have described ${count(pictures.length - left, "picture")}`;
  if (!picture) return;
  showPicture($("stage"), picture);
  const key = JSON.stringify([subject, picture]);
  if (draft?.key === key) return;
  pointer.reset();
  use(Draft.restore(key));
}

function use(next, said) {
  draft = next;
  draft.keep();
  $("description").value = draft.text;
  drawControls(said);
}

function drawControls(said) {
  const obstacle = navigator.mediaDevices
    ? session.state.no_speech
    : "Browsers offer the microphone only to a page on their own machine.";
  const busy = Boolean(take) || transcribing;
  const [action, advice] = isChecked()
    ? [draft.text ? "Record again" : "Record", "Talk while you move the pointer over what you name."]
    : ["Check the microphone", "First, a short check that you can be heard."];
  $("record").textContent = take ? "Stop" : action;
  $("voice").textContent = obstacle ?? said ?? advice;
  $("record").disabled = Boolean(obstacle);
  $("record").classList.toggle("recording", Boolean(take));
  $("stage").classList.toggle("recording", Boolean(take?.draft));
  $("level").hidden = !take;
  $("description").disabled = $("save").disabled = $("clear").disabled = busy;
  $("description-label").textContent = draft.heard ? "Check the words" : "Or type";
  $("description-help").textContent = draft.heard
    ? "Correct whatever was misheard, then save."
    : "Rest the pointer on each thing while you type its name.";
}

async function startRecording() {
  const recorder = new Recorder();
  await recorder.start((level, seconds) => {
    $("level").value = level;
    if (seconds >= MAX_SECONDS) $("record").click();
  });
  take = { recorder, draft: isChecked() ? new Draft(draft.key) : null };
  if (!take.draft) return drawControls("Say a sentence, then press Stop.");
  take.timer = setInterval(() => take.draft.sample(pointer.position), SAMPLE_MS);
  drawControls(`Recording, for up to ${MAX_SECONDS} seconds. Enter stops it.`);
  $("stage").focus({ preventScroll: true });
}

async function stopRecording() {
  const { recorder, draft: spoken, timer } = take;
  let said;
  clearInterval(timer);
  [take, transcribing] = [null, true];
  drawControls("Turning your speech into words…");
  try {
    const { words } = await ask("words", await recorder.stop());
    if (spoken) {
      spoken.hear(words, recorder.began);
      use(spoken);
    } else {
      sessionStorage.setItem("microphone", "checked");
      said = `The microphone works. It heard: “${words.map((word) => word.text).join(" ")}”`;
    }
  } finally {
    transcribing = false;
    drawControls(said);
  }
  if (spoken) $("description").focus();
}

$("record").onclick = () => attempt(take ? stopRecording : startRecording, $("record"));

$("stage").addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || event.repeat) return;
  event.preventDefault();
  if (take) $("record").click();
  else $("description").focus();
});

$("description").addEventListener("input", ({ target, inputType }) => {
  if (!target.value) return use(new Draft(draft.key));
  draft.edit(target.value, pointer.position, /^insertFrom(Paste|Drop)|^history/.test(inputType));
  draft.keep();
});

$("description").addEventListener("keydown", (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) $("save").click();
});

onSubmit($("describe"), async () => {
  const wasSpoken = Boolean(draft.heard);
  const { boxes } = await ask("trials", JSON.stringify({ image: picture, ...draft.narration }));
  const things = [...new Set(boxes.map((box) => box.label))];
  $("saved").textContent = things.length
    ? `Saved. You pointed at: ${things.join(", ")}.`
    : "Saved, as words alone: the pointer was not on the picture when you named a thing.";
  await refresh();
  $(!picture ? "collect-title" : wasSpoken ? "record" : "description").focus({ preventScroll: true });
  scrollTo(0, 0);
});

$("clear").onclick = () => {
  use(new Draft(draft.key));
  $("description").focus();
};

$("more").onclick = () => {
  sessionStorage.setItem("more", "yes");
  drawCollect(session.state);
  $("collect-title").focus();
};

addEventListener("hashchange", () => take && $("record").click());
