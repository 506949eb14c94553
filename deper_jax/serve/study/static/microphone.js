// Records the microphone, and gives the sound as Whisper takes it.

import { now } from "./draft.js";

const RATE = 16000;
export const MAX_SECONDS = 120;

const FAULTS = {
  NotAllowedError: "The microphone is blocked. Allow it for this page, or type instead.",
  NotFoundError: "No microphone was found. Plug one in, or type instead.",
  NotReadableError: "The microphone is in use by another program.",
};

export class Recorder {
  began = Infinity; // When the first sample was taken.
  #chunks = [new Float32Array(128)]; // An empty file could not be decoded.
  #length = 0;

  /** `onSound` gets the level, from 0 to 1, and the seconds so far, many times a second. */
  async start(onSound) {
    const audio = { channelCount: 1, echoCancellation: false };
    this.stream = await navigator.mediaDevices.getUserMedia({ audio }).catch((error) => {
      throw new Error(FAULTS[error.name] ?? `The microphone failed: ${error.message}`);
    });
    this.context = new AudioContext();
    try {
      await this.context.audioWorklet.addModule("/static/tap.js");
    } catch (error) {
      this.#release();
      throw error;
    }
    this.tap = new AudioWorkletNode(this.context, "tap", { numberOfOutputs: 0 });
    this.tap.port.onmessage = ({ data }) => {
      this.#chunks.push(data);
      this.#length += data.length;
      const seconds = this.#length / this.context.sampleRate;
      this.began = Math.min(this.began, now() - 1000 * seconds); // The least delayed chunk tells.
      onSound(Math.sqrt(Math.max(...data.map(Math.abs))), seconds);
    };
    this.context.createMediaStreamSource(this.stream).connect(this.tap);
  }

  /** The recording as a WAV file. */
  async stop() {
    const rate = this.context.sampleRate;
    this.tap.port.onmessage = null;
    this.#release();
    // Decoding resamples, with the filter that this needs.
    const file = await wav(this.#chunks, rate).arrayBuffer();
    const sound = await new OfflineAudioContext(1, 1, RATE).decodeAudioData(file);
    return wav([sound.getChannelData(0).subarray(0, MAX_SECONDS * RATE)], RATE);
  }

  #release() {
    for (const track of this.stream.getTracks()) track.stop();
    this.context.close();
  }
}

function wav(chunks, rate) {
  const quantize = (value) => 32767 * Math.min(1, Math.max(-1, value));
  const pcm = new Blob(chunks.map((chunk) => Int16Array.from(chunk, quantize)));
  const [short, long] = [Uint16Array, Uint32Array].map((kind) => kind.of.bind(kind));
  const layout = [long(16), short(1, 1), long(rate, 2 * rate), short(2, 16)];
  return new Blob(["RIFF", long(36 + pcm.size), "WAVEfmt ", ...layout, "data", long(pcm.size), pcm]);
}
