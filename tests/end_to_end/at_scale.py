"""What the jobs of test_scale.py do. Each reports what it saw, and the tests judge that."""

import contextlib
import os
import re
import shutil
import signal
from unittest import mock

import jax

import deper_jax
from deper_jax.data.files import cache_dir
from deper_jax.deper import predictions
from deper_jax.deper.inputs import TrialInputs
from deper_jax.storage import exchange
from deper_jax.training.step import Steps
from tests.buckets import Buckets


def train(fields, workdir, config="base"):
    return deper_jax.train(deper_jax.load_config(config, fields), workdir)


@contextlib.contextmanager
def watching(owner, name, watch):
    """Calls `watch` with the arguments of each call, just before it."""
    function = getattr(owner, name)

    def watched(*args):
        watch(*args)
        return function(*args)

    with mock.patch.object(owner, name, watched):
        yield


def sigterm_at(stage, step):
    def send(steps, state, batch, index, rate_scale):
        if (steps._stage.name, index + 1) == (stage, step):
            os.kill(os.getpid(), signal.SIGTERM)

    return watching(Steps, "train", send)


def status_of(function, *arguments):
    try:
        function(*arguments)
    except SystemExit as end:
        return int(end.code)
    except deper_jax.DeperError as error:
        return str(error)
    return 0


def eight_devices(folder, fields, gaze):
    compiled = {}

    def look(steps, state, batch, index, rate_scale):
        if index == 0:
            text = steps.lower(batch).compile().as_text()
            inputs = re.findall(r"= \w+\[([\d,]*)\]\S* parameter.*op_name=\"(.*?)\"", text)
            compiled[steps._stage.name] = {name.replace("\\'", ""): shape for shape, name in inputs}

    fields |= {"mesh.fsdp": 2, "mesh.tensor": 2, "mesh.remat": "always"}
    with watching(Steps, "train", look):
        with sigterm_at("adapter", 1):
            status = status_of(train, fields, folder / "run")
        shutil.copytree(folder / "run", folder / "stopped")
        train(fields, folder / "run")
        train(gaze | {"mesh.fsdp": 2, "mesh.tensor": 2}, folder / "gaze", "gaze_cpu")
    return {"status": status, "compiled": compiled}


def two_hosts(folder, fields, gaze, thirteen):
    """Only the second host gets SIGTERM."""
    buckets, first, read, described = (
        Buckets.install(folder / "buckets"),
        exchange.is_writer(),
        [],
        [],
    )
    own = folder / f"cache{jax.process_index()}" / "deper-jax"
    own.mkdir(parents=True)
    (own / "spacy").symlink_to(cache_dir("spacy"))
    os.environ |= {"DEPER_CACHE": "gs://b/cache", "XDG_CACHE_HOME": str(own.parent)}
    exchange.once(buckets.upload)(fields["data.path"], "b/study")
    fields |= {"data.path": "gs://b/study", "mesh.fsdp": 2}
    with (
        sigterm_at("adapter", -1 if first else 1),
        watching(TrialInputs, "for_encoder", lambda _, trials: read.append(len(trials))),
    ):
        seen = {"status": status_of(train, fields, "gs://b/run"), "read": read}
    if first:
        buckets.download("b/run", folder / "stopped")
    seen["metrics"] = train(fields, "gs://b/run")
    mine = {} if first else {"data.path": "gs://b/absent"}
    seen["missing"] = status_of(train, fields | mine, "gs://b/run")
    seen["unlike"] = status_of(train, fields | {"seed": int(first)}, "gs://b/other")
    seen["refusal"] = status_of(train, fields | {"seed": 1}, "gs://b/run")
    with watching(predictions, "_predict", lambda _, cast, __: described.extend(cast)):
        deper_jax.evaluate("gs://b/run", thirteen, folder / f"thirteen{jax.process_index()}")
    train(gaze | {"mesh.fsdp": 4}, folder / "gaze", "gaze_cpu")  # Weights split across hosts.
    if first:
        buckets.download("b/run", folder / "run")
    return seen | {"described": [(t.subject, t.name) for t in described], "wrote": buckets.written}
