// Who is taking part, and what the server last said of them.

import { send } from "./server.js";

export const session = { subject: sessionStorage.getItem("subject"), state: null };

let latest = 0;

/** Sends a request in the participant's name. */
export const ask = (request, body, query) =>
  send(request, { subject: session.subject, ...query }, body);

/** Sends a request that is answered with the state, and has the page drawn from that. */
export async function refresh(request = "GET state", body, query) {
  const number = ++latest;
  const state = await ask(request, body, query);
  if (number !== latest && request === "GET state") return; // A later answer is on its way.
  session.state = state;
  dispatchEvent(new Event("state"));
}

/** Goes on as `subject`, in this tab and across its reloads. */
export async function enter(subject) {
  session.subject = subject;
  await refresh();
  sessionStorage.setItem("subject", subject);
}

/** Leaves nothing of the participant in this tab. */
export function leave() {
  sessionStorage.clear();
  location.replace("/");
}
