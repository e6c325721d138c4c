"""The reports as their readers meet them: in Chromium, on paper and in Word."""

import csv
import re
import shutil
from io import BytesIO

import docx
import numpy as np
import pytest
from PIL import Image

import radiopipe
from radiopipe.cohort.sheets import write_sheet
from radiopipe.report.charts import bar_chart
from radiopipe.report.document import Picture, Section
from radiopipe.report.results import write_results
from radiopipe.report.settings import ReportSettings
from radiopipe.report.sheets import SheetDetails, write_sheets
from radiopipe.stats.settings import IntervalSettings

ODD = ["</script><b id=bold>T1</b> & 'T2'", "_cost $x^2$ {{ 1 }}", "体积\x07"]


def grey_png():
    Image.new("L", (420, 420), 90).save(png := BytesIO(), "png")
    return png.getvalue()


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    if not (
        path := shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    ):
        pytest.skip("no Chromium on PATH")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=path)


@pytest.fixture
def visit(browser):
    """Opens a file. The test fails if the page logs anything or asks for anything but itself."""
    faults, page = [], browser.new_page()
    page.on("console", lambda message: faults.append(message.text))
    page.on("pageerror", lambda error: faults.append(str(error)))
    page.on("request", lambda sent: sent.is_navigation_request() or faults.append(sent.url))

    def open_file(path):
        page.goto(path.as_uri())
        return page

    yield open_file
    page.close()
    assert faults == []


@pytest.fixture(scope="module")
def fitted(study_of, tmp_path_factory):
    """A table with gaps, through select-and-fit and then predict."""
    folder = tmp_path_factory.mktemp("fitted")
    for name, seed, size in ("old", 0, 185), ("new", 1, 6):
        study, values = study_of(seed=seed, size=size)
        values[::4, 0] = np.nan
        cases = study.cases
        rows = zip(
            [name + case for case in cases.ids],
            cases.labels,
            cases.meta["age"],
            cases.meta["accession"],
            *values.T,
            strict=True,
        )
        write_sheet(
            folder / f"{name}.csv", ["case_id", "label", "meta.age", "meta.exam", "a.x", "a.y", "a.z"], rows
        )
    radiopipe.select_and_fit(folder / "old.csv", folder / "model", jobs=1)
    radiopipe.predict(folder / "model", folder / "new.csv", folder / "applied")
    return folder


@pytest.fixture(scope="module")
def wordy(study_of, tmp_path_factory):
    """A useless model with every text at its longest, and names that look like code."""
    words = "Residual invasive disease in the breast or axilla after chemotherapy " * 5
    study, values = study_of(
        signal=0,
        cases_each=2,
        classes=[ODD[0] + words, ODD[1] + words],
        names=ODD
        + [
            f"texture.wavelet-LHH_log-sigma-3-0-mm-3D_glszm_LargeAreaHighGrayLevelEmphasis_{n}"
            for n in range(17)
        ],
        report=ReportSettings(
            title=words[:160].upper(), outcome=words[:160], population=words[:240], synthetic=True
        ),
        evaluation=IntervalSettings(readers=["reader"], bootstraps=100),
        limits=[words[:200]] * 4,
        left_out={words[:120]: 90},
    )
    curve = bar_chart("../loss", ODD[0], {ODD[1]: 2}, "Loss")
    study.sections.append(Section(ODD[0], [curve, Picture("../loss", "Grad-CAM.", grey_png(), 2)]))
    folder = tmp_path_factory.mktemp("wordy")
    write_results(study, folder)
    inputs = dict(zip(study.models[0].features, values[0], strict=True))
    details = SheetDetails(inputs, dict.fromkeys(inputs, 0.1), grey_png(), [words] * 3)
    write_sheets(study, folder, {"CASE0000": details})
    return folder


@pytest.fixture(scope="module")
def five_classes(study_of, tmp_path_factory):
    classes = [f"Invasive carcinoma of molecular subtype {name}" for name in "ABCDE"]
    study, _ = study_of(0.1, classes, evaluation=IntervalSettings(bootstraps=100))
    write_results(study, folder := tmp_path_factory.mktemp("five"))
    return folder


def rows_of(path):
    with path.open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


def printed(page):
    pypdf = pytest.importorskip("pypdf")
    return [
        sheet.extract_text() for sheet in pypdf.PdfReader(BytesIO(page.pdf(prefer_css_page_size=True))).pages
    ]


def test_slider_and_prevalence_field(fitted, visit):
    page = visit(fitted / "model/report.html")
    test = [row for row in rows_of(fitted / "model/predictions.csv") if row["split"] == "test"]
    truth = np.array([row["label"] == "1" for row in test])
    headline = page.inner_text("#page-one")

    def check(calls):
        wanted = [
            (truth & calls).sum(),
            (truth & ~calls).sum(),
            (~truth & calls).sum(),
            (~truth & ~calls).sum(),
        ]
        assert [int(page.inner_text(f"#explorer-{cell}")) for cell in ("tp", "fn", "fp", "tn")] == wanted

    check(frozen := np.array([row["call"] == "1" for row in test]))
    for cutoff in "0", "1", "0.15":
        page.fill("#cutoff-slider", cutoff)
        check(calls := np.array([float(row["probability"]) >= float(cutoff) for row in test]))
    page.fill("#prevalence", "5")
    found, alarms = 0.05 * calls[truth].mean(), 0.95 * calls[~truth].mean()
    assert page.inner_text("#explorer-ppv") == f"{found / (found + alarms):.1%}"
    assert page.inner_text("#explorer-npv") == f"{(0.95 - alarms) / (1 - found - alarms):.1%}"
    page.fill("#prevalence", "150")
    assert page.inner_text("#explorer-ppv") == "–"
    assert page.inner_text("#page-one") == headline
    page.click("#explorer-reset")
    check(frozen)


def test_calculator_formula_and_sheets_agree_with_predict(fitted, visit):
    page = visit(fitted / "model/report.html")
    intercept, *terms, _ = page.inner_text("pre").split("\n")
    predicted = rows_of(fitted / "applied/predictions.csv")
    for case, wanted in zip(rows_of(fitted / "new.csv"), predicted, strict=True):
        for field in page.query_selector_all("#calculator input"):
            field.fill(case[field.get_attribute("name")])
        assert page.inner_text("#calculator-probability") == f"{float(wanted['probability']):.4f}"
        assert page.inner_text("#calculator-call") == ["negative", "positive"][int(wanted["call"])]
        if case["a.x"]:
            parts = [re.fullmatch(r"  (.) (\S+) \* (.+)", term).groups() for term in terms]
            score = float(intercept[8:]) + sum(
                float(sign + size) * float(case[name]) for sign, size, name in parts
            )
            assert 1 / (1 + np.exp(-score)) == pytest.approx(float(wanted["probability"]), abs=1e-12)
    for wanted in predicted[:2]:
        sheet = visit(fitted / f"applied/patients/{wanted['case_id']}.html")
        assert float(sheet.inner_text(".probability")) == pytest.approx(
            float(wanted["probability"]), abs=5e-4
        )
        assert sheet.locator("tbody tr").count() == len(terms)


@pytest.mark.parametrize("name", ["fitted", "wordy", "five_classes"])
def test_page_one_prints_on_one_sheet_and_nothing_overflows(name, request, visit):
    folder = request.getfixturevalue(name)
    page = visit((folder / "model" if name == "fitted" else folder) / "report.html")
    first, second, *_ = printed(page)
    assert "must not decide" in " ".join(first.split())
    assert re.match(r"2\s+1\s+Patients", second)  # the page number, and the first heading
    assert ("do not use" in first) == (name != "fitted")
    clipped = """() => [...document.querySelectorAll("svg text, td, th, pre, label")].filter((part) => {
        const own = part.getBoundingClientRect(), frame = part.closest("svg, .sheet").getBoundingClientRect();
        const out = Math.max(
            frame.left - own.left, own.right - frame.right, frame.top - own.top, own.bottom - frame.bottom);
        return own.width && (out > 1.5 || (!part.closest("svg") && part.scrollWidth > part.clientWidth + 1));
    }).map((part) => part.textContent)"""
    assert page.evaluate(clipped) == []


def test_each_class_can_be_explored(five_classes, visit):
    page = visit(five_classes / "report.html")
    test = [row for row in rows_of(five_classes / "predictions.csv") if row["split"] == "test"][:55]
    name = test[3]["label"]
    page.select_option("#explorer-class", label=name)
    page.fill("#cutoff-slider", "0.2")
    wanted = sum(row["label"] == name and float(row[f"probability.{name}"]) >= 0.2 for row in test)
    assert int(page.inner_text("#explorer-tp")) == wanted


def test_users_names_stay_text(wordy, visit):
    page = visit(wordy / "report.html")
    assert page.locator("#bold").count() == 0
    assert page.locator("#calculator label > span").all_inner_texts()[:2] == ODD[:2]
    page.locator("#calculator input").first.fill("1e9")
    assert ODD[0] in page.inner_text("#calculator-note")
    assert ODD[1] in page.locator("svg text").all_text_contents()
    assert len(list(wordy.glob("figures/*loss*.png"))) == 2
    sheet = visit(wordy / "patients/CASE0000.html")
    assert sheet.locator("#bold").count() == 0 and sheet.locator("img").count() == 1
    assert len(printed(sheet)) == 1


def test_word_holds_the_same_tables_and_figures(fitted, visit):
    page, word = visit(fitted / "model/report.html"), docx.Document(fitted / "model/report.docx")
    in_word = {cell.text for table in word.tables for row in table.rows for cell in row.cells}
    assert set(page.locator("td").all_text_contents()) <= in_word
    assert len(word.inline_shapes) == page.locator("figure").count()
    assert page.inner_text("pre") in [paragraph.text for paragraph in word.paragraphs]


def test_figures_are_saved_twice_and_no_file_names_a_patient(fitted):
    folder = fitted / "model"
    pngs = sorted(folder.glob("figures/*.png"))
    assert {"roc", "icon_array", "calibration", "decision_curve", "nomogram"} <= {png.stem for png in pngs}
    for png in pngs:
        assert Image.open(png).info["dpi"] == pytest.approx((300, 300), abs=0.1)
    texts = [
        path.read_text("utf-8")
        for path in (folder / "report.html", *(png.with_suffix(".svg") for png in pngs))
    ]
    texts.append(docx.Document(folder / "report.docx").element.xml)
    assert "age, mean ± SD" in texts[0]
    assert not any(re.search(r"CASE\d|ACC\d{5}", text) for text in texts)
