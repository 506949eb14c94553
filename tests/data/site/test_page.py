"""Which images lack a text, and what inserting one does to a page."""

import html.parser
import os
import re
from pathlib import Path

import markdown
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from deper_jax.data.site.page import SitePage, plain_line, replace_page
from deper_jax.errors import DeperError

# In these, § stands where a text must go. Whatever has none must be left alone.
HTML = [
    '<img§ src="a.png">',
    "<IMG§ SRC=a.png WIDTH=3>",
    "<img§ src=a.png/><img§/src='a.png' />",
    "<img§\n  src='a.png'\n  title='1 > 0, alt=\"no\"' data-alt=x>",
    '<a href="/"><picture><source srcset="a.webp"><img§ src="a.png"></picture></a>',
    '<noscript><img§ src="a.png"></noscript>',
    '<table><tr><td>é<img§ src="a.png"></td></tr></table>',
    '<![if IE]><![unknown[ ]]><!--><img§ src="a.png">',
    '<img§ src="a.png" aria-hidden="false" aria-label="" role="img">',
    '<img src="a.png" alt=""><img src=a.png alt><img ALT=" " src=a.png><img alt=mine src=a.png>',
    '<img src="a.png" role="presentation"><img src="a.png" role=none>',
    '<img src="a.png" aria-label="A dog"><p aria-hidden="true"><img src="a.png"></p>',
    '<img src="a.png" :alt="name"><img src="a.png" [alt]="name">',
    '<!-- <img src="a.png"> -- > <img src="a.png"> -->',
    "<script>'<img src=a.png>'</script><style>/* <img src=a.png> */</style>",
    "<textarea><img src=a.png></textarea><template><img src=a.png></template>",
    "<pre><img src=a.png></pre><code><img src=a.png></code>&lt;img src=a.png&gt;",
    '<p title="<img src=a.png>">![](a.png)</p><imgur src=a.png></imgur>',
    "{# <img src=a.png> #}{% comment %}<img src=a.png>{% endcomment %}",
    """{% include box.html body="<img src='a.png'>" %}{{ x }}<img§ src=a.png>""",
    "{{/* <img src=a.png> {{ .X }} */}}{{- /*\n\n<img src=a.png> */ -}}{#- <img src=a.png> -#}",
    "<style>a {/* b */ c: d}</style><img§ src=a.png><style>a {/* b */}</style>",
    "{% highlight html %}\n<img src=a.png>\n{% endhighlight %}<img§ src=a.png>",
    "<code>{{</code><img§ src=a.png><code>}}</code>",
]
MARKDOWN = [
    '![§](a.png) and ![§](<a b.png> "Title") and ![§ ](a.png)',
    "![§][one] but not ![][undefined], ![one] or ![]\n\n[one]: a.png",
    "[![§](a.png)](https://example.org) *![§](a.png)*",
    "# é ![§](a.png)",
    "| a | b |\n|---|---|\n| `![](a.png)` | ![§](a.png) <img§ src='a.png'> |",
    "> - one\n>\n>   ![§](a.png)\n> <img§\n> src='a.png'>",
    "1. one\n\n    ![§](a.png)\n\n        ![](a.png)",
    '<p align="center">\n  <img§ src="a.png">\n  ![](a.png)\n</p>',
    '!!! note "Title"\n\n    ![§](a.png)\n\n        ![](a.png)\n\n    ```\n    ![](a.png)\n    ```',
    '??? tip\n    === "Tab"\n\n        ![§](a.png)',
    "Term\n:   ![§](a.png)\n\n    ![§](a.png)",
    "[^1]: ![§](a.png)\n\n    ![§](a.png)",
    '<figure markdown="span">\n  ![§](a.png){ width="300" }\n  `![](a.png)`\n</figure>',
    "![§](my dog.png) ![§]({{ site.baseurl }}/a.png) ![§]({{ '/a.png' | relative_url }})",
    "![§](Bob's dog (1).png) ![§][two]\n\n[two]: {{ site.baseurl }}/a.png",
    "<div markdown>\n~~~\n![](a.png)\n\n![](a.png)\n~~~\n![§](a.png)\n</div>",
    "<figure markdown>\n    ![§](a.png)\n</figure>\n\n<div class='a markdown'>\n![](a.png)\n</div>",
    "<div>\n    <img§ src=a.png>\n\n    <img§ src=a.png>\n</div>\n\n    <img src=a.png>",
    '{{< box body="![](a.png)" >}} `{{` ![§](a.png) `}}`',
    "\\\\![§](a.png) but not \\![](a.png) or \\<img src=a.png>",
    '![Mine](a.png) ![](a.png){ alt="Mine" } ![](a.png){: role=presentation } <img src=a alt="">',
    "```md\n![](a.png)\n<img src=a.png>\n```\n\n~~~~\n~~~\n![](a.png)\n~~~~",
    "Code:\n\n    ![](a.png)\n\n\t<img src=a.png>",
    "`![](a.png)` `` ` <img src=a.png> `` <code>![](a.png)</code> [x](y '![](a.png)')",
    "<!--\n![](a.png)\n\n<img src=a.png>\n-->\n\nText <!-- ![](a.png) -->",
    "{% highlight md %}\n![](a.png)\n{% endhighlight %}",
    "{{< highlight html >}}\n<img src=a.png>\n{{< /highlight >}}",
    "> {% highlight html %}\n> <img src=a.png>\n> {% endhighlight %} ![§](a.png)",
    "`{% highlight c %}` ![§](a.png) `{% endhighlight %}`",
    "Text {% comment %} ![](a.png) {% endcomment %} {# ![](a.png) #} ![§](a.png)",
    "{::comment}\n![](a.png)\n{:/comment}\n\n[//]: # (![](a.png))\n\n![§](a.png)",
    "Text <!-- old\n\n![](a.png)\n\n--> `<!--` ![§](a.png) `-->`",
    '{% include a.html b="`c` {{ d }} <img src=a.png> ![](a.png)" %} ![§](a.png)',
    'Text <img§ src="{{ "/a.png" | relative_url }}">',
    "<details>\n<summary>Code</summary>\n```html\n<img src=a.png>\n```\n</details>",
    "<br>\n![§](a.png)\n\n<img§ src=a.png>\n![§](a.png)",
    "# The <title> tag\n\n<iframe src=x />\n\n![§](a.png)",
]
FRONT_MATTER = [
    '{\n  "lead": "<img src=a.png>",\n  "params": {\n    "a": "![](a.png)"\n  }\n}\n![§](a.png)',
    '{"lead": "<img src=a.png>"}\n![§](a.png)',
    '\n---\nlead: "<img src=a.png>"\n---\n![§](a.png)',
    "---\ntitle: ![](a.png)\nbody: <img src=a.png>\n---\n![§](a.png)",
    "+++\ntitle = '![](a.png)'\n+++\n![§](a.png)",
    "---\n\n![§](a.png)\n\n---\n",
]
AWKWARD = (
    'A "b" <i>c</i> &amp; & [d](e) ![f] *g* _h_ `i` \\ j|k {{ l }} {% m %} $n$ ~~o~~ --> ^é猫🐕\\'
)
CASES = [("p.html", each) for each in HTML] + [("p.md", each) for each in MARKDOWN + FRONT_MATTER]
CASES += [("p.html", '---\r\nlead: "<img src=a.png>"\r\n---\r\n<img§ src=a.png>')]


def filled(name, content, text):
    page = SitePage(Path(name), content)
    return page.with_texts({image: text for image in page.images if image.missing})


def alts_in(rendered):
    """As Python's own parser reads them, which the product does not use."""
    found, parser = [], html.parser.HTMLParser()
    parser.handle_starttag = lambda tag, pairs: tag == "img" and found.append(dict(pairs)["alt"])
    parser.feed(rendered)
    return found


@pytest.mark.parametrize(("name", "source"), CASES)
def test_texts_go_where_they_are_missing_and_nowhere_else(name, source):
    expected = source.replace("[§", "[A dog").replace("§", ' alt="A dog"')
    assert filled(name, source.replace("§", "").encode(), "A dog").decode() == expected


@st.composite
def pages(draw):
    """A name, an encoding, and the bytes between the places where texts must go."""
    name, snippets = draw(st.sampled_from([("p.html", HTML), ("p.md", MARKDOWN)]))
    source = "\n\nÉté\n\n".join(draw(st.lists(st.sampled_from(snippets), min_size=1, max_size=6)))
    endings = draw(st.lists(st.sampled_from(["\n", "\r\n"]), min_size=1, max_size=3))
    lines = source.split("\n")
    source = "".join(line + endings[n % len(endings)] for n, line in enumerate(lines))
    encoding = draw(st.sampled_from(["utf-8", "utf-16-le", "utf-16-be", "cp1252"]))
    if encoding.startswith("utf-16") or (encoding == "utf-8" and draw(st.booleans())):
        source = "\ufeff" + source
    return name, encoding, [piece.encode(encoding) for piece in source.split("§")]


@settings(max_examples=80)
@given(pages(), st.lists(st.text() | st.sampled_from(AWKWARD.split())).map(" ".join))
def test_removing_the_inserted_texts_gives_back_the_original_bytes(page, words):
    name, encoding, pieces = page
    result = filled(name, b"".join(pieces), f"BEGIN {words} END")
    opening, begin, end, quote = (
        re.escape(each.encode(encoding)) for each in (' alt="', "BEGIN", "END", '"')
    )
    inserted = b"(?s)%b%b.*?%b%b|%b.*?%b" % (opening, begin, end, quote, begin, end)
    assert re.split(inserted, result) == pieces
    assert filled(name, result, "Again") == result


@given(st.lists(st.text() | st.sampled_from(AWKWARD.split())).map(" ".join).map(plain_line))
def test_a_description_stays_text_for_other_parsers(text):
    text = f"{text} {AWKWARD}".strip()
    assert alts_in(filled("p.html", b"<img src=a>", text).decode("ascii")) == [text]
    source = b"`![](a) and <img src=a>\n\n| x | y |\n|---|---|\n| ![](a) | <img src=a> |\n"
    result = filled("p.md", source, text).decode()
    assert not re.search(r"\{[{%#]", result)
    for rendered in (
        MarkdownIt().enable("table").render(result),
        markdown.markdown(result, extensions=["extra"]),
    ):
        assert alts_in(rendered) == [text] * 4
        assert rendered.count("<td>") == 2


@pytest.mark.parametrize(
    ("start", "encoding", "written"),
    [
        ("<meta charset=utf-8>", "utf-8", "Café 猫"),
        ("<p>é", "utf-8", "Café 猫"),
        ("<p>No declaration", "ascii", "Caf&#233; &#29483;"),
        ('<meta content="text/html; charset=ISO-8859-1">', "latin-1", "Caf&#233; &#29483;"),
        ("<meta charset=shift_jis>表示", "shift_jis", "Caf&#233; &#29483;"),
        ("<meta charset=iso-2022-jp>七実", "iso-2022-jp", "Caf&#233; &#29483;"),
        ("<meta charset=utf-16>", "ascii", "Caf&#233; &#29483;"),
        ("<p>Without a byte order mark", "utf-16-le", "Café 猫"),
    ],
)
def test_characters_are_written_as_the_encoding_can_hold_them(start, encoding, written):
    result = filled("p.html", f"{start}<img src=a>".encode(encoding), "Café\n猫\x00")
    assert result == f'{start}<img alt="{written}" src=a>'.encode(encoding)


def test_a_stray_byte_is_kept():
    assert filled("p.html", b"<meta charset=utf-8>\xe9<img>", "é").endswith(
        b'\xe9<img alt="\xc3\xa9">'
    )


def test_lines_and_surroundings():
    source = "# Trip\r\rWe *walked*.\r\n\n[![](a.png 'Dawn')](big.png)\n\nThen we ate."
    page = SitePage(Path("p.md"), source.encode())
    assert page.line_of(page.images[0]) == 5
    assert page.images[0].surroundings == ("Trip", "We walked.", "Then we ate.", "Dawn", "big.png")


def test_replacing_keeps_modes_and_links_and_yields_to_the_author(tmp_path):
    (page := tmp_path / "p.md").write_bytes(b"old")
    page.chmod(0o640)
    (link := tmp_path / "link.md").symlink_to(page)
    replace_page(link, b"old", b"new")
    assert link.is_symlink() and page.read_bytes() == b"new"
    assert page.stat().st_mode & 0o777 == 0o640
    with pytest.raises(DeperError, match="changed by someone else"):
        replace_page(page, b"old", b"newer")
    assert page.read_bytes() == b"new" and sorted(tmp_path.iterdir()) == [link, page]


def test_a_full_disk_leaves_the_page_whole(tmp_path, monkeypatch):
    def full(handle):
        raise OSError(28, "No space left on device")

    (page := tmp_path / "p.md").write_bytes(b"old")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(DeperError, match="Make room"):
        replace_page(page, b"old", b"new")
    assert page.read_bytes() == b"old" and list(tmp_path.iterdir()) == [page]
