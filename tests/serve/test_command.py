import http.client
import json
import socket
from urllib.parse import urlsplit

import pytest

from deper_jax.cli.main import main
from deper_jax.data.collection.folder import open_collection
from tests.serve.serving import serving


def post(address, route, body, headers=()):
    connection = http.client.HTTPConnection(urlsplit(address).netloc)
    connection.request("POST", f"/api/{route}?subject=ann", body, dict(headers))
    with connection.getresponse() as response:
        return response.status, response.read().decode()


def test_typing_works_without_pytorch_and_survives_a_kill(tiny_starters, folder, capsys):
    trial = {"image": "drawing01.png", "description": "The house.", "trace": [[[0.2, 0.4, 1]]]}
    trial["words"] = [{"text": "house.", "start": 0.5, "end": 1.5}]
    with serving(tiny_starters, folder, "--comparisons=0", without=["torch"]) as address:
        assert ".[annotate]" in post(address, "words", b"")[1]
        assert post(address, "descriptions", None, {"Content-Length": str(10**9)})[0] == 413
        assert post(address, "trials", json.dumps(trial))[0] == 200
        assert "too few pictures" in post(address, "comparison", b"")[1]
    with open_collection(folder) as collection:
        assert collection.descriptions("ann") == {"drawing01.png": "The house."}
    assert main(["check", str(folder), "--json"]) == 0
    report = json.loads(capsys.readouterr().out)
    assert (report["trials_with_attention"], report["excluded"]) == (1, [])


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
