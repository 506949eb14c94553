// Runs on the audio thread, and hands the microphone's samples to the page.

const CHUNK = 1024;

registerProcessor(
  "tap",
  class extends AudioWorkletProcessor {
    samples = [];

    process([[channel]]) {
      this.samples.push(...(channel ?? []));
      if (this.samples.length >= CHUNK) {
        this.port.postMessage(Float32Array.from(this.samples.splice(0)));
      }
      return true;
    }
  },
);
