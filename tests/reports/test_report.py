import re
import shutil
from urllib.parse import unquote

import pytest

import formulabench as fb

SCRIPT = "<script>document.title='run'</script>"
CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


@pytest.fixture(scope="module")
def wb():
    cars = fb.data("mtcars")
    wb = fb.Workbench(cars.assign(kind=cars["vs"].map({0: "$a", 1: SCRIPT})))
    wb.assign(thrifty="mpg > 20")
    wb.register({"weight": "mpg ~ wt", SCRIPT: "mpg ~ wt * hp + kind", "logged": "log(mpg) ~ wt"})
    wb.register("logit", "thrifty ~ drat", family="binomial")
    wb.register("broken", "mpg ~ log(am)")
    return wb


@pytest.fixture(scope="module")
def page(wb, tmp_path_factory):
    return wb.report(tmp_path_factory.mktemp("report") / "models.html", title="Cars & <i>co</i>")


def test_the_page_has_a_section_for_each_response(wb, page):
    html = page.read_text(encoding="utf-8")
    assert re.findall("<h2>(.*)</h2>", html) == ["Models of mpg", "Models of thrifty"]
    assert re.findall("<h3>(.*)</h3>", html)[-8:] == [
        "Models", "Scorecard", "Analysis of deviance of logit", "Estimates", "Coefficients", "Discrimination",
        "Diagnostics of logit", "Binned residuals of logit",
    ]  # fmt: skip
    assert html.count("data:image/png") == 8
    for words in ["is the best by", "broken could not be fitted", "thrifty = mpg &gt; 20", "log(mpg) ~ wt", "numpy "]:
        assert words in html
    assert "<script" not in html and "<i>" not in html and "Not shown" not in html


@pytest.mark.skipif(not CHROMIUM, reason="Chromium is not installed")
def test_the_page_fits_a_desktop_a_phone_and_paper(page):
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        tab = playwright.chromium.launch(executable_path=CHROMIUM, args=QUIET).new_page()
        asked = []
        tab.on("request", lambda request: asked.append(request.url))
        tab.goto(page.as_uri())
        assert [url for url in asked if not url.startswith("data:")] == [page.as_uri()]
        assert tab.title() == "Cars & <i>co</i>"
        assert SCRIPT in tab.inner_text("main")
        assert tab.evaluate("[...document.images].every(image => image.naturalWidth > 0 && image.alt)")
        scrolling = "[...document.querySelectorAll('.formulabench > div')].some(x => x.scrollWidth > x.clientWidth)"
        for media, width, scrolls in [("screen", 1280, False), ("screen", 360, True), ("print", 673, False)]:
            tab.emulate_media(media=media)
            tab.set_viewport_size({"width": width, "height": 800})
            assert tab.evaluate("document.documentElement.scrollWidth") <= width
            assert tab.evaluate(scrolling) == scrolls
            if media == "screen":
                assert tab.evaluate("[...document.images].every(image => image.width > 0.6 * image.naturalWidth)")


def test_markdown_links_to_its_figures(wb, tmp_path):
    path = wb.report(tmp_path / "my models (1).md", "weight", SCRIPT, diagnostics=False, table={"vcov": "HC1"})
    text = path.read_text(encoding="utf-8")
    [link] = re.findall(r"!\[.*\]\((.*)\)", text)
    assert (tmp_path / unquote(link)).read_bytes().startswith(b"\x89PNG")
    assert wb.model_table("weight", SCRIPT, vcov="HC1").to_markdown() in text
    assert not re.search(r"(?<!\\)<", text)


def test_markdown_removes_its_own_old_figures(wb, tmp_path):
    wb.report(tmp_path / "r.md", "weight", diagnostics=False)
    (tmp_path / "r_files/0123456789ab.png").write_bytes(b"the user's")
    text = wb.report(tmp_path / "r.md", "logit", diagnostics=False).read_text(encoding="utf-8")
    linked = re.findall(r"r_files/(\w+\.png)", text)
    assert {file.name for file in (tmp_path / "r_files").iterdir()} == {*linked, "0123456789ab.png"}


def test_each_section_takes_the_table_options_that_concern_it(wb, tmp_path):
    options = {"exponentiate": "log*t", "rename": {"wt": "Weight"}, "drop": "drat", "vcov": {"weight": "HC1"}}
    text = wb.report(tmp_path / "r.md", "weight", "logit", diagnostics=False, table=options).read_text(encoding="utf-8")
    assert wb.model_table("weight", rename={"wt": "Weight"}, vcov="HC1").to_markdown() in text
    assert wb.model_table("logit", exponentiate=True, drop="drat").to_markdown() in text


def test_an_invalid_comparison_gives_way_to_its_reason(cars, tmp_path):
    fits = [fb.lm("mpg ~ 1", cars), fb.lm("mpg ~ 1", cars.head(20))]
    text = fb.report(*fits, tmp_path / "r.md", diagnostics=False).read_text(encoding="utf-8")
    assert text.count("Not shown. Model 1 and Model 2 are fitted to different rows") == 2
    assert "best" not in text and "(Intercept)" in text


def test_partitioned_data_has_a_whole_report(cars, tmp_path):
    wb = fb.Workbench(pytest.importorskip("dask.dataframe").from_pandas(cars.reset_index(drop=True), npartitions=3))
    wb.register({"a": "mpg ~ wt", "b": "mpg ~ wt + hp"})
    html = wb.report(tmp_path / "r.html").read_text(encoding="utf-8")
    assert "b is the best" in html and html.count("data:image/png") == 3


@pytest.mark.parametrize(
    ("name", "options", "cause"),
    [
        ("r.pdf", {}, r"\.html or \.md"),
        ("absent/r.md", {"diagnostics": False}, "folder does not exist"),
        ("r.md", {"table": {"digit": 2}}, "Did you mean 'digits'"),
        ("r.md", {"table": {"keep": "wtt"}}, "Did you mean 'wt'"),
        ("r.md", {"statistics": ["AIX"]}, "Unknown statistic"),
        ("r.md", {"by": "n"}, "does not rank"),
    ],
)
def test_bad_input_writes_nothing(wb, tmp_path, name, options, cause):
    with pytest.raises(fb.FormulaBenchError, match=cause):
        wb.report(tmp_path / name, "weight", **options)
    assert not list(tmp_path.iterdir())
