// Try: a persona is made, and describes a photo beside the plain model.

import { ask, session } from "./session.js";
import { $, attempt, count, onClick, setBlob, setWorking } from "./widgets.js";

const MAX_MB = 25; // Far over it, the server refuses without saying why.

let enrolledFrom = null;
let latest = null;

const described = () => session.state.pictures.filter((each) => each.described);

export function drawTry() {
  const trials = described();
  const isOpen = trials.length > 0 && session.state.may_try;
  const isEnrolled = isOpen && JSON.stringify(trials) === enrolledFrom;
  const from = count(trials.length, "description");
  const canCompare = !["blocked", "absent"].includes(session.state.comparison.stage);
  $("trying").hidden = !isOpen;
  $("enroll").hidden = !isOpen || isEnrolled;
  $("download").hidden = !isEnrolled;
  Object.assign($("first"), {
    hidden: isOpen,
    href: canCompare ? "#compare" : "#collect",
    textContent: canCompare ? "Go to Compare" : "Go to Collect",
  });
  $("persona").textContent = !session.state.may_try
    ? "This opens after Compare, since it would show you which system is which."
    : !isOpen
      ? "Describe a picture first, so that there is something to learn from."
      : isEnrolled
        ? `Your persona is made from ${from}. Its file holds none of your words.`
        : `A persona is a small file of your manner. Yours is made from your ${from}.`;
  if (!latest) say("Its description of your photo will be here.");
}

function say(text, isWorking = false) {
  for (const message of [$("personal"), $("plain")]) {
    message.textContent = text;
    message.classList.add("quiet");
    setWorking(message, isWorking);
  }
}

onClick($("enroll"), async () => {
  const trials = JSON.stringify(described());
  $("persona").textContent = "Learning your manner.";
  setWorking($("persona"), true);
  try {
    setBlob($("download"), "href", await ask("POST persona"));
    $("download").download = `${session.subject}.safetensors`;
    enrolledFrom = trials;
  } finally {
    setWorking($("persona"), false);
    drawTry();
  }
  $("download").focus();
});

/** Shows a photo. One that the browser cannot decode, such as HEIC, is converted by the server. */
async function show(photo) {
  $("photo").hidden = true;
  setBlob($("photo"), "src", photo);
  await $("photo")
    .decode()
    .catch(async () => {
      const converted = await ask("POST previews", photo);
      if (photo === latest) setBlob($("photo"), "src", converted);
    });
  if (photo === latest) $("photo").hidden = false;
}

async function describe(files) {
  if (files.length !== 1) throw new Error("Give one photo at a time, as a file.");
  const [photo] = files;
  $("file").value = ""; // So that the same file can be chosen again.
  if (photo.size > MAX_MB * 1e6) throw new Error(`The photo is over the limit of ${MAX_MB} MB.`);
  latest = photo;
  say("Looking at your photo.", true);
  try {
    await show(photo);
    const results = await ask("POST descriptions", photo);
    if (photo !== latest) return;
    for (const [id, { description, truncated }] of Object.entries(results)) {
      setWorking($(id), false);
      const textContent = truncated ? `${description} [cut at the length limit]` : description;
      Object.assign($(id), { textContent, className: "" });
    }
  } catch (error) {
    if (photo !== latest) return;
    say("No description.");
    throw error;
  }
}

$("file").onchange = ({ target }) => target.files.length && attempt(() => describe(target.files));

for (const type of ["dragover", "dragleave", "drop"]) {
  addEventListener(type, (event) => {
    if (!$("trying").offsetParent) return;
    event.preventDefault();
    $("drop").classList.toggle("over", type === "dragover");
    if (type === "drop") attempt(() => describe(event.dataTransfer.files));
  });
}
