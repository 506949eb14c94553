import json
import shutil

import pytest

from deper_jax.metrics.tokens import python_tokens, stanford_tokens

needs_java = pytest.mark.skipif(not shutil.which("java"), reason="needs Java")

CASES = {
    "A man's dog (a big one) can't go.": "a man 's dog -lrb- a big one -rrb- ca n't go",
    'They’re gonna say "hi", ma\'am...': "they 're gon na say hi ma'am",
    "A $5.00 T-shirt, 1,000 of them at 10:30": "a $ 5.00 t-shirt 1,000 of them at 10:30",
    "The U.S. flag on Main St. and/or A&M": "the u.s. flag on main st. and/or a&m",
    "The dogs' café -- at five o'clock!": "the dogs café at five o'clock",
    "Plan B.": "plan b",
    "one\rtwo\u2028three ||| four": "one two three | | | four",
    "": "",
}


@pytest.mark.parametrize(
    "tokenize", [python_tokens, pytest.param(stanford_tokens, marks=needs_java)]
)
def test_tokens(tokenize):
    assert tokenize(list(CASES)) == list(CASES.values())


@needs_java
def test_the_two_agree_on_real_captions(real_data):
    annotations = json.loads((real_data / "coco" / "captions.json").read_bytes())["annotations"]
    captions = [annotation["caption"] for annotation in annotations]
    assert python_tokens(captions) == stanford_tokens(captions)
