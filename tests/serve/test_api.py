"""The chat API as the official client sees it, mostly with a model that tells what it was given."""

import base64
import contextlib
import http.client
import io
import json
import signal
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote, urlsplit

import openai
import pytest
from PIL import Image

from deper_jax import DeperError, Personalizer, describe, serve_api
from deper_jax.cli.main import main
from deper_jax.models.vlm.describing import CountedDescription
from deper_jax.serve.api import serving as api_serving
from deper_jax.serve.api.batcher import MAX_REQUESTS, Batcher
from deper_jax.serve.api.connections import answering
from deper_jax.serve.api.routes import make_api
from tests.pictures import picture
from tests.serve.serving import serving

CHAT = "/v1/chat/completions"


class Echo:
    """It says the persona and the picture's size. It works only while `may_work` is set."""

    def __init__(self):
        self.batches, self.options, self.may_work = [], [], threading.Event()
        self.may_work.set()

    def warm_up(self, *_, **__):
        pass

    def describe_pairs(self, pairs, **options):
        self.batches.append(batch := [])
        self.options.append(options)
        self.may_work.wait()
        batch += [(image.size, personas) for image, personas in pairs]
        for size, personas in batch:
            if personas == ["broken"]:
                raise RuntimeError("a secret path")
            text = CountedDescription(
                f"{personas[0]} sees  {size}.\né", bool(options["max_tokens"])
            )
            text.prompt_tokens, text.reply_tokens = 70, 5
            yield [text] * len(personas)


def url_of(width=20, height=10, kind="PNG", **options):
    picture(width, height).save(file := io.BytesIO(), kind, **options)
    return f"data:image/{kind.lower()};base64,{base64.b64encode(file.getvalue()).decode()}"


def user(*urls):
    images = [{"type": "image_url", "image_url": {"url": url, "detail": "low"}} for url in urls]
    return {"role": "user", "content": [{"type": "text", "text": "Alt text, please."}, *images]}


def ask(client, url=None, **fields):
    fields = {"model": "ann", "messages": [user(url or url_of())]} | fields
    return client.chat.completions.create(**fields)


def text_of(client, *arguments, **fields):
    return ask(client, *arguments, **fields).choices[0].message.content


def until(holds):
    deadline = time.monotonic() + 60
    while not holds():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def send(client, method, path, body=None, headers=()):
    connection = http.client.HTTPConnection(client.base_url.host, client.base_url.port)
    connection.request(method, path, body, dict(headers))
    return connection


@pytest.fixture
def model():
    return Echo()


@pytest.fixture
def batcher(model):
    with contextlib.closing(Batcher()) as batcher:
        batcher.start(model)
        yield batcher
        model.may_work.set()


@pytest.fixture(scope="module")
def any_client():
    with openai.OpenAI(api_key="none", base_url="http://127.0.0.1:1", max_retries=0) as client:
        yield client


@pytest.fixture
def client(batcher, any_client):
    app = make_api({name: name for name in ("ann", "ben b", "broken")}, batcher, "127.0.0.1", None)
    with socket.create_server(("127.0.0.1", 0)) as listening, answering(app, listening):
        yield any_client.with_options(base_url=f"http://127.0.0.1:{listening.getsockname()[1]}/v1")


@pytest.mark.slow
def test_the_command_gives_what_describe_gives(tiny_starters, any_client, tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(scratch := tmp_path / "scratch"))
    scratch.mkdir()
    run, persona = tiny_starters / "starter-1", tiny_starters / "newcomer.safetensors"
    photos = sorted((tiny_starters / "study/images").iterdir())[:3]
    urls = [f"data:;base64,{base64.b64encode(each.read_bytes()).decode()}" for each in photos]
    expected = [each.descriptions[0] for each in describe(photos, model=run, personas=[persona])]
    with serving(tiny_starters, "--api", "--persona", persona) as (process, address):
        client = any_client.with_options(base_url=address)
        with ThreadPoolExecutor(3) as pool:
            assert list(pool.map(lambda u: text_of(client, u, model="newcomer"), urls)) == expected
        usage = ask(client, urls[0], model="newcomer").usage
        assert usage.prompt_tokens > usage.completion_tokens == 6
        process.send_signal(signal.SIGINT)
        assert process.wait() == 0
    assert not [path for path in scratch.rglob("*") if path.is_file()]


def test_models_and_a_completion(client):
    assert [each.id for each in client.models.list()] == ["ann", "ben b", "broken"]
    assert client.models.retrieve("ben b").object == "model"
    answer = ask(client, model="ben b", n=2, top_p=1, user="me", stop=None)
    type(answer).model_validate(answer.model_dump())
    assert [(c.index, c.message.content, c.finish_reason) for c in answer.choices] == [
        (index, "ben b sees  (20, 10).\né", "stop") for index in (0, 1)
    ]
    assert (answer.model, answer.usage.total_tokens) == ("ben b", 80)
    assert ask(client, max_tokens=3).choices[0].finish_reason == "length"
    assert text_of(client, stop=[".", "(", ""]) == "ann sees  "


def test_a_stream_adds_up_to_the_completion(client):
    *chunks, last = ask(client, stream=True, stream_options={"include_usage": True}, max_tokens=9)
    type(last).model_validate(chunks[0].model_dump())
    assert "".join(each.choices[0].delta.content or "" for each in chunks) == text_of(client)
    assert [each.choices[0].finish_reason for each in chunks[-2:]] == [None, "length"]
    assert (last.choices, last.usage.completion_tokens, last.id) == ([], 5, chunks[0].id)
    assert all(each.choices and not each.usage for each in ask(client, stream=True))


def test_limits_and_sampling_reach_the_model(client, model):
    ask(client, max_tokens=5, max_completion_tokens=10**6, temperature=0.7, seed=-1, n=3)
    assert model.options == [
        {"max_tokens": 2048, "max_chars": None, "temperature": 0.7, "seed": 2**32 - 1}
    ]
    ask(client, n=3, temperature=1e-30)
    assert model.options[1]["temperature"] == 0
    assert [len(personas) for ((_, personas),) in model.batches] == [3, 1]


def test_pictures_as_clients_send_them(client):
    (exif := Image.Exif())[0x0112] = 6
    head, _, data = url_of(10, 20).partition(",")
    for url in (
        url_of(kind="JPEG", exif=exif),
        url_of(10, 20, "HEIF"),
        f"{head},{data[:76]}\r\n{data[76:]}",
        f"{head},{quote(data)}",
        f"{head},{data.replace('+', '-').replace('/', '_').rstrip('=')}",
    ):
        assert "(10, 20)" in text_of(client, url)
    plain = {"role": "user", "content": [{"type": "image_url", "image_url": url_of(7, 7)}]}
    said = [{"role": role, "content": "Words."} for role in ("system", "assistant", "user")]
    assert "(7, 7)" in text_of(client, messages=[said[0], user(url_of()), said[1], plain, said[2]])


@pytest.mark.parametrize(
    ("fields", "status", "param"),
    [
        ({"model": "nobody"}, 404, "model"),
        ({"messages": [{"role": "user", "content": "Hello"}]}, 400, "messages"),
        ({"messages": [user(url_of(), url_of())]}, 400, "messages"),
        ({"url": "data:image/png;base64,@@"}, 400, "messages"),
        ({"url": url_of()[:200]}, 400, "messages"),
        ({"max_tokens": 0}, 400, "max_tokens"),
        ({"temperature": 3}, 400, "temperature"),
        ({"response_format": {"type": "json_object"}}, 400, "response_format"),
        ({"model": "broken"}, 500, None),
    ],
)
def test_a_refusal_names_its_field_and_stops_nothing(client, fields, status, param):
    with pytest.raises(openai.APIStatusError) as refusal:
        ask(client, stream=True, **fields)
    assert (refusal.value.status_code, refusal.value.param) == (status, param)
    assert "secret" not in refusal.value.message and text_of(client)


def test_no_address_is_fetched_and_no_file_opened(client, tmp_path):
    picture(9, 9).save(path := tmp_path / "private.png")
    with socket.create_server(("127.0.0.1", 0)) as site:
        for url in (f"http://127.0.0.1:{site.getsockname()[1]}/a.png", path.as_uri(), str(path)):
            with pytest.raises(openai.BadRequestError, match="fetches no address"):
                ask(client, url)
        site.setblocking(False)
        with pytest.raises(BlockingIOError):
            site.accept()


def test_every_error_has_the_protocols_form(client):
    for status, request in [
        (400, ("POST", CHAT, b"{")),
        (400, ("POST", CHAT, b'{"model": "\xff"}')),
        (403, ("GET", "/v1/models", None, {"Host": "other.example"})),
        (404, ("POST", "/chat/completions", b"{}")),
        (405, ("GET", CHAT)),
        (413, ("POST", CHAT, None, {"Content-Length": str(10**10)})),
        (413, ("POST", CHAT, bytes(45 * 10**6))),
    ]:
        with send(client, *request).getresponse() as response:
            assert response.status == status
            assert json.load(response)["error"].keys() == {"message", "type", "param", "code"}


def test_a_full_queue_is_refused_and_each_who_waits_gets_their_own(client, model, batcher):
    model.may_work.clear()
    asked = [(("ann", "ben b")[width % 2], width) for width in range(1, MAX_REQUESTS + 1)]
    with ThreadPoolExecutor(MAX_REQUESTS) as pool:
        answers = [pool.submit(text_of, client, url_of(w), model=name) for name, w in asked]
        until(lambda: len(batcher._waiting) == MAX_REQUESTS - 1 and model.batches)
        with pytest.raises(openai.RateLimitError) as refusal:
            ask(client)
        assert refusal.value.response.headers["Retry-After"] and client.models.list().data
        model.may_work.set()
    assert [each.result() for each in answers] == [f"{n} sees  ({w}, 10).\né" for n, w in asked]
    assert list(map(len, model.batches)) == [8] * 4


def test_a_batch_has_only_what_goes_together_and_is_still_wanted(client, model, batcher):
    model.may_work.clear()
    seeded = {"temperature": 1, "seed": 1}
    with ThreadPoolExecutor(5) as pool:
        for width, fields in enumerate([{}, seeded, {"url": "data:;base64,AA"}, seeded, {}], 1):
            pool.submit(ask, client, **{"url": url_of(width)} | fields)
            until(lambda width=width: model.batches and len(batcher._waiting) == width - 1)
        body = json.dumps({"model": "ann", "messages": [user(url_of(6))]})
        with contextlib.closing(send(client, "POST", CHAT, body)):
            until(lambda: len(batcher._waiting) == 5)
        until(batcher._waiting[-1].is_abandoned)
        model.may_work.set()
    assert [[size[0] for size, _ in batch] for batch in model.batches] == [[1, 5], [2], [4]]


@pytest.mark.parametrize(("host", "given"), [("0.0.0.0", ""), ("0.0.0.0", "k"), ("127.0.0.1", "k")])
def test_a_key_is_needed_beyond_loopback_or_where_one_is_set(monkeypatch, any_client, host, given):
    def try_keys(address, made_up):
        assert urlsplit(address)[2:4] == ("/v1", "") and bool(made_up) != bool(given)
        client = any_client.with_options(base_url=address)
        with send(client, "POST", CHAT).getresponse() as keyless:
            assert (keyless.status, json.load(keyless)["error"]["code"]) == (401, "invalid_api_key")
        with pytest.raises(openai.AuthenticationError, match="needs its key"):
            ask(client)
        proxied = {"Host": "alt.example"}
        listed = client.with_options(api_key=given or made_up).models.list(extra_headers=proxied)
        assert [each.id for each in listed] == ["average"]
        raise KeyboardInterrupt

    monkeypatch.setenv("DEPER_API_KEY", given)
    monkeypatch.setattr(Personalizer, "load", lambda *_, **__: Echo())
    monkeypatch.setattr(api_serving, "listen", lambda *_: socket.create_server(("127.0.0.1", 0)))
    serve_api(host=host, on_ready=try_keys)


@pytest.mark.parametrize("loads", [True, False])
def test_a_client_that_comes_early_is_answered(monkeypatch, any_client, caplog, loads):
    def load(*_, **__):
        assert [each.id for each in client.models.list()] == ["average"]
        early.append(pool.submit(text_of, client, model="average"))
        until(lambda: "A request has come" in caplog.text)
        if not loads:
            raise DeperError("No such run.")
        return Echo()

    def stop(*_):
        early[0].result()
        raise KeyboardInterrupt

    caplog.set_level("INFO", "deper_jax")
    early, listening = [], socket.create_server(("127.0.0.1", 0))
    client = any_client.with_options(base_url=f"http://127.0.0.1:{listening.getsockname()[1]}/v1")
    monkeypatch.delenv("DEPER_API_KEY", raising=False)
    monkeypatch.setattr(Personalizer, "load", load)
    monkeypatch.setattr(api_serving, "listen", lambda *_: listening)
    with ThreadPoolExecutor(1) as pool, contextlib.suppress(DeperError):
        serve_api(on_ready=stop)
    if loads:
        assert "(20, 10)" in early[0].result() and "Compiling" in caplog.text
    else:
        assert early[0].exception().status_code == 503


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("--api --persona a/me.safetensors b/me.safetensors", "both be the model me"),
        ("--api me.safetensors", "takes no STUDY"),
        ("--api --persona nowhere", "nowhere"),
        ("--persona me.safetensors", "go with --api"),
    ],
)
def test_bad_options_are_refused(capsys, line, cause):
    assert main(["serve", "--port=0", *line.split()]) == 2
    assert cause in capsys.readouterr().err
