// Signing in and out. A name that is in use is never taken over without a question.

import { Draft } from "./draft.js";
import { send } from "./server.js";
import { ask, enter, leave, session } from "./session.js";
import { $, confirmed, linkField, onClick, onSubmit } from "./widgets.js";

onSubmit($("enter"), async () => {
  const { subject, taken, allowed } = await send("POST participants", { subject: $("name").value });
  if (!taken || (allowed && (await isSamePerson(subject)))) return enter(subject);
  $("name").focus();
  $("name").select();
  const remedy = allowed ? "" : " If that is you, open your own link, or ask the experimenter for it.";
  throw new Error(`“${subject}” is taken. Give another name or code.${remedy}`);
});

const isSamePerson = (subject) =>
  confirmed({
    question: `Are you the “${subject}” who has been here before?`,
    details: "If you are someone else, choose another name, so that your answers are kept apart.",
    yes: "Yes, go on where I stopped",
    no: "No, I am someone else",
  });

onClick($("leave"), async () => {
  const { link } = session.state;
  const details = [
    Draft.anyUnsaved() && "A description that you have not saved will be lost.",
    link && "To come back, you will need your own link:",
    link && linkField(link, "Your own link"),
  ].filter(Boolean);
  if (details.length && !(await confirmed({ question: "Sign out?", details, yes: "Sign out" }))) return;
  if (link) await ask("DELETE session");
  leave();
});

/** Goes on as the person whom this tab, or the link that opened it, already names. */
export async function resume() {
  const query = new URLSearchParams(location.search);
  const subject = query.has("pass") ? query.get("subject") : session.subject;
  if (query.has("pass")) history.replaceState(null, "", "/");
  if (subject) await enter(subject);
  else $("compare-step").hidden = !(await send("GET plan")).has_comparisons;
}
