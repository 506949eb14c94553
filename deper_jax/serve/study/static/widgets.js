// Small parts that both pages use: elements, errors, signs of work and questions.

export const $ = (id) => document.getElementById(id);

export const count = (number, noun, plural = `${noun}s`) =>
  `${number} ${number === 1 ? noun : plural}`;

/** Makes an element. Strings among its children are only ever text. */
export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter(Boolean));
  return made;
}

/** Runs `work` and shows what goes wrong. Meanwhile `button` keeps the focus and ignores clicks. */
export async function attempt(work, button) {
  if (button?.ariaDisabled) return;
  $("error").textContent = "";
  if (button) button.ariaDisabled = "true";
  try {
    await work();
  } catch (error) {
    $("error").textContent = error.message;
  } finally {
    if (button) button.ariaDisabled = null;
  }
}

export function onClick(button, work) {
  button.addEventListener("click", () => attempt(work, button));
}

export function onSubmit(form, work) {
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    attempt(work, form.querySelector(".primary"));
  });
}

const clocks = new Map();

/** Gives a message a spinner and a count of seconds, or takes them away. */
export function setWorking(message, isWorking) {
  if (isWorking === clocks.has(message)) return;
  message.classList.toggle("working", isWorking);
  if (isWorking) {
    const began = Date.now();
    const tick = () => (message.dataset.seconds = Math.round((Date.now() - began) / 1000));
    clocks.set(message, setInterval(tick, 1000));
  } else {
    clearInterval(clocks.get(message));
    clocks.delete(message);
    delete message.dataset.seconds;
  }
}

/** Asks a question in a dialog, and tells whether the answer was `yes`. Escape means `no`. */
export function confirmed({ question, details, yes, no = "Cancel", isFinal = false }) {
  const answers = element(
    "form",
    { method: "dialog", className: "row" },
    yes && element("button", { value: "yes", className: isFinal ? "danger" : "primary" }, yes),
    element("button", { autofocus: true }, no),
  );
  const dialog = element(
    "dialog",
    { className: "panel card", ariaLabel: question },
    element("h2", {}, question),
    ...[details].flat().map((detail) => detail && element("p", {}, detail)),
    answers,
  );
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.onclose = () => {
      dialog.remove();
      resolve(dialog.returnValue === "yes");
    };
  });
}

/** Makes a field that shows the whole address of a path, ready to be copied. */
export function linkField(path, ariaLabel) {
  const value = new URL(path, location).href;
  const onfocus = ({ target }) => target.select();
  return element("input", { value, ariaLabel, onfocus, readOnly: true, className: "address" });
}

/** Points a link or an image at a blob, and lets go of its last one. */
export function setBlob(target, attribute, blob) {
  URL.revokeObjectURL(target[attribute]);
  target[attribute] = URL.createObjectURL(blob);
}
