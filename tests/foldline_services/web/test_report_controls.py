"""The controls of the report and of the batch index, in Chromium and Firefox."""

import json

import pytest
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.actions.wheel_input import ScrollOrigin
from selenium.webdriver.support.select import Select

from foldline.core.artifacts import DirectoryStore
from foldline.core.target import Target
from foldline.results.prediction import PredictionResult
from foldline.results.summary import SummaryRow, render_summary
from tests.reports import create_synthetic_job, write_synthetic_job

pytestmark = pytest.mark.xdist_group("whole_server")  # which has the browsers

LENGTH, OFFSET = 90, 100  # the residues are numbered from 101


def write_files(directory, contents):
    directory.mkdir(exist_ok=True)
    for name, content in contents.items():
        (directory / name).write_bytes(content)


@pytest.fixture(scope="session")
def batch_directory(tmp_path_factory):
    directory, store = tmp_path_factory.mktemp("batch"), DirectoryStore(tmp_path_factory.mktemp("store"))
    draft, fields = create_synthetic_job(store, LENGTH, "my/protein", models=2)
    draft["target"]["first_residue_number"] = OFFSET + 1
    draft["disorder"]["regions"] = [[first + OFFSET, last + OFFSET] for first, last in draft["disorder"]["regions"]]
    draft["refinement"] = {
        "domains": [{"first": 101, "last": 190, "stretches": [(101, 109), (177, 190)], "refined": True}]
    }
    write_files(directory / "protein", contents := write_synthetic_job(store, draft, fields))
    record = json.loads(contents["result.json"])
    knotted_model = record["models"][1] | {"violations": [{"kind": "other", "message": "the chain is knotted"}]}
    knotted = record | {"models": [knotted_model], "notices": [{"kind": "other", "message": "A warning."}]}
    rows = [
        SummaryRow(Target("knotted", ""), "knotted", PredictionResult.from_json(json.dumps(knotted))),
        SummaryRow(Target("broken", ""), "broken", error="no cause"),
        SummaryRow(Target("protein", ""), "protein", PredictionResult.from_json(contents["result.json"])),
    ]
    write_files(directory, render_summary(rows))
    return directory


@pytest.fixture
def report(browser, batch_directory):
    browser.driver.get((batch_directory / "protein/report.html").as_uri())
    browser.find_element("body[aria-busy=false]")
    return browser


def get_selection(report):
    report.find_element("body[aria-busy=false]")
    return report.get_value("[name=residues]").replace("\N{EN DASH}", "-")


def has_webgl(report):
    """Headless Firefox has it only with a display."""
    assert report.name == "firefox" or not report.get_texts("#no-viewer")
    return not report.get_texts("#no-viewer")


def scroll_to(browser, selector):
    browser.run_script("arguments[0].scrollIntoView({block: 'center'})", element := browser.find_element(selector))
    return element


def drag_over(report, selector, start, end):
    """`start` and `end` are a column and a row, as positions from 1."""
    element, actions = scroll_to(report, selector), ActionChains(report.driver, duration=20)
    size = element.size["width"], element.size["height"]
    offsets = [
        [round(((n - 0.5) / LENGTH - 0.5) * extent) for n, extent in zip(point, size, strict=True)]
        for point in (start, end)
    ]
    actions.move_to_element_with_offset(element, *offsets[0]).click_and_hold()
    actions.move_to_element_with_offset(element, *offsets[1]).release().perform()


def test_report_selects_ranges_by_pointer(report):
    assert report.list_accessibility_violations() == []
    drag_over(report, ".track.short", (30, 45), (12, 45))
    assert get_selection(report) == "112-130"
    assert "".join(report.get_texts("#letters .selected")) == "TITLEVEPSDTIENVKAKI"
    if has_webgl(report):
        script = (
            "const box = viewer.scene.getCanvas().getBoundingClientRect(); return [box.top, innerHeight - box.bottom]"
        )
        assert min(report.run_script(script)) >= 0
        script = "return viewer.scene.selectedAtoms({atom: 'CA'}).map((atom) => atom.style.cartoon.colorfunc(atom))"
        coloured = [number for number, colour in enumerate(report.run_script(script), 1) if colour != "#dfe3e9"]
        assert coloured == list(range(12, 31))
    for selector, expected in (
        ("#regions .range", "181-190"),
        ("#low-confidence .range", "134-153"),
        ("#refinement .range", "101-109, 177-190"),
    ):
        scroll_to(report, selector).click()
        assert get_selection(report) == expected
    ActionChains(report.driver).send_keys(Keys.ESCAPE).perform()
    assert get_selection(report) == ""
    drag_over(report, ".map", (5, 40), (10, 50))
    assert get_selection(report) == "105-110, 140-150"


def test_report_works_by_keyboard(report):
    track = report.find_element(".track.tall")
    track.send_keys(Keys.HOME, Keys.PAGE_UP, Keys.SHIFT, Keys.RIGHT, Keys.RIGHT)
    assert get_selection(report) == "111-113"
    first_readout = report.get_text("#residue")
    assert first_readout == track.get_attribute("aria-valuetext")
    assert first_readout.startswith("I113: pLDDT")
    assert first_readout.endswith("strand")  # ubiquitin's second strand is residues 12 to 16
    report.find_element("#models :checked").send_keys(Keys.DOWN)
    report.wait_until(lambda: report.get_text("#residue") != first_readout)
    assert report.get_text("#residue").startswith("I113: pLDDT")
    report.find_element(".map").send_keys(Keys.RIGHT, Keys.DOWN * 3, Keys.ENTER)
    assert (get_selection(report), report.get_text("#distances-pair")[:13]) == ("102, 104", "F104 and Q102")
    report.enter_text("[name=residues]", f"125 - 130{Keys.ENTER}")
    assert (get_selection(report), report.get_text("#caption")[:12]) == ("125-130", "Residues 125")
    assert report.download_file("[name=pdb]").name == "my_protein_model_2.pdb"


def test_viewer_rotates_by_keyboard_and_lets_page_scroll(report):
    if not has_webgl(report):
        pytest.skip("this Firefox has no WebGL")
    viewer, initial_view = report.find_element("#viewer"), report.run_script("return viewer.scene.getView()")
    ActionChains(report.driver).scroll_from_origin(ScrollOrigin.from_element(viewer), 0, 300).perform()
    report.wait_until(lambda: report.run_script("return scrollY") >= 300)
    assert report.run_script("return viewer.scene.getView()") == initial_view
    viewer.send_keys(Keys.LEFT, "+", "n")
    view = report.run_script("return viewer.scene.getView()")
    assert (view[3] > initial_view[3], view[4:] != initial_view[4:], get_selection(report)) == (True, True, "101")
    for colouring, legend in (("rainbow", "N terminus"), ("disorder", "Ordered"), ("structure", "Helix")):
        Select(report.find_element("[name=colouring]")).select_by_value(colouring)
        assert [text[: len(legend)] for text in report.get_texts("[data-colouring]")] == [legend]


def test_index_keeps_sort_order_and_fits_phone(browser, batch_directory):
    def assert_sorted():
        browser.wait_until(lambda: browser.get_texts("tbody th") == ["protein", "knotted", "broken"])

    browser.driver.get((batch_directory / "index.html").as_uri())
    assert browser.list_accessibility_violations() == []
    browser.click_element("thead th:nth-child(2) button")
    assert_sorted()
    assert browser.get_texts("tbody td:nth-child(2) .badge") == ["violations", "failed"]
    browser.click_and_wait("tbody a")
    browser.driver.back()
    assert_sorted()
    browser.click_and_wait("tbody a")
    browser.click_and_wait("#batch-link")
    assert_sorted()
    with browser.use_viewport_width(320):
        browser.click_element("summary")  # WebDriver refuses a click that another element would receive
        assert (browser.get_texts("details li"), browser.has_horizontal_overflow()) == (["A warning."], False)
