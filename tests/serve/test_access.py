"""Who may ask what. A server beyond loopback is only ever met through Flask's test client."""

import stat

import pytest

from deper_jax.data.collection.participants import Participants
from deper_jax.serve.server import link
from deper_jax.serve.study.routes import make_app

TRIAL = {"image": "scene01.png", "description": "A secret house."}


@pytest.fixture
def shared(user_study):
    return make_app(user_study, "0.0.0.0")


@pytest.fixture
def visitor(shared, user_study):
    """Makes a browser that has followed the printed link."""

    def follow():
        client = shared.test_client()
        assert client.get(f"/?key={user_study.participants.server_key}").status_code == 200
        return client

    return follow


def every_route(app, prefix="/"):
    for rule in app.url_map.iter_rules():
        path = rule.rule.replace("<int:number>", "0").replace("<path:filename>", "page.js")
        if path.startswith(prefix):
            yield from ((method, path) for method in rule.methods - {"OPTIONS"})


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "other.example"},
        {"Host": "localhost.other.example:8000"},
        {"Host": "192.0.2.1"},
        {"Host": "other.example", "Origin": "http://other.example"},
        {"Origin": "http://other.example"},
        {"Origin": "http://localhost:9"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site"},
    ],
)
def test_other_sites_are_refused(client, folder, headers):
    assert client.post("/api/trials?subject=ann", json=TRIAL, headers=headers).status_code == 403
    for path in ("/api/state?subject=ann", "/pictures/0"):
        assert client.get(path, headers=headers).status_code == 403
    assert not (folder / "descriptions.csv").exists()


def test_the_page_answers_to_its_own_names_and_to_links(client):
    followed = {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}
    for host in ("localhost:9000", "127.0.0.1:8000", "[::1]:8000"):
        page = client.get("/", headers={"Host": host, **followed})
        assert page.status_code == 200
        assert "default-src 'self'" in page.headers["Content-Security-Policy"]


def test_a_link_has_the_key_only_beyond_loopback():
    assert link("127.0.0.1", 80, "k") == "http://127.0.0.1:80/"
    assert link("0.0.0.0", 80, "k") == "http://127.0.0.1:80/?key=k"
    assert link("::", 80, "k", "/a", b="c") == "http://[::1]:80/a?key=k&b=c"


def test_beyond_loopback_every_route_needs_the_key(shared, user_study):
    for method, path in every_route(shared):
        for key in ("", "wrong", "é"):
            answer = shared.test_client().open(f"{path}?subject=ann&key={key}", method=method)
            assert answer.status_code == 403, (method, path)
    assert user_study.participants.subjects() == []
    bearer = {
        "Authorization": f"Bearer {user_study.participants.server_key}",
        "Host": "lab.example",
    }
    assert shared.test_client().get("/pictures/0", headers=bearer).status_code == 200


def test_one_participant_cannot_act_as_another(shared, visitor, collection):
    ann, bo = visitor(), visitor()
    assert ann.post("/api/trials?subject=ann", json=TRIAL).status_code == 200
    assert bo.post("/api/trials?subject=bo", json=TRIAL).status_code == 200
    impersonal = ("/api/plan", "/api/words", "/api/previews", "/api/participants")
    for method, path in every_route(shared, "/api/"):
        if path not in impersonal:
            answer = bo.open(f"{path}?subject=+ann", method=method, json=TRIAL)
            assert answer.status_code == 403, (method, path)
    assert bo.get("/?subject=ann&pass=guess").status_code == 403
    assert ann.get("/api/state?subject=ann").json["pictures"][0]["described"]
    assert collection.descriptions("ann") == {TRIAL["image"]: TRIAL["description"]}


@pytest.mark.parametrize("host", ["127.0.0.1", "0.0.0.0"])
def test_the_experimenters_view_needs_its_own_pass(user_study, host):
    app, participants = make_app(user_study, host), user_study.participants
    routes = [*every_route(app, "/experimenter"), *every_route(app, "/api/experimenter")]
    tried = dict.fromkeys(["", participants.server_key, participants.key_of("ann")], 403)
    for given, status in (tried | {participants.experimenter_key: 200}).items():
        query = {"key": participants.server_key, "subject": "ann", "pass": given}
        for method, path in routes:
            answer = app.test_client().open(path, method=method, query_string=query)
            assert answer.status_code == status, (method, path)


def test_a_name_that_was_freed_is_closed_to_its_last_holder(visitor, user_study):
    first, second = visitor(), visitor()
    first.post("/api/participants?subject=ann")
    own_link = first.get("/api/state?subject=ann").json["link"]
    assert second.post("/api/participants?subject=ANN").json["allowed"] is False
    user_study.remove("ann")
    assert second.post("/api/participants?subject=ann").json["taken"] is False
    assert [first.get(path).status_code for path in ("/api/state?subject=ann", own_link)] == [
        403
    ] * 2


def test_a_name_from_before_there_were_keys_is_not_free(client, visitor, folder):
    (folder / "descriptions.csv").write_text("subject,image,description\nann,scene01.png,A car.\n")
    assert visitor().post("/api/persona?subject=ann").status_code == 403
    assert client.get("/api/state?subject=ann").status_code == 200


def test_keys_are_private_and_outlast_a_restart(collection):
    first = Participants(collection)
    keys = first.server_key, first.experimenter_key, first.key_of("ann"), first.key_of("bo")
    again = Participants(collection)
    assert (again.server_key, again.experimenter_key, again.key_of("ann")) == keys[:3]
    assert len(set(keys)) == 4
    assert stat.S_IMODE((collection.folder / ".keys").stat().st_mode) == 0o700
