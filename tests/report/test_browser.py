"""The pages in headless Chromium."""

import os
import shutil

import matplotlib
import numpy as np
import polars as pl
import pytest
from playwright.sync_api import sync_playwright

import unknot
from unknot.cli._app import run

# Markup, Matplotlib math, a script with no glyphs in its fonts, and a name with nowhere to break.
NAMES = ["<img src=x onerror=console.error(1)>", r"$\bad{$", "猫", "W" * 60]


@pytest.fixture(scope="module")
def pages(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pages")
    rng = np.random.default_rng(0)
    codes = np.arange(120) % 4
    labels = np.array(NAMES)[codes]
    outputs = {}
    for side, shift in (("source", 0), ("target", 2)):
        X = 3 * np.eye(4)[codes] + rng.normal(size=(120, 4))
        outputs[side] = np.exp(X) / np.exp(X).sum(axis=1, keepdims=True)
        rest = {"label": labels, "site": np.repeat(NAMES, 30)}
        features = dict(zip(NAMES, X.T + shift, strict=True))
        proba = {f"proba_{name}": p for name, p in zip(NAMES, outputs[side].T, strict=True)}
        pl.DataFrame(features | rest).write_csv(folder / f"adapt-{side}.csv")
        pl.DataFrame(proba | rest).write_csv(folder / f"diagnose-{side}.csv")

    settings = dict(matplotlib.rcParams)
    for command, options in {"adapt": [], "diagnose": ["--by", "site"]}.items():
        files = [f"{folder}/{command}-source.csv", "--target", f"{folder}/{command}-target.csv"]
        assert (
            run([command, *files, "--label", "label", "--out", f"{folder}/{command}", *options])
            == 0
        )
    assert dict(matplotlib.rcParams) == settings
    (folder / "python").mkdir()
    diagnosis = unknot.diagnose(outputs["source"], labels, outputs["target"], classes=NAMES)
    diagnosis.to_html(folder / "python/report.html")
    return folder


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(
            "Chromium is not installed"
        )
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.mark.parametrize(
    ("name", "sections"),
    [
        ("adapt", ["verdict", "proportions", "features", "map", "bound", "remedies"]),
        ("diagnose", ["verdict", "groups", "proportions", "metrics", "bound", "entanglement"]),
        ("python", ["bound", "entanglement"]),
    ],
)
def test_a_page_is_self_contained_and_fits(name, sections, pages, browser):
    page, address = browser.new_page(), (pages / name / "report.html").as_uri()
    messages, requests = [], []
    page.on("console", lambda message: messages.append(message.text))
    page.on("pageerror", messages.append)
    page.on("request", lambda request: requests.append(request.url))
    page.goto(address)
    assert (messages, requests) == ([], [address])
    assert all(page.locator(f"#{section}").is_visible() for section in sections)
    assert page.locator("script, img[src=x]").count() == 0
    assert NAMES[1] in page.inner_text("body")
    if name == "diagnose":
        assert NAMES[1] in page.locator("#groups svg").last.text_content()

    for media, width in (("screen", 1200), ("screen", 360), ("print", 680)):
        page.emulate_media(media=media)
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") <= width
