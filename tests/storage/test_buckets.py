import os
import shutil
import sys
import time
import types

import numpy as np
import pytest

from deper_jax import DeperError, Persona, Study
from deper_jax.data import bucket, copies
from deper_jax.storage import mirror
from deper_jax.storage.features import FeatureCache
from deper_jax.storage.folder import Folder
from deper_jax.storage.log import read_log
from deper_jax.storage.run import Run
from tests.buckets import Buckets
from tests.tiny_runs import save_study
from tests.training.test_loop import Regression, fit, losses


@pytest.fixture(autouse=True)
def buckets(tmp_path, monkeypatch):
    monkeypatch.setattr(mirror, "_BEAT", 0.01)
    return Buckets.install(tmp_path / "buckets")


def fit_in(address, task):
    folder = Folder.open(address)
    with folder.locked():
        return fit(folder.path, task)


def test_a_copy_follows_the_bucket_and_fetches_only_what_changed(buckets, caplog):
    caplog.set_level("INFO")
    for name in ("study/a.csv", "study/images/é [1].png", "study/gone", "study2/other"):
        buckets.pipe_file(f"b/{name}", b"old")
    copies.local_copy("gs://b/study/")
    buckets.pipe_file("b/study/a.csv", b"new")
    buckets.rm_file("b/study/gone")
    folder = copies.local_copy("gs://b/study")
    found = {file.name: file.read_bytes() for file in folder.rglob("*") if file.is_file()}
    assert found == {"a.csv": b"new", "é [1].png": b"old"}
    assert "Copying 3 file" in caplog.messages[0] and "Copying 1 file" in caplog.messages[1]


@pytest.mark.parametrize(
    ("address", "message"),
    [
        ("gs://b/absent", "nothing at gs://b/absent"),
        ("gs://b/../c", "only dots"),
        ("gs://b/study", "only dots"),
        ("s3://b/study", "not a local folder or a gs://"),
    ],
)
def test_a_wrong_address_is_refused(buckets, address, message):
    buckets.pipe_file("b/study/../../../outside", b"")
    with pytest.raises(DeperError, match=message):
        copies.local_copy(address)


def test_errors_name_the_address_and_not_the_copy(buckets):
    buckets.pipe_file("b/run/run.json", b"{")
    with pytest.raises(DeperError, match=r"^gs://b/run/run.json is missing or damaged"):
        Run.open("gs://b/run")


def test_a_persona_goes_to_a_bucket_and_back():
    Persona(embedding=np.eye(2), model_id="1", model_name="m").save("gs://b/me.safetensors")
    np.testing.assert_array_equal(Persona.load("gs://b/me.safetensors").embedding, np.eye(2))


def test_a_connection_lost_at_any_request_of_a_save_loses_nothing(buckets, tmp_path, monkeypatch):
    """From the second save on, the bucket takes only so many more changes."""
    whole = fit(tmp_path / "whole", Regression(noise=0.3))
    for allowed in (0, 5, 11, 13, 18):
        run, changes = f"b/run{allowed}", []

        def failing(method, run=run, changes=changes, allowed=allowed):
            def request(self, key, *content):
                if not key.endswith(".lock") and (
                    changes or f"{run}/stages/s/checkpoints/4" in key
                ):
                    changes.append(key)
                    if len(changes) > allowed:
                        raise ConnectionError("lost")
                method(self, key, *content)

            return request

        with monkeypatch.context() as patch:
            for name in ("pipe_file", "rm_file"):
                patch.setattr(Buckets, name, failing(getattr(Buckets, name)))
            with pytest.raises(DeperError, match="Cloud Storage failed"):
                fit_in(f"gs://{run}", Regression(noise=0.3))
        resumed = fit_in(f"gs://{run}", Regression(noise=0.3, fail_at=1))
        np.testing.assert_array_equal(resumed["kernel"], whole["kernel"])
        copy = buckets.download(run, tmp_path / run)
        assert losses(copy) == losses(tmp_path / "whole") and len(list(read_log(copy))) == 10
        assert [path.name for path in copy.glob("stages/s/checkpoints/*")] == ["10"]


def test_a_folder_in_use_is_refused_and_that_of_a_killed_run_is_taken(buckets, monkeypatch):
    folder = Folder.open("gs://b/run")
    buckets.pipe_file("b/run/.lock", b"left behind")

    def until_the_next_beat(_, sleep=time.sleep):
        before = buckets.cat_file("b/run/.lock")
        while buckets.cat_file("b/run/.lock") == before:
            sleep(0.01)

    with folder.locked():
        monkeypatch.setattr(mirror.time, "sleep", until_the_next_beat)
        with pytest.raises(DeperError, match="Another process"), folder.locked():
            pass
    assert not buckets.find("b/run")


def test_a_run_whose_folder_was_taken_writes_no_more(buckets, monkeypatch):
    monkeypatch.setattr(mirror, "_BEAT", 1000)
    folder = Folder.open("gs://b/run")
    with pytest.raises(DeperError, match="has taken gs://b/run"), folder.locked():
        buckets.pipe_file("b/run/.lock", b"another")
        (folder.path / "log.jsonl").write_text("{}")
    mirror.push()
    assert list(buckets.find("b/run")) == ["b/run/.lock"]


def test_features_that_one_machine_computed_serve_another(buckets, tmp_path, monkeypatch):
    monkeypatch.setenv("DEPER_CACHE", "gs://b/cache")
    monkeypatch.setattr("platformdirs.user_cache_path", lambda _: tmp_path / "local")
    (tmp_path / "image").write_bytes(b"pixels")

    def on_a_new_machine(value, model="m", gigabytes=1.0):
        shutil.rmtree(tmp_path / "local", ignore_errors=True)
        arrays = {"x": np.full(1000, value)}
        return FeatureCache(gigabytes).get(model, tmp_path / "image", lambda: arrays)["x"][0]

    assert [on_a_new_machine(1), on_a_new_machine(2)] == [1, 1]
    (key,) = buckets.find("b/cache")
    buckets.pipe_file(key, buckets.cat_file(key)[:-9])
    assert [on_a_new_machine(3), on_a_new_machine(4)] == [3, 3]
    assert on_a_new_machine(5, "other", gigabytes=1e-5) == 5 and len(buckets.find("b/cache")) == 1


def test_of_a_study_in_a_bucket_only_the_pictures_stay_in_the_cache(buckets, tmp_path, monkeypatch):
    monkeypatch.setenv("DEPER_CACHE", str(tmp_path / "cache"))
    buckets.upload(save_study(tmp_path / "study"), "b/study")
    first, second = (Study.load("gs://b/study") for _ in range(2))
    assert first.digest == second.digest == Study.load(tmp_path / "study").digest
    assert not list((tmp_path / "cache").rglob("*.csv"))


def test_a_copy_that_was_cut_short_is_fetched_again(buckets):
    buckets.pipe_file("b/model/weights", b"whole")
    (copies.local_copy("gs://b/model") / "weights").write_bytes(b"who")
    assert (copies.local_copy("gs://b/model") / "weights").read_bytes() == b"whole"


@pytest.mark.parametrize(("users", "for_a_bucket"), [(None, "false"), ("true", "true")])
def test_a_local_run_leaves_a_later_one_its_credentials(users, for_a_bucket, buckets, monkeypatch):
    environment, metadata = {"NO_GCE_CHECK": users} if users else {}, types.ModuleType("metadata")
    metadata._NO_GCE_CHECK = True
    monkeypatch.setattr(bucket, "os", types.SimpleNamespace(environ=environment, fspath=os.fspath))
    monkeypatch.setitem(sys.modules, "google.auth.compute_engine._metadata", metadata)
    bucket.stay_local()
    assert environment["NO_GCE_CHECK"] == "true"
    bucket.write("bucket/note", b"")
    bucket.stay_local()
    assert environment == {"NO_GCE_CHECK": for_a_bucket}
    assert metadata._NO_GCE_CHECK is (users == "true")


def test_features_that_no_one_has_computed_cost_no_request(buckets, tmp_path, monkeypatch):
    monkeypatch.setenv("DEPER_CACHE", "gs://bucket/cache")
    monkeypatch.setattr(bucket, "download", lambda *_: pytest.fail("It asked the bucket."))
    monkeypatch.setattr("platformdirs.user_cache_path", lambda _: tmp_path / "cache")
    (tmp_path / "image").write_bytes(b"pixels")
    FeatureCache(1.0).get("model", tmp_path / "image", lambda: {"x": np.ones(3)})
    assert len(buckets.find("bucket/cache/features")) == 1
