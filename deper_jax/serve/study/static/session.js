// Who is taking part, what the server last said of them, and the ways of asking it.

export const $ = (id) => document.getElementById(id);

export const session = { subject: sessionStorage.getItem("subject"), state: null };

export const count = (number, noun) => `${number} ${noun}${number === 1 ? "" : "s"}`;

/** Posts to a route, or gets `state`. A refusal is thrown with the server's words. */
export async function ask(route, body) {
  const address = `/api/${route}?${new URLSearchParams({ subject: session.subject })}`;
  let response;
  try {
    response = await fetch(address, { method: route === "state" ? "GET" : "POST", body });
  } catch {
    throw new Error("The server does not answer. Start `deper serve` again, then try once more.");
  }
  if (!response.ok) {
    const refusal = await response.json().catch(() => ({ error: response.statusText }));
    throw new Error(refusal.error);
  }
  return response.headers.get("Content-Type") === "application/json"
    ? response.json()
    : response.blob();
}

/** Asks a route that answers with the state, and has the page drawn from that. */
export async function refresh(route = "state", body) {
  const { subject } = session;
  const state = await ask(route, body);
  if (subject !== session.subject) return;
  session.state = state;
  dispatchEvent(new Event("state"));
}

/** Shows whatever goes wrong. Until the work is done, `button` keeps the focus but is deaf. */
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

export function onSubmit(form, work) {
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    attempt(work, form.querySelector(".primary"));
  });
}

/** Puts one of the study's pictures in a frame. The last one is hidden at once. */
export function showPicture(frame, name) {
  const image = frame.querySelector("img");
  const source = `/pictures/${session.state.pictures.findIndex((each) => each.name === name)}`;
  if (image.getAttribute("src") === source) return;
  image.style.visibility = "hidden";
  image.onload = () => {
    frame.style.setProperty("--shape", image.naturalWidth / image.naturalHeight);
    image.style.visibility = "";
  };
  image.onerror = () => ($("error").textContent = "The picture did not load. Reload the page.");
  image.src = source;
}

/** Points a link or an image at a blob, and lets go of its last one. */
export function setBlob(element, attribute, blob) {
  URL.revokeObjectURL(element[attribute]);
  element[attribute] = URL.createObjectURL(blob);
}
