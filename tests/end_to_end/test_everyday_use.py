"""`enroll` and `describe` without a run of one's own, on two tiny starter models."""

import dataclasses
import importlib
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from deper_jax import DeperError, Persona, Personalizer, Study, Trial, load_config
from deper_jax.cli.main import main
from deper_jax.data.text.endings import cut_back
from deper_jax.deper.frozen import FrozenModels
from deper_jax.deper.inputs import TrialInputs
from deper_jax.deper.methods import METHODS
from deper_jax.deper.persona_check import check_persona
from deper_jax.models.vlm import fast_path
from deper_jax.models.vlm.backbone import Backbone
from deper_jax.models.vlm.generation import Reply, TextGenerator
from deper_jax.storage import starters
from deper_jax.storage.run import Run, SavedModel
from tests.released.archives import unpack
from tests.tiny_runs import as_described, read_lines, write_rows

PHOTOS = [f"study/images/scene{number:02}.png" for number in (1, 2, 3, 11, 12, 13)]
TEXTS = ["a red car", "a sun", "a tree and a house", "a blue balloon", "a car, a tree"]
SCRIPT = ["A", " dog", " ru", "ns.", " It is", " we", "t,", " and the sea is far behind it."]


@pytest.fixture(scope="module", autouse=True)
def two_starters(tmp_path_factory):
    """The archive's run is `starter-1`, and `starter-2` is that run with other weights."""
    folder = tmp_path_factory.mktemp("everyday")
    unpack("0.1.0", folder)
    shutil.copytree(folder / "finished", folder / "starter-1")
    second = Run.open(shutil.copytree(folder / "finished", folder / "starter-2"))
    _, weights, average = second.model()
    second.folder.remove("model.safetensors")
    second.save_model(SavedModel("2222", {k: -3 * v for k, v in weights.items()}, average), {})
    shutil.copytree(folder / "study/images", folder / "five/images")
    rows = [
        {"subject": "me", "image": Path(photo).name, "description": text}
        for photo, text in zip(PHOTOS, TEXTS, strict=False)
    ]
    write_rows(folder / "five/descriptions.csv", rows)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        patch.setattr(starters, "FOLDER", folder)
        yield


@pytest.fixture(scope="module")
def old():
    return Personalizer.load("starter-1")


@pytest.fixture(scope="module")
def new():
    return Personalizer.load()


@pytest.fixture(scope="module")
def five():
    return [Trial(image=p, description=text) for p, text in zip(PHOTOS, TEXTS, strict=False)]


@pytest.fixture
def deper(capsys):
    def deper(line, status=0):
        capsys.readouterr()
        assert main(line.split()) == status
        return capsys.readouterr()

    return deper


@pytest.fixture
def calls(monkeypatch):
    """Records the arguments of a function from here on."""

    def watch(owner, name):
        seen, real = [], getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *a, **k: seen.append(a) or real(*a, **k))
        return seen

    return watch


def loss(model, persona, trial):
    method = model._model.method
    requests = method.requests(trial.image, [persona or model._model.average])
    return method.generator.losses(requests, [method.inputs.reply(trial)])[0]


def test_without_any_starter_a_model_is_asked_for(tmp_path, monkeypatch):
    monkeypatch.setattr(starters, "FOLDER", tmp_path)
    with pytest.raises(DeperError, match=r"no starter model\. Pass --model"):
        Personalizer.load()


def test_five_texts_enrol_with_the_newest_starter(deper, new, five):
    out, err = deper("enroll five --subject me --out me")
    assert out == "me\n" and "than the average persona" in err and "of 5 held-out" in err
    out, err = deper("enroll five --subject me --out unchecked --no-check --json")
    assert json.loads(out) == {
        "persona": "unchecked",
        "subject": "me",
        "model": "starter-2",
        "fit": None,
        "learned": "The persona is an embedding of the examples, and keeps none of their words.",
        "sample": None,
    }
    assert "average" not in err and Path("me").read_bytes() == Path("unchecked").read_bytes()
    in_memory = [dataclasses.replace(trial, image=Image.open(trial.image)) for trial in five]
    for trials in (five, in_memory):
        np.testing.assert_allclose(
            new.enroll(trials).embedding, Persona.load("me").embedding, atol=1e-5
        )


@pytest.mark.parametrize(
    ("trials", "message"),
    [
        ([(PHOTOS[0], "a car")], "must be a Trial"),
        ("five", "must be a Trial"),
        ([Trial(image=np.zeros((4, 4, 3)), description="a car")], "PIL image, not ndarray"),
    ],
)
def test_what_is_no_trial_is_refused(new, trials, message):
    with pytest.raises(DeperError, match=message):
        new.enroll(trials)


def test_an_older_starters_persona_keeps_its_words(deper, new, calls):
    (released,) = map(as_described, json.loads(Path("described.json").read_text()).values())
    loads = calls(Backbone, "load")
    assert new.describe(PHOTOS[4], Persona.load("newcomer.safetensors")) == [released]
    assert not loads
    assert deper(f"describe {PHOTOS[4]} --persona newcomer.safetensors").out == f"{released}\n"
    assert len(loads) == 1
    assert (
        deper(f"describe {PHOTOS[4]}").out == f"{new.describe(PHOTOS[4])[0]}\n" != f"{released}\n"
    )


def test_another_models_persona_asks_for_its_model(deper, old, new, calls):
    foreign = dataclasses.replace(old._model.average, model_id="0123", model_name="lab")
    foreign.save("foreign")
    loads = calls(Backbone, "load")
    err = deper(f"describe {PHOTOS[0]} --persona newcomer.safetensors --persona foreign", 2).err
    assert "lab (0123)" in err and "Pass --model" in err and not loads
    with pytest.raises(DeperError, match="Pass --model"):
        new.describe(PHOTOS[0], foreign)
    with pytest.raises(DeperError, match="and this is starter-1"):
        old.describe(PHOTOS[0], new._model.average)


def test_several_personas_share_one_reading_and_say_what_each_says_alone(new, five, calls):
    personas, batches = [new.enroll(five), None], calls(fast_path, "generate")
    alone = [new.describe(PHOTOS[0], persona)[0] for persona in personas]
    readings = calls(FrozenModels, "image_tokens"), calls(fast_path, "read_prefixes")
    assert new.describe(PHOTOS[0], personas) == [alone]
    assert list(map(len, readings)) == [1, 1]
    first, second, together = (soft for _, _, _, soft, _ in batches)
    np.testing.assert_equal(together, np.concatenate([first, second], axis=1))
    assert (first != second).any()


def test_personas_of_two_starters_keep_their_order_in_a_folder(deper, new, five, monkeypatch):
    monkeypatch.setattr(importlib.import_module("deper_jax.describe"), "_PROGRESS_SECONDS", 0)
    new.enroll(five).save("mine")
    Path("folder").mkdir()
    for number in range(9):
        shutil.copyfile(PHOTOS[number % 2], f"folder/{number}.png")
    Path("folder/torn.png").write_text("no picture")
    names = ["mine", "newcomer.safetensors"]
    alone = {(n, i): new.describe(PHOTOS[i], Persona.load(n))[0] for n in names for i in (0, 1)}
    flags = " ".join(f"--persona {name}" for name in names)

    out, err = deper(f"describe folder {flags} --json", 2)
    lines = [json.loads(line) for line in out.splitlines()]
    assert [(line["image"], line["persona"], line["description"]) for line in lines] == [
        (f"folder/{number}.png", name, alone[name, number % 2])
        for number in range(9)
        for name in names
    ]
    assert "8 of 10 images done, about" in err and "10 of 10" in err
    assert err.count("torn.png") == 1

    out, err = deper(f"describe {PHOTOS[0]} {flags}")
    assert out == "".join(f"{name}: {alone[name, 0]}\n" for name in names) and " done" not in err


@pytest.fixture
def budgets(monkeypatch):
    """Makes the backbone say SCRIPT, and holds the token limits that it is given."""
    asked = []

    def generate(self, requests, max_tokens, *sampling):
        asked.append(max_tokens)
        return [Reply([], "".join(SCRIPT[:max_tokens]), max_tokens <= len(SCRIPT))]

    monkeypatch.setattr(TextGenerator, "generate", generate)
    return asked


@pytest.mark.parametrize(
    ("max_tokens", "max_chars", "expected", "budget"),
    [
        (None, None, "A dog runs.", 6),
        (6, None, "A dog runs.", 6),
        (3, None, "A dog", 3),
        (99, None, "".join(SCRIPT), 99),
        (99, 52, "".join(SCRIPT), 21),
        (99, 51, "A dog runs.", 21),
        (99, 10, "A dog runs", 7),
        (None, 125, "A dog runs.", 6),
    ],
)
def test_a_description_that_meets_a_limit_is_cut_back(
    old, budgets, max_tokens, max_chars, expected, budget
):
    (text,) = old.describe(PHOTOS[0], max_tokens=max_tokens, max_chars=max_chars)
    assert (text, text.truncated, budgets) == (expected, expected != "".join(SCRIPT), [budget])


def test_the_command_cuts_back_all_but_a_plain_backbones_text(deper, budgets):
    for flags, text in {
        "--max-chars 9": "A dog",
        "--backbone backbone --prompt Hi": "A dog runs. It is we",
    }.items():
        line = json.loads(deper(f"describe {PHOTOS[0]} --json --max-tokens 6 {flags}").out)
        assert line == {"image": PHOTOS[0], "description": text, "truncated": True}


def test_a_character_limit_stops_early_and_changes_no_word(old, calls):
    method = old._model.method
    (whole,) = method.generator.generate(method.requests(PHOTOS[0], [old._model.average]), 64)
    said = calls(TextGenerator, "generate")
    (short,) = old.describe(PHOTOS[0], max_tokens=64, max_chars=12)
    assert short == cut_back(whole.text, 12) and short.truncated
    assert [arguments[2] for arguments in said] == [8, 16]  # Its tokens are mostly single bytes.


@pytest.mark.parametrize(
    ("flags", "message"),
    [("--max-chars 0", "over 0"), ("--max-chars 9 --backbone backbone --prompt Hi", "raw text")],
)
def test_a_faulty_character_limit_is_refused(deper, flags, message):
    assert message in deper(f"describe {PHOTOS[0]} {flags}", 2).err


def test_an_empty_list_or_a_path_is_no_persona(new):
    for persona, message in (([], "empty"), ("me", "Persona.load"), (["me"], "Persona.load")):
        with pytest.raises(DeperError, match=message):
            new.describe(PHOTOS[0], persona)


def test_the_check_gives_the_loss_that_evaluation_gave(deper, old):
    out, err = deper("enroll study --subject newcomer --model finished --out again --json")
    fit = json.loads(out)["fit"]
    lines = read_lines(Path("finished/predictions.jsonl"))
    own = [line["nll"] for line in lines if line["subject"] == "newcomer"]
    tested = [t for t in Study.load("study").trials_of("newcomer") if t.split == "test"]
    average = [loss(old, None, trial) for trial in tested]
    assert (fit["basis"], fit["examples"], fit["wins"]) == (
        "held_out",
        2,
        sum(np.less(own, average)),
    )
    np.testing.assert_allclose([fit["nll"], fit["average_nll"]], np.mean([own, average], 1), 1e-5)
    assert fit["summary"] in err and f"{fit['nll']:.3f} against {fit['average_nll']:.3f}" in err


@pytest.mark.parametrize(("average", "better"), [(2.1, True), (2.0001, False), (1.9, False)])
def test_the_verdict_follows_the_losses_that_it_shows(old, five, monkeypatch, average, better):
    monkeypatch.setattr(TextGenerator, "losses", lambda *_: np.array([2.0, average] * 5))
    fit = check_persona(old._model, old.enroll(five), five)
    assert fit.better == better == ("no better" not in fit.summary)


@pytest.mark.parametrize("refined", [False, True])
def test_leaving_one_out_is_enrolling_from_the_others(new, five, refined):
    persona = new._model.average if refined else new.enroll(five)
    fit = check_persona(new._model, persona, five, refined=refined)
    own = [loss(new, new.enroll([t for t in five if t is not left]), left) for left in five]
    assert (fit.basis, fit.examples, fit.nll) == ("leave_one_out", 5, pytest.approx(np.mean(own)))
    assert fit.wins == sum(np.less(own, [loss(new, None, trial) for trial in five]))
    assert ("unrefined" in fit.summary) == refined


def test_the_check_is_bounded_and_takes_test_rows_first(old, five, calls):
    trials = [dataclasses.replace(trial, split="support") for trial in five * 3]
    trials.append(Trial(image=PHOTOS[5], description="the last", split="test"))
    persona, read = old.enroll(trials), calls(FrozenModels, "image_tokens")
    fit = check_persona(old._model, persona, trials)
    assert (fit.basis, fit.examples, len(read), read[0][1]) == ("held_out", 8, 8, PHOTOS[5])
    unsplit = [dataclasses.replace(trial) for trial in five * 2]
    assert check_persona(old._model, old.enroll(unsplit), unsplit).examples == 8


def test_the_check_says_what_it_cannot_show(old, five):
    def fit(trials):
        return check_persona(old._model, old.enroll(trials), trials)

    assert "only example" in fit(five[:1]).summary and fit(five[:1]).better is None
    assert "flatters" in fit(Study.load("study").trials_of("vivid")[:3]).summary
    lost = Trial(image="absent.png", description="a car", split="test")
    assert "not checked. absent.png" in fit([*five, lost]).summary


def test_the_baselines_are_checked_as_far_as_they_can_be(old, five):
    def fit(name, trials):
        config = load_config(old._model.run.config)
        config.method, config.refine.steps = name, 0
        method = METHODS[name](TrialInputs(config, old._model.method.inputs.frozen), ["vivid"])
        average = method.embed([dataclasses.replace(five[0], subject="vivid")], seen=True)
        model = dataclasses.replace(old._model, method=method)
        model = dataclasses.replace(model, average=model.persona_with(average, ()))
        return check_persona(model, Personalizer(model).enroll(trials), trials)

    assert "all personas are the same" in fit("zero_shot", five).summary
    assert "third" in fit("prompt_tuning", five[:2]).summary
    assert (
        "trained on all" in fit("prompt_tuning", Study.load("study").trials_of("vivid")[:3]).summary
    )
    untuned = fit("prompt_tuning", five)
    assert (untuned.basis, untuned.examples) == ("leave_last_out", 1)
    assert untuned.nll == pytest.approx(untuned.average_nll)


def test_a_loop_is_ended_though_the_run_does_not_end_loops(old, monkeypatch):
    loop = Reply([], "A dog lies on a rug. A dog lies on a rug. A dog li", True)
    monkeypatch.setattr(TextGenerator, "generate", lambda *_: [loop])
    assert not old._model.run.config.evaluation.end_loops
    assert old.describe(PHOTOS[0]) == ["A dog lies on a rug."]


def test_a_blank_picture_is_called_so_and_the_others_are_described(deper, new):
    Image.new("RGBA", (1, 1)).save("spacer.gif")
    lines = deper(f"describe spacer.gif {PHOTOS[0]} --json").out.splitlines()
    blank, photo = map(json.loads, lines)
    assert (blank["description"], blank["blank"]) == ("A blank image.", True)
    assert photo["description"] == new.describe(PHOTOS[0])[0] and "blank" not in photo


def test_enrolling_and_describing_leave_nothing_personal_in_the_cache(deper, tmp_path, monkeypatch):
    monkeypatch.setenv("DEPER_CACHE", str(tmp_path))
    deper("enroll five --subject me --out private")
    deper(f"describe {PHOTOS[5]} --persona private")
    left = [path for path in tmp_path.rglob("*") if path.is_file()]
    assert {path.parent.name for path in left} <= {"settings"}
    said = [trial.description.encode() for trial in Study.load("five").trials]
    assert not any(text in path.read_bytes() for text in said for path in left)
