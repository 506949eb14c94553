"""Which pages are read, which picture an address names, and which texts are examples."""

import base64

import pytest

from deper_jax.data.site.authorship import note_as_generated
from deper_jax.data.site.examples import author_examples, is_junk
from deper_jax.data.site.folder import Site
from deper_jax.errors import DeperError
from tests.sites import make_site, shade


@pytest.fixture
def folder(tmp_path):
    pictures = {"img/a.png": 1, "blog/a.png": 2, "blog/my é&.png": 3, "static/s.png": 4}
    pictures |= {"public/p.png": 5, "blog/post/own.png": 6, "100%25.png": 7, "blog/post/a.png": 8}
    folder = make_site(tmp_path / "www", pictures | {"v.svg": "<svg/>", "../secret.png": 9})
    make_site(folder, {"blog/Bob's dog (1).png": 10})
    (folder / "out.png").symlink_to(tmp_path / "secret.png")
    (folder / "in.png").symlink_to(folder / "img/a.png")
    (folder / "loop.png").symlink_to(folder / "loop.png")
    return folder


def outcome(folder, name, source, **options):
    make_site(folder, {name: source})
    (gap,) = Site(folder, **options).gaps(folder / name)
    return shade(gap.picture.open()) if gap.picture else gap.alt.problem


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("<img src=a.png>", 2),
        ("<img src=' ../img/a.png?v=1&amp;w=2#top '>", 1),
        (r"<img src=..\img\a.png>", 1),
        ("<img src=/img/a.png>", 1),
        ("<img src=/../img/a.png>", 1),
        ("<img src=/s.png>", 4),
        ("<img src=/p.png>", 5),
        ("<img src=my%20%C3%A9%26.png>", 3),
        ("<img src='my e&#769;&amp;.png'>", 3),
        ("<img src=../100%2525.png>", 7),
        ("<img src=/in.png>", 1),
        ("<base href=../img/><img src=a.png>", 1),
        ("<base href=/img/index.html><img src=a.png>", 1),
        ("<img src=a.png data-src=/img/a.png>", 1),
        ("<img srcset='a.png 300w,/img/a.png 1200w'>", 1),
        ("<picture><source srcset=/img/a.png><img src=/v.svg></picture>", 1),
        ("<img src=https://example.org/me/img/a.png>", 1),
        ("<img src=/me/img/a.png>", 1),
        ("<img src=https://example.org/a.png>", "remote"),
        ("<img src=//example.com/img/a.png>", "remote"),
        ("<base href=https://example.com/><img src=/img/a.png>", "remote"),
        ("<img src=a.png data-src=https://example.com/a.png>", "remote"),
        ("<img src=../../secret.png>", "outside"),
        ("<img src=%2e%2e/%2e%2e/secret.png>", "outside"),
        ("<img src=/out.png>", "outside"),
        ("<img src=/../secret.png>", "no such file"),
        ("<img src=/a.png>", "no such file"),
        ("<img src=/loop.png>", "no such file"),
        ("<img src=a%00.png>", "no such file"),
        (f"<img src={'a' * 5000}>", "no such file"),
        ("<img src=file:///a.png>", "not in the site"),
        ("<img src=/v.svg>", "SVG"),
        ("<img src='data:image/png;base64,AAAA'>", "embedded"),
        ("<img src='{{ hero }}'>", "template"),
        ('<img src="a.png" {% if x %}alt="{{ x }}"{% endif %}>', "template"),
        ("<img>", "no address"),
        ('<img src="{{ "/img/a.png" | prepend: site.baseurl }}">', 1),
        ('<img src="{{ "s.png" | relURL }}">', 4),
        ('<img src="a.png",alt="Mine">', "typing error"),
        ('<img src="a.png" alt"Mine">', "typing error"),
        ('<img src="a.png" width="100 alt="Mine">', "typing error"),
        ('<img src="a.png" data-alt="x" title="alt=1">', 2),
    ],
    ids=lambda value: str(value)[:50],
)
def test_an_address_leads_where_a_browser_would_go(folder, source, expected):
    found = outcome(folder, "blog/post.html", source, site_url="https://example.org/me/")
    assert found == expected if isinstance(expected, int) else expected in found


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("![](a.png#only-dark)", 2),
        ("![](my é&.png)", 3),
        ("![](own.png)", 6),
        ("![](Bob's dog (1).png 'Title')", 10),
        ("<img src=../../img/a.png>", 1),
        ("![]({{ site.url }}{{ site.baseurl }}/img/a.png)", 1),
        ("![]({{ '/img/a.png' | relative_url }})", 1),
        ("![]({{ page.hero }})", "template"),
        ("<img src=a.png>", "may mean"),
    ],
)
def test_addresses_as_generators_take_them(folder, source, expected):
    found = outcome(folder, "blog/post.md", source)
    assert found == expected if isinstance(expected, int) else expected in found


def test_an_embedded_picture_is_described(folder):
    payload = base64.b64encode((folder / "blog/a.png").read_bytes()).decode()
    assert outcome(folder, "p.md", f"![][1]\n\n[1]: <data:image/png;base64,{payload}>") == 2


def test_a_single_page_reaches_only_its_own_folder_unless_given_a_root(folder):
    page = make_site(folder, {"blog/p.md": "![](../img/a.png)", "blog/img/a.png": 20}) / "blog/p.md"
    assert "--root" in Site(page).gaps(page)[0].alt.problem
    assert shade(Site(page, folder).gaps(page)[0].picture.open()) == 1
    with pytest.raises(DeperError, match="outside the --root"):
        Site(page, folder / "img")


def test_a_single_pages_folder_is_not_taken_for_the_top_where_that_is_in_doubt(folder):
    make_site(folder, {"blog/p.html": "<img src=/img/a.png><img src=/a.png>", "blog/img/a.png": 20})
    page = folder / "blog/p.html"
    in_doubt, certain = Site(page).gaps(page)
    assert "--root" in in_doubt.alt.problem and shade(certain.picture.open()) == 2
    assert shade(Site(page, folder).gaps(page)[0].picture.open()) == 1


def test_an_exclusion_holds_however_the_paths_are_spelled(tmp_path, monkeypatch):
    monkeypatch.chdir(make_site(tmp_path / "home", {"docs/a.md": "", "docs/old/b.md": ""}))
    docs = tmp_path / "home/docs"
    for given, pattern in (("docs", docs / "old"), (docs, "docs/old"), (docs / "a.md", "home")):
        assert [page.name for page in Site(given, exclude=[str(pattern)]).pages] == ["a.md"]
    assert not Site(docs / "old/b.md", exclude=["docs/old"]).pages


def test_only_the_sites_own_pages_are_found_and_each_once(folder, caplog):
    names = ["b.MD", "c/d.html", ".git/e.md", "node_modules/f.md", "old/g.md", "h.rst", "../i.md"]
    make_site(folder, dict.fromkeys(names, ""))
    for name, target in {"a.md": "b.MD", "j.md": "../i.md", "up": "..", "again": "."}.items():
        (folder / name).symlink_to(target)
    site = Site([folder, folder / "c"], exclude=["old/"])
    assert site.pages == [folder / "b.MD", folder / "c/d.html"]
    assert caplog.text.count("leads outside") == 2 and "1 .rst" in caplog.text


def test_a_generators_folder_is_read_without_what_was_installed_in_it(tmp_path):
    files = dict.fromkeys(["hugo.toml", "Gemfile", "themes/a/README.md", "vendor/b.md"], "")
    files |= {"content/themes/c.md": "![](/trip/a.png)", "content/trip/a.png": 1}
    site = Site(make_site(tmp_path, files))
    assert site.pages == [tmp_path / "content/themes/c.md"]
    assert shade(site.gaps(site.pages[0])[0].picture.open()) == 1


def test_junk_is_told_from_descriptions():
    junk = "image|Alt text|IMG_2041.JPG|DSC 0042|wet dog|Screenshot 2024-01-02 at 10.11.12|"
    junk += "enter image description here|Acme logo|{{ title }}|fig_3b|https://example.org/a|"
    junk += "A person in a room Description automatically generated|Figure 2"
    assert all(is_junk(text, "up/Wet-Dog-300x200.jpg") for text in junk.split("|"))
    real = ["a wet dog", "dog", "Photo of my desk, 2019", "浜辺を走る犬", "A mug with our new logo"]
    assert not any(is_junk(text, "up/Wet-Dog-300x200.jpg") for text in real)


def test_examples_are_the_authors_own_descriptions(tmp_path, monkeypatch):
    monkeypatch.setenv("DEPER_DATA", str(tmp_path / "data"))
    note_as_generated(["The model's text"])
    page = "![wet \\*dog\\*](1.png) ![image](2.png) ![The model’s text](3.png) ![gone](0.png)"
    page += "![Our shop](4.png) ![Our shop](5.png) ![Our shop](6.png) ![](7.png) ![cut](bad.png)"
    files = {"a.md": page, "b.html": '<img src=1.png alt=dog><img src=8.png alt="tea &amp; cake">'}
    files |= {f"{n}.png": n for n in range(1, 9)} | {"bad.png": "no picture"}
    trials = author_examples(Site(make_site(tmp_path / "site", files)))
    assert {shade(t.image): t.description for t in trials} == {1: "wet *dog*", 8: "tea & cake"}
