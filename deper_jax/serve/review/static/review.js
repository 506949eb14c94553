// Shows one picture at a time, and sends what is decided about it. Texts are only ever set as text.

const $ = (selector) => document.querySelector(selector);
const box = $("#text");
const count = (number, noun) => `${number} ${noun}${number === 1 ? "" : "s"}`;
const where = ({ page, line, address }) => `${page}:${line} · ${address}`;

let state = null;
let proposed = null; // The model's text for the picture that is shown, once it has come.
let typed = false;
let busy = false;
let showing = 0; // Counts the showings, so that a late answer about an earlier one is dropped.

async function ask(path, body) {
  const options = body && { method: "POST", body: JSON.stringify(body) };
  const response = await fetch(`/api/${path}`, options).catch(() => {
    throw new Error("The review has stopped. What you accepted is saved. Run the command again.");
  });
  const answer = await response.json();
  if (!response.ok) throw new Error(answer.error);
  return answer;
}

function say(selector, text) {
  if ($(selector).textContent !== text) $(selector).textContent = text; // Or it is read out again.
}

function list(details, summary, lines, total) {
  details.hidden = !total;
  details.querySelector("summary").textContent = summary;
  if (total > lines.length) lines.push(`and ${total - lines.length} more`);
  const items = lines.map((textContent) => Object.assign(document.createElement("li"), { textContent }));
  details.querySelector("ul").replaceChildren(...items);
}

function show(next) {
  state = next;
  showing += 1;
  const { waiting, accepted, edited, skipped } = state.counts;
  const done = accepted + edited + skipped;
  Object.assign($("#progress"), { max: done + waiting, value: done });
  say("#position", state.current ? `Picture ${done + 1} of ${done + waiting}` : "Done");
  $("#undo").hidden = !state.can_undo;
  $("#reviewing").hidden = !state.current;
  $("#done").hidden = Boolean(state.current);
  const others = state.others.map((each) => (each.line ? `${where(each)}: ${each.problem}` : each.problem));
  list($("#others"), `${count(state.other_count, "image")} cannot be shown here`, others, state.other_count);
  if (state.current) return showPicture(state.current, state.draft ?? "");
  say("#totals", `${accepted} accepted as proposed, ${edited} edited, ${skipped} skipped.`);
  $("#revisit").hidden = !skipped;
  $("#done-title").focus();
}

function showPicture({ key, places, place_count, surroundings }, draft) {
  say("#place", where(places[0]));
  for (const part of ["heading", "before", "caption", "after"]) say(`#${part}`, surroundings[part]);
  say("#link", surroundings.link && `It links to ${surroundings.link}, so say where it leads.`);
  const more = place_count - 1;
  list($("#elsewhere"), `The text also goes to ${count(more, "other place")}`, places.slice(1).map(where), more);
  // A new element, since the old one would go on showing the last picture until this one loads.
  const picture = Object.assign(new Image(), { id: "picture", alt: $("#picture").alt });
  $("#picture").replaceWith(Object.assign(picture, { src: `/pictures/${key}` }));
  [proposed, typed, box.value] = [null, Boolean(draft), draft];
  say("#model", "Describing the picture… You can write your own text meanwhile.");
  refresh();
  scrollTo(0, 0);
  // On a phone, the keyboard would cover the picture.
  (matchMedia("(hover: none) and (max-width: 48rem)").matches ? $("#accept") : box).focus({ preventScroll: true });
  awaitProposal(key, showing).catch((error) => say("#error", error.message));
}

async function awaitProposal(key, own) {
  for (;;) {
    const { proposal, persona } = await ask(`proposals/${key}`);
    if (own !== showing) return;
    if (persona.problem) say("#error", persona.problem);
    if (proposal) return offer(proposal, persona.examples);
    const work = persona.learning ? "Learning from your edits…" : "Describing the picture…";
    say("#model", `${work} You can write your own text meanwhile.`);
  }
}

function offer({ text, problem }, examples) {
  proposed = text;
  if (!typed || !box.value) box.value = text;
  const learned = examples ? ` It has learned from ${count(examples, "edit")} of yours.` : "";
  if (problem) say("#model", `Nothing is proposed: ${problem}. Write your own text, or skip.`);
  else if (box.value !== text) say("#model", `The model proposed: ${text}`);
  else say("#model", `The model may invent details, so check them.${learned}`);
  refresh();
}

function refresh() {
  const text = box.value.trim();
  say("#length", text && count([...text].length, "character"));
  say("#accept", text && text !== proposed ? "Accept your text" : "Accept");
  $("#accept").setAttribute("aria-disabled", !text);
}

async function decide(path, body, outcome) {
  if (busy) return;
  busy = true;
  try {
    const next = await ask(path, body);
    say("#error", "");
    say("#outcome", outcome(next));
    show(next);
  } catch (error) {
    say("#error", error.message);
  } finally {
    busy = false;
  }
}

function accept() {
  if (!state?.current || !box.value.trim()) return;
  const { key, places } = state.current;
  const edits = state.counts.edited;
  decide("accept", { key, text: box.value }, ({ written, counts }) => {
    const place = written > 1 ? count(written, "place") : places[0].page;
    return `Written to ${place}${counts.edited > edits ? ", and kept as an example" : ""}.`;
  });
}

function skip() {
  const current = state?.current;
  if (current) decide("skip", { key: current.key }, () => `Skipped ${current.places[0].address}.`);
}

function undo() {
  if (state?.can_undo) decide("undo", {}, () => "Undone.");
}

$("#decide").addEventListener("submit", (event) => {
  event.preventDefault();
  accept();
});
$("#skip").addEventListener("click", skip);
$("#undo").addEventListener("click", undo);
$("#revisit").addEventListener("click", () => decide("revisit", {}, () => ""));
box.addEventListener("input", () => {
  typed = true;
  refresh();
});
addEventListener("keydown", (event) => {
  if (event.isComposing || event.keyCode === 229) return; // Enter is choosing a word.
  // With Alt, some layouts give a letter that is needed for writing, which is then left to them.
  const shortcut = event.altKey && !event.ctrlKey && !/^[śż]$/.test(event.key);
  const action = event.key === "Enter" ? event.target === box && accept : shortcut && { KeyS: skip, KeyZ: undo }[event.code];
  if (!action) return;
  event.preventDefault();
  if (!event.repeat) action(); // A key that is held down must not accept texts unseen.
});

ask("state").then(show, (error) => say("#error", error.message));
