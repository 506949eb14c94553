import pytest
from hypothesis import given
from hypothesis import strategies as st

from deper_jax.data.encoding import decode
from deper_jax.errors import DeperError

TURKISH = ("Bir kadın ağacın altında oturuyor.", "Küçük çocuk kırmızı şapka giymiş.")
POLISH = ("Żółty pies śpi na łóżku.", "Mężczyzna trzyma książkę.")
CZECH = ("Žena čte knihu u řeky.", "Malý chlapec běží přes ulici.")
FRENCH = ("Un garçon près de la fenêtre.", "Une femme âgée boit un café.")
ENGLISH = ("A man’s hat.", "A “stop” sign – red.", "A dog.")


def table(sentences):
    rows = (f"p{i},img{i}.jpg,{sentence}\n" for i, sentence in enumerate(sentences))
    return "subject,image,description\n" + "".join(rows)


@pytest.mark.parametrize(
    ("sentences", "encoding"),
    [
        *((TURKISH, name) for name in ("cp1254", "cp857")),
        *((each, name) for each in (POLISH, CZECH) for name in ("cp1250", "iso8859-2", "cp852")),
        (CZECH, "mac-latin2"),
        *((each, name) for each in (FRENCH, ENGLISH) for name in ("cp1252", "mac-roman")),
        (("A café with a cat.", "A naïve man."), "cp1252"),
        (("Женщина читает книгу.",), "cp1251"),
        (("猫が机の上で寝ている。",), "cp932"),
        (("一只猫在桌子上睡觉。",), "gbk"),
    ],
)
@pytest.mark.parametrize("before", [0, 10_000])
def test_old_encodings_give_the_right_letters_and_are_named(sentences, encoding, before, caplog):
    text = table(("1 2 3",) * before + sentences)
    found, name = decode(text.encode(encoding), "said.csv")
    assert found[-300:] == text[-300:]
    assert f"Reading said.csv as {name}" in caplog.text


@given(
    st.text(st.characters(exclude_categories=["Cc", "Cs"])) | st.just("+AGE- ~{<:Ky~}"),
    st.sampled_from([0, 484, 485, 300_000]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_unicode_is_never_misread(words, before, encoding):
    text = table(["a" * before + words, '<meta charset="koi8-r">'])
    assert decode(text.encode(encoding))[0] == text


def test_mixed_encodings_and_binary_files_are_refused():
    with pytest.raises(DeperError, match="line 5: a character is not UTF-8"):
        decode(table(POLISH).encode() + table(POLISH).encode("cp1250"))
    with pytest.raises(DeperError, match="is not a text file"):
        decode(bytes(range(256)) * 4)
