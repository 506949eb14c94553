"""Checks `deper serve --api` with the official client, and times eight clients at once.

    python benchmarks/chat_api.py

It serves two personas of the starter model. Eight photographs are asked for one after another and
then all at once, half of them streamed, and every answer must be what `deper describe` gives.
"""

import base64
import subprocess
import sys
import tarfile
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import openai
import psutil

import deper_jax
from deper_jax.serve.study.serving import PHOTOGRAPHS
from deper_jax.storage.run import Run
from deper_jax.storage.starters import starter_folder

RELEASED = Path(__file__).resolve().parents[1] / "tests/released/0.3.0.tar.xz"
PHOTOS = sorted(PHOTOGRAPHS.rglob("*.jpg"))[:8]


def save_personas(folder: Path) -> list[Path]:
    """The persona of the test suite, and one of its model's average manner."""
    with tarfile.open(RELEASED) as archive:
        archive.extract("./starter-1.safetensors", folder, filter="data")
    own = (folder / "starter-1.safetensors").rename(folder / "own.safetensors")
    model = Run.open(starter_folder(deper_jax.Persona.load(own).model_id)).model()
    average = deper_jax.Persona(embedding=model.average_persona, model_id=model.id, model_name="")
    average.save(plain := folder / "plain.safetensors")
    return [own, plain]


def ask(client: openai.OpenAI, number: int) -> str:
    url = f"data:image/jpeg;base64,{base64.b64encode(PHOTOS[number].read_bytes()).decode()}"
    messages = [{"role": "user", "content": [{"type": "image_url", "image_url": {"url": url}}]}]
    stream, model = number >= 4, ("own", "plain")[number % 2]
    answer = client.chat.completions.create(model=model, messages=messages, stream=stream)
    if stream:
        return "".join(chunk.choices[0].delta.content or "" for chunk in answer)
    return answer.choices[0].message.content


def main(folder: Path) -> None:
    personas, answers = save_personas(folder), {}
    command = [sys.executable, "-m", "deper_jax", "serve", "--api", "--port=0", "--persona"]
    with psutil.Popen([*command, *personas], stdout=subprocess.PIPE, text=True) as server:
        try:
            client = openai.OpenAI(base_url=server.stdout.readline().strip(), api_key="none")
            print(f"Ready after {sum(server.cpu_times()[:2]):.1f} s of processor time.")
            print("Models:", *(model.id for model in client.models.list()))
            for clients in (1, 8):
                start, used = time.monotonic(), sum(server.cpu_times()[:2])
                with ThreadPoolExecutor(clients) as pool:
                    answers[clients] = list(pool.map(lambda n: ask(client, n), range(8)))
                took, used = time.monotonic() - start, sum(server.cpu_times()[:2]) - used
                print(
                    f"{clients} at once: {took:.1f} s, {used:.1f} s of processor time", flush=True
                )
        finally:
            server.kill()

    described = deper_jax.describe(PHOTOS, personas=personas, hide_torch=True)
    expected = [each.descriptions[number % 2] for number, each in enumerate(described)]
    print(*expected, sep="\n")
    for clients, texts in answers.items():
        same = sum(map(str.__eq__, texts, expected))
        print(f"{clients} at once: {same} of 8 are what `deper describe` gives.")
    sys.exit(any(texts != expected for texts in answers.values()))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
