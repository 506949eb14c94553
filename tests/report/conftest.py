import pytest

from tests.serve.browsing import chromium


@pytest.fixture(scope="module")
def _tab():
    with chromium() as browser:
        yield browser.new_page()


@pytest.fixture
def open_page(_tab):
    """Opens a file in headless Chromium, with all that is folded on it unfolded."""

    def opened(path, width=1280, scheme="light"):
        _tab.set_viewport_size({"width": width, "height": 800})
        _tab.emulate_media(color_scheme=scheme)
        _tab.goto(path.as_uri())
        _tab.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
        return _tab

    return opened
