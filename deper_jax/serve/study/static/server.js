// Asks the server, once or for as long as something is on show.

import { $ } from "./widgets.js";

const SILENT = "The server does not answer. Once `deper serve` runs again, nothing will be lost.";

/** Sends a request such as "GET state". A refusal is thrown with the server's own words. */
export async function send(request, query, body) {
  const [method, route] = request.split(" ");
  const isJson = body?.constructor === Object;
  let response;
  try {
    const address = `/api/${route}?${new URLSearchParams(query)}`;
    response = await fetch(address, { method, body: isJson ? JSON.stringify(body) : body });
  } catch {
    throw new Error(SILENT);
  }
  if (!response.ok) {
    const refusal = await response.json().catch(() => ({ error: response.statusText }));
    throw Object.assign(new Error(refusal.error), { status: response.status });
  }
  return response.headers.get("Content-Type") === "application/json"
    ? response.json()
    : response.blob();
}

/** Calls `update` whenever `isWanted()`, and says so for as long as it fails. */
export function keepCurrent(update, isWanted, milliseconds) {
  let complaint = null;
  const poll = async () => {
    if (!document.hidden && isWanted()) {
      try {
        await update();
        if ($("error").textContent === complaint) $("error").textContent = "";
      } catch (error) {
        complaint = `This page is not up to date. ${error.message}`;
        if ($("error").textContent !== complaint) $("error").textContent = complaint;
      }
    }
    setTimeout(poll, milliseconds);
  };
  setTimeout(poll, milliseconds);
}
