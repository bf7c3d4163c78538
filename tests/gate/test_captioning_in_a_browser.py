"""The section "Caption your own photo" in Chromium, held to Python. Part of `make gate`."""

import re

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

from hybridcap_tools.site.browser import VERSION
from hybridcap_utils.captioners.beam import beam_search, best_hypothesis
from hybridcap_utils.course import EXAMPLES
from hybridcap_utils.data import load_pixels
from hybridcap_utils.pretrained import shipped

pytestmark = pytest.mark.gate
PHOTOS = sorted(EXAMPLES.glob("*.jpg"))
DOG = EXAMPLES / "golden-dog.jpg"
FRONT = "book/preface.html"
# What the page's own modules make of each example: its pixels and its grid.
ENCODE = """async () => {
  const load = (name) => import(`../_static/captioner/${name}.js`);
  const [{ openPhoto, squash }, { startModel }] = await Promise.all(["photo", "remote"].map(load));
  const description = await (await fetch("../captioner/model.json")).json();
  const [model, found] = [await startModel(description, () => {}), []];
  for (const name of description.examples) {
    const photo = await openPhoto(await (await fetch(`../captioner/examples/${name}`)).blob(), 448);
    found.push([squash(photo, 224).join(), (await model.encode(photo)).join()]);
  }
  return found;
}"""
SHADE = "(canvas) => [...canvas.getContext('2d').getImageData(0, 0, 8, 8).data]"


def part(tab, name):
    return tab.locator(f".captioner [data-part={name}]")


def after(tab, action):
    """Do something, and return what the page says when it has finished."""
    status = part(tab, "status")
    status.evaluate("(status) => { status.className = '' }")
    action()
    expect(status).to_have_class(re.compile("done|fault"))
    return status.text_content().removeprefix("Caption: ")


def upload(tab, file):
    return after(tab, lambda: part(tab, "file").set_input_files(file))


def front_page(open_tab):
    tab, failed = open_tab()
    tab.goto(FRONT)
    expect(part(tab, "chooser")).to_be_visible()
    return tab, failed


@pytest.fixture(scope="module")
def tab(open_tab):
    tab, failed = front_page(open_tab)
    yield tab
    assert failed == []


@pytest.fixture(scope="module")
def encoded(tab):
    def arrays(pixels, grid):
        return np.int32(pixels.split(",")), np.float32(grid.split(",")).reshape(64, -1)

    return {
        photo: arrays(*found) for photo, found in zip(PHOTOS, tab.evaluate(ENCODE), strict=True)
    }


@pytest.fixture(scope="module")
def python():
    return shipped.encoder(), shipped.captioner()


def search(decoder, grid, size, forced=()):
    """Python's beam of any size, which begins with these words."""
    waiting = decoder.vocabulary.encode(forced)[:-1]

    def step(memory, state, words):
        logits, state = decoder.stepper.step(memory, state, words)
        if waiting:
            logits[:, np.arange(logits.shape[1]) != waiting.pop(0)] = -np.inf
        return logits, state

    return beam_search(step, *decoder.stepper.start([grid]), size)[0]


def test_the_examples_get_pythons_captions(tab, encoded, python):
    """Engines round the 8-bit encoder differently, which can tip a near tie between two words."""
    (encoder, decoder), same = python, 0
    for place, (photo, (found_pixels, found_grid)) in enumerate(encoded.items()):
        pixels = load_pixels(photo, 224)
        assert np.abs(found_pixels - pixels.ravel()).mean() < 0.5  # of 255
        grid = encoder.encode(pixels[None])["grids"][0].astype(np.float32)
        lengths = np.linalg.norm(grid, axis=1) * np.linalg.norm(found_grid, axis=1)
        assert ((grid * found_grid).sum(axis=1) / lengths).mean() > 0.995

        caption = after(tab, tab.locator(".examples button").nth(place).click)
        assert caption == decoder.caption([found_grid])[0].text
        same += caption == decoder.caption([grid])[0].text
    assert same >= len(PHOTOS) - 2


def test_tabbing_to_a_word_lights_where_python_looked(tab, encoded, python):
    words = upload(tab, DOG).split()
    part(tab, "words").locator("button").first.focus()
    for weights in python[1].attention([encoded[DOG][1]], words):
        shade = np.array(part(tab, "shade").evaluate(SHADE))[3::4]
        assert shade == pytest.approx(255 * 0.85 * (1 - weights / weights.max()), abs=1)
        tab.keyboard.press("Tab")


@pytest.mark.parametrize("size", [1, 7, 3])  # the last leaves the page as it was
def test_another_beam_ends_as_pythons_does(tab, encoded, python, size):
    upload(tab, DOG)
    caption, decoder = after(tab, lambda: part(tab, "beam").fill(str(size))), python[1]
    beam = search(decoder, encoded[DOG][1], size)
    totals = {" ".join(decoder.vocabulary.decode(ids)): total for ids, total in beam}
    rivals = [row[:-1].split(" (") for row in part(tab, "rivals").locator("li").all_inner_texts()]
    assert {text: float(total) for text, total in rivals} == pytest.approx(totals, abs=0.01)
    assert tuple(caption.split()) == decoder.vocabulary.decode(best_hypothesis(beam, 0.5).ids)


def test_a_forced_word_changes_what_follows_until_it_is_undone(tab, encoded, python):
    def typed(word):
        part(tab, "word").fill(word)
        return after(tab, lambda: part(tab, "word").press("Enter"))

    free, decoder = upload(tab, DOG), python[1]
    part(tab, "words").locator("button").nth(1).click()
    second = part(tab, "choices").locator("button:not(.taken)").first
    other = second.inner_text().split()[0]
    assert after(tab, second.click).split()[:2] == [free.split()[0], other]

    beam = search(decoder, encoded[DOG][1], 3, [free.split()[0], "horse"])
    assert tuple(typed(" Horse ").split()) in [decoder.vocabulary.decode(ids) for ids, _ in beam]
    for unknown in ("<b>zyzzyva</b>", "<pad>"):
        assert f"does not know “{unknown}”" in typed(unknown)
    assert after(tab, part(tab, "undo").click) == free


def test_a_phones_photo_is_turned_upright_and_sent_nowhere(tab, tmp_path):
    upright, exif, requests = Image.open(EXAMPLES / "dune-hikers.jpg"), Image.Exif(), []
    exif[0x0112] = 6  # to be turned clockwise
    sideways = upright.resize((3000, 2000)).rotate(90, expand=True)
    sideways.save(tmp_path / "phone.jpg", exif=exif, quality=95)
    upload(tab, DOG)  # the model is here after this
    tab.on("request", lambda request: requests.append(request.url))
    assert "desert" in upload(tab, tmp_path / "phone.jpg")
    assert part(tab, "photo").evaluate("(c) => [c.width, c.height]") == [672, 448]
    assert requests == []


def test_nothing_large_loads_until_there_is_a_photo(open_tab):
    (tab, _), fetched = open_tab(375), []
    tab.on("request", lambda request: fetched.append(request.url))
    tab.goto("notebooks/00_tour.html")
    expect(part(tab, "chooser")).to_be_visible()
    drop = """(name) => {
      const dataTransfer = new DataTransfer();
      dataTransfer.items.add(new File(["no photo"], name));
      document.querySelector(".captioner").dispatchEvent(new DragEvent("drop", { dataTransfer }));
    }"""
    assert "cannot read <i>.jpg as a photo" in after(tab, lambda: tab.evaluate(drop, "<i>.jpg"))
    assert "Save it as JPEG" in after(tab, lambda: tab.evaluate(drop, "IMG_1.HEIC"))
    assert [url for url in fetched if re.search(rf"\.tflite|/{VERSION}/", url)] == []


def test_a_failed_download_is_named_and_can_be_tried_again(open_tab):
    tab, _ = front_page(open_tab)
    faults = {
        "Check your connection": lambda route: route.abort(),
        "status 404": lambda route: route.fulfill(status=404),
        "is not whole": lambda route: route.fulfill(body="half"),
    }
    for message, fault in faults.items():
        tab.route("**/decoder-*.tflite", fault, times=1)
        assert message in upload(tab, DOG)
    assert "dog" in upload(tab, DOG)


def test_a_page_opened_from_disk_says_how_to_serve_it(open_tab, site):
    tab, failed = open_tab()
    tab.goto((site / FRONT).as_uri())
    assert "hybridcap serve" in tab.locator(".captioner").inner_text()
    assert part(tab, "chooser").is_hidden() and failed == []
