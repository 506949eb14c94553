import pytest
from hypothesis import given
from hypothesis import strategies as st

from deper_jax.data.text.frames import Framed
from deper_jax.data.text.masking import masked
from deper_jax.data.text.wording import TextFrame, Wording

THINGS = st.sampled_from(["dog", "picture", "shot", "Miso", "van", "love", "7", "élève", "view"])


@pytest.mark.parametrize(
    "parts",
    [
        ("I see", "a dog", "."),
        ("Do you have a picture of", "two men", "?"),
        ("In this image we can see", "a bus. It is red", "."),
        ("Wow, what a lovely", "cat", "!! 😍"),
        ("ok so here's", "my desk", " lol"),
        ("Looks like", "rain", ", I think..."),
        ("", "A picture on a wall", ""),
        ("", "Can of beer", "."),
        ("", "No parking sign", ""),
        ("", "My cat Miso 🐈", ""),
        ("There is", "no milk", " :)"),
    ],
)
def test_a_frame_is_told_from_what_it_holds(parts):
    opening, body, closing = parts
    assert Framed.of(f" {opening}\n{body}{closing} ") == parts


@given(st.text())
def test_any_text_has_a_frame_that_loses_nothing(text):
    assert "".join("".join(Framed.of(text)).split()) == "".join(text.replace("’", "'").split())
    assert masked(text) and Wording.of([text]).summary()


def test_masking_keeps_function_words_marks_and_the_first_capital():
    text = "I see an old man walking his 2 dogs, in PARIS!"
    assert masked(text) == "There is a x x xing their x x, in x!"
    assert masked("wet dog & owner") == "x x & x"


@given(THINGS, THINGS)
def test_a_wording_keeps_nothing_of_the_subject(one, other):
    def kept(thing):
        texts = [f"I see a {thing} on a {thing}.", f"The {thing}, again!", f"just one {thing}"]
        return Wording.of(texts), list(map(masked, texts))

    assert kept(one) == kept(other)


@pytest.mark.parametrize(
    ("texts", "begins", "model_says", "result"),
    [
        (["I see a cat.", "I see rain.", "A bus!"], "I see", "I see a dog!", "I see a dog."),
        (["wet dog", "red cup", "A bus."], "", "There is a dog in Paris.", "dog in paris"),
        (["The cat sleeps.", "The end."], "The", "The dog runs", "The dog runs."),
        (["DO YOU HAVE A CAT?"], "Do you have", "Do you have a dog", "DO YOU HAVE A DOG?"),
        (["Sunset Over the Bay"], "", "a dog on a bed.", "Dog on a Bed"),
        (["Wow! A cat :)"], "Wow!", "Wow! a dog.", "Wow! A dog :)"),
        (["Here, a cat."], "Here,", "Here, there is a dog", "Here, there is a dog."),
        (["a cat"], "", 'A sign that says "STOP".', 'a sign that says "STOP"'),
    ],
)
def test_a_text_is_put_into_the_usual_frame(texts, begins, model_says, result):
    (frame,) = Wording.of(texts).usual()
    assert frame.start == begins and frame.around(frame.body_of(model_says)) == result


def test_openings_that_are_equally_usual_are_all_kept():
    wording = Wording.of(["I see a cat.", "I see a bus.", "Is it a cat?", "Is it a bus?", "Oh a b"])
    assert set(wording.usual()) == {
        TextFrame("I see", "a", ".", "sentence", 2),
        TextFrame("Is it", "a", "?", "sentence", 2),
    }


def test_the_summary_is_in_plain_words():
    assert Wording.of(["i see a cat on a mat", "i see a dog on a log"]).summary() == (
        'The persona writes about 7 words, in lower case. It begins with "i see", and ends with '
        'no full stop. Its commonest small words are "a", "on".'
    )
