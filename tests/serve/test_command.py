import http.client
import json
import queue
import signal
import socket
import tempfile
import threading
from urllib.parse import urlsplit

import pytest
import waitress

from deper_jax.cli.main import main
from deper_jax.data.collection.folder import open_collection
from deper_jax.serve.server import link, listen, serve
from tests.serve.serving import serving


def post(address, route, body, headers=()):
    connection = http.client.HTTPConnection(urlsplit(address).netloc)
    connection.request("POST", f"/api/{route}?subject=ann", body, dict(headers))
    with connection.getresponse() as response:
        return response.status, response.read().decode()


def test_typing_works_without_pytorch_and_ctrl_c_is_answered(tiny_starters, folder, capsys):
    trial = {"image": "01-room.jpg", "description": "The house.", "marks": [[0, 0, 0.2, 0.4, 0]]}
    trial["words"] = [{"text": "house.", "start": 0.5, "end": 1.5}]
    with serving(tiny_starters, folder, "--comparisons=0", without=["torch"]) as (process, address):
        assert ".[annotate]" in post(address, "words", b"")[1]
        assert post(address, "descriptions", None, {"Content-Length": str(10**9)})[0] == 413
        assert post(address, "trials", json.dumps(trial))[0] == 200
        assert "too few pictures" in post(address, "comparison", b"")[1]
        process.send_signal(signal.SIGINT)
        output, said = process.communicate()
    assert (process.returncode, output) == (0, "")
    assert "Press Ctrl+C again" in said and f"{address}experimenter?pass=" in said
    with open_collection(folder) as collection:
        assert collection.descriptions("ann") == {"01-room.jpg": "The house."}
    assert main(["check", str(folder), "--json"]) == 0
    report = json.loads(capsys.readouterr().out)
    assert (report["trials_with_attention"], report["excluded"]) == (1, [])


def test_a_photo_that_is_tried_never_reaches_a_file(client, collection, stand_ins, monkeypatch):
    """The photo is large enough for waitress to spool it, and no temporary file can be made."""
    collection.plan.comparisons.clear()
    client.post("/api/trials?subject=ann", json={"image": "scene01.png", "description": "A car."})
    monkeypatch.setattr(tempfile, "tempdir", str(collection.folder / "nowhere"))
    servers, create = queue.Queue(), waitress.create_server

    def noted(*args, **options):
        servers.put(server := create(*args, **options))
        return server

    monkeypatch.setattr(waitress, "create_server", noted)
    with listen("127.0.0.1", 0) as listening:
        address = link("127.0.0.1", listening.getsockname()[1], "")
        thread = threading.Thread(target=serve, args=[client.application, listening], daemon=True)
        thread.start()
        server = servers.get()
        status, _ = post(address, "descriptions", b"P6 1000 1000 255 " + bytes(3 * 10**6))
        server.task_dispatcher.shutdown()
        server.trigger.pull_trigger(lambda: waitress.wasyncore.close_all(server._map))
        thread.join()
    assert status == 200
    assert [image.size for image in stand_ins.main.seen] == [(1000, 1000)]


@pytest.mark.parametrize(
    ("option", "cause"),
    [
        ("--port={taken}", "Give another --host or --port"),
        ("--port=70000", "--port must be"),
        ("--host=", "--host is blank"),
        ("--examples=0", "--examples must be"),
        ("--comparisons=99", "100 are needed"),
        ("--images=nowhere", "nowhere is not a folder"),
        ("--model=nowhere", "nowhere is not a run"),
    ],
)
def test_bad_options_are_refused(folder, capsys, option, cause):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        option = option.format(taken=taken.getsockname()[1])
        assert main(["serve", str(folder), "--port=0", option]) == 2
    assert cause in capsys.readouterr().err
