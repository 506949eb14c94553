// Try: a persona is made, and describes a photo beside the plain model.

import { $, ask, attempt, count, session, setBlob } from "./session.js";

const MAX_MB = 25; // Far over it, the server refuses without saying why.

let enrolledFrom = 0;
let latest = null;

const described = () => session.state.pictures.filter((each) => each.described).length;

export function drawTry() {
  const trials = described();
  const from = count(trials, "description");
  const isEnrolled = trials > 0 && trials === enrolledFrom;
  $("to-collect").hidden = trials > 0;
  $("trying").hidden = !trials;
  $("enroll").hidden = !trials || isEnrolled;
  $("download").hidden = !isEnrolled;
  $("persona").textContent = isEnrolled
    ? `Your persona is made from ${from}. Its file holds none of your words.`
    : trials
      ? `A persona will be made from your ${from}.`
      : "Describe a picture first, so that there is something to learn from.";
  if (!latest) say("Its description of your photo will be here.");
}

function say(text) {
  for (const id of ["personal", "plain"]) {
    Object.assign($(id), { textContent: text, className: "quiet" });
  }
}

$("enroll").onclick = () =>
  attempt(async () => {
    const trials = described();
    $("persona").textContent = "Learning your manner…";
    try {
      setBlob($("download"), "href", await ask("persona"));
      $("download").download = `${session.state.subject}.safetensors`;
      enrolledFrom = trials;
    } finally {
      drawTry();
    }
    $("download").focus();
  }, $("enroll"));

async function describe(files) {
  if (files.length !== 1) throw new Error("Give one photo at a time, as a file.");
  const [photo] = files;
  $("file").value = ""; // So that the same file can be chosen again.
  if (photo.size > MAX_MB * 1e6) throw new Error(`The photo is over the limit of ${MAX_MB} MB.`);
  latest = photo;
  setBlob($("photo"), "src", photo);
  say("Looking…");
  try {
    const results = await ask("descriptions", photo);
    if (photo !== latest) return;
    for (const [id, { description, truncated }] of Object.entries(results)) {
      const textContent = truncated ? `${description} [cut at the length limit]` : description;
      Object.assign($(id), { textContent, className: "" });
    }
  } catch (error) {
    if (photo === latest) say("No description.");
    throw error;
  }
}

$("photo").onload = $("photo").onerror = ({ target, type }) => (target.hidden = type === "error");
$("file").onchange = ({ target }) => target.files.length && attempt(() => describe(target.files));

for (const type of ["dragover", "dragleave", "drop"]) {
  addEventListener(type, (event) => {
    if (!$("trying").offsetParent) return;
    event.preventDefault();
    $("drop").classList.toggle("over", type === "dragover");
    if (type === "drop") attempt(() => describe(event.dataTransfer.files));
  });
}
