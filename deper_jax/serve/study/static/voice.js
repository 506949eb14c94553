// The Speak panel: checks the microphone, records, and holds a recording until it has its words.

import { extend } from "./draft.js";
import { MAX_SECONDS, Recorder } from "./microphone.js";
import { ask, session } from "./session.js";
import { $, attempt, confirmed, setWorking } from "./widgets.js";

const SAMPLE_MS = 25;

const isChecked = () => Boolean(sessionStorage.getItem("microphone"));

export class Voice {
  #recording = null; // Its recorder, its trace and its timer.
  #untranscribed = null; // Its sound, its trace and when it began.
  #isTranscribing = false;

  /** `onWords` gets each recording's words, when it began, and the pointer's trace. */
  constructor(pointer, onWords) {
    Object.assign(this, { pointer, onWords });
    $("record").onclick = () => attempt(() => this.#proceed(), $("record"));
    $("discard").onclick = () => this.#discard();
    addEventListener("hashchange", () => this.stop());
    addEventListener("beforeunload", (event) => this.isUnfinished && event.preventDefault());
  }

  get isRecording() {
    return Boolean(this.#recording);
  }

  /** Whether there is sound that has not become words yet. */
  get isUnfinished() {
    return Boolean(this.#recording || this.#untranscribed);
  }

  stop() {
    if (this.#recording) $("record").click();
  }

  draw(said) {
    const hasFailed = Boolean(this.#untranscribed) && !this.#isTranscribing;
    const [action, advice] = hasFailed
      ? ["Try again", "Your recording is kept, but it has not been turned into words."]
      : isChecked()
        ? ["Record", "Talk, and move the pointer to each thing as you name it."]
        : ["Check the microphone", "First, a short check that you can be heard."];
    $("speak").hidden = !navigator.mediaDevices || Boolean(session.state.no_speech);
    $("description-label").textContent = $("speak").hidden ? "Your description" : "Or type";
    $("record").textContent = this.#recording ? "Stop" : action;
    $("voice").textContent = said ?? advice;
    $("discard").hidden = !hasFailed;
    $("level").hidden = !this.#recording;
    $("record").classList.toggle("recording", this.isRecording);
    $("stage").classList.toggle("recording", this.pointer.isTracing);
    $("save").disabled = $("clear").disabled = this.isUnfinished;
    $("description").readOnly = this.isRecording || this.#isTranscribing;
    setWorking($("voice"), this.#isTranscribing);
  }

  async #proceed() {
    if (!this.isUnfinished) return this.#start();
    if (this.#recording) await this.#finish();
    await this.#transcribe();
  }

  async #start() {
    const recorder = new Recorder();
    await recorder.start((level, seconds) => {
      $("level").value = level;
      if (seconds >= MAX_SECONDS) this.stop();
    });
    this.#recording = { recorder, trace: [] };
    if (!isChecked()) return this.draw("Say a sentence, then press Stop.");
    const { pointer } = this;
    const { trace } = this.#recording;
    pointer.reset();
    pointer.isTracing = true;
    this.#recording.timer = setInterval(() => extend(trace, pointer.position), SAMPLE_MS);
    this.draw(`Recording, for up to ${MAX_SECONDS} seconds. Enter stops it.`);
    $("stage").focus({ preventScroll: true });
  }

  async #finish() {
    const { recorder, trace, timer } = this.#recording;
    clearInterval(timer);
    this.pointer.isTracing = false;
    this.pointer.reset();
    try {
      this.#untranscribed = { sound: await recorder.stop(), began: recorder.began, trace };
    } finally {
      this.#recording = null;
      this.draw();
    }
  }

  async #transcribe() {
    const { sound, began, trace } = this.#untranscribed;
    const isCheck = !isChecked();
    let said;
    this.#isTranscribing = true;
    this.draw(isCheck ? "Listening. The first check can take minutes." : "Turning speech into words.");
    try {
      const { words } = await ask("POST words", sound);
      this.#untranscribed = null;
      if (isCheck) {
        sessionStorage.setItem("microphone", "checked");
        said = `The microphone works. It heard: “${words.map((word) => word.text).join(" ")}”`;
      } else {
        this.onWords(words, began, trace);
        said = "Correct whatever was misheard, then save. Record adds to your text.";
      }
    } finally {
      if (isCheck) this.#untranscribed = null;
      this.#isTranscribing = false;
      this.draw(said);
    }
  }

  async #discard() {
    const question = "Discard this recording?";
    if (!(await confirmed({ question, yes: "Discard", isFinal: true }))) return;
    this.#untranscribed = null;
    $("error").textContent = "";
    this.draw();
    $("record").focus();
  }
}
