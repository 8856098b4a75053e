"""The site's pages and the gateway's form in Chromium and Firefox, against real services."""

import json
import zipfile
from contextlib import contextmanager

import numpy as np
import pytest
from selenium.webdriver import ActionChains, Keys

from foldline.formats.models import write_pdb
from foldline_services.gateway.outbox import Outbox
from tests.foldline_services.gateway_server import SECRET, run_form_handler
from tests.foldline_services.web.site import MARKUP
from tests.helpers import UBIQUITIN

pytestmark = pytest.mark.xdist_group("whole_server")

SEQUENCE = UBIQUITIN[:17]
JOB_TIMEOUT_SECONDS = 120


@pytest.fixture(scope="session")
def token(site):
    return site.create_token("alice")


@pytest.fixture(scope="session")
def input_directory(tmp_path_factory, ubiquitin_atoms):
    directory, atoms = tmp_path_factory.mktemp("inputs"), ubiquitin_atoms[ubiquitin_atoms.res_id <= len(SEQUENCE)]
    (directory / "hairpin.pdb").write_bytes(write_pdb(atoms, np.full(len(SEQUENCE), 0.5)))
    (directory / "hairpin.a3m").write_text(f">query\n{SEQUENCE}\n>homologue\nMQLFVRTLTGKSITIDV\n")
    (directory / "notes.txt").write_text("not a structure!")
    return directory


@pytest.fixture
def page(browser, site, token):
    """The browser at the empty form, signed in."""
    browser.driver.get(site.url)
    if "/sign-in" in browser.driver.current_url:
        browser.enter_text("#token", token)
        browser.click_and_wait(".primary")
    return browser


def assert_usable(page):
    assert page.list_accessibility_violations() == []
    with page.use_viewport_width(320):
        assert not page.has_horizontal_overflow()


def submit_shared_job(page):
    """Submit under a fixed request id, so that the second browser gets the job that the first one started."""
    page.run_script("document.forms.submission.request_id.value = 'shared'")
    page.click_and_wait("#submit-button")
    page.find_element(".download", JOB_TIMEOUT_SECONDS)


@contextmanager
def enter_report(page):
    page.driver.switch_to.frame(page.find_element("#report"))
    try:
        yield
    finally:
        page.driver.switch_to.default_content()


def test_sign_in_and_out_by_keyboard(page, site, token):
    page.click_and_wait(".account button")
    page.driver.get(f"{site.url}/jobs")
    page.find_element("#token").send_keys("wrong", Keys.ENTER)
    assert "unknown or revoked" in page.get_text("#token-errors")
    assert_usable(page)
    page.find_element("#token").send_keys(token, Keys.ENTER)
    assert (page.get_text("#user-name"), page.get_text("h1")) == ("alice", "My jobs")
    assert page.run_script("return document.cookie") == ""


def test_form_shows_all_errors_and_keeps_input(page, input_directory):
    page.click_element(".example")
    assert UBIQUITIN in page.get_value("#sequences")
    page.click_element("#add-chain")
    ActionChains(page.driver).send_keys(SEQUENCE, Keys.TAB, "2").perform()
    page.enter_text("#name", MARKUP)
    page.enter_text("#seed", "-1")
    for field in ("#msas", "#templates"):
        page.find_element(field).send_keys(str(input_directory / "notes.txt"))
    page.find_element("#name").send_keys(Keys.ENTER)

    assert "Nothing was submitted" in page.get_text("#error-summary")
    assert page.driver.switch_to.active_element.get_attribute("id") == "error-summary"
    assert "single chains" in page.get_text("#sequences-errors")
    assert page.get_text("#msas-errors").startswith("notes.txt: ")
    assert page.get_text("#templates-errors").startswith("notes.txt: ")
    assert "greater than or equal to 0" in page.get_text("#seed-errors")
    values = [page.get_value(field) for field in ("#name", ".chain textarea", ".chain [name=copies]", "#msas")]
    assert values == [MARKUP, SEQUENCE, "2", "C:\\fakepath\\notes.txt"]
    assert_usable(page)

    page.click_element(".remove-chain")
    page.click_element("#msas + button")
    page.click_element("#submit-button")
    page.wait_until(lambda: len(page.get_texts(".errors")) == 2)


def test_prediction_shows_report_and_downloads_zip(page, input_directory):
    page.enter_text("#sequences", f">hairpin\n{SEQUENCE}")
    page.click_element("[name=preset][value=fast]")
    page.find_element("#msas").send_keys(str(input_directory / "hairpin.a3m"))
    page.find_element("#templates").send_keys(str(input_directory / "hairpin.pdb"))
    submit_shared_job(page)
    assert_usable(page)
    archive_path = page.download_file(".download")
    with zipfile.ZipFile(archive_path) as archive:
        result, pdb = json.loads(archive.read("hairpin/result.json")), archive.read("hairpin/model_1.pdb")
    assert (archive_path.name, result["msa_depths"], len(result["templates"])) == ("hairpin.zip", [2], 1)
    score = f"{result['models'][0]['mean_plddt']:.2f}"
    with enter_report(page):
        page.find_element("body[aria-busy=false]")
        assert score in page.get_text("#verdict")
        assert page.run_script("return window.origin") == "null"
        assert page.download_file("[name=pdb]").read_bytes() == pdb
    page.click_and_wait("nav [href='/jobs']")
    assert f"pLDDT {score}" in page.get_text("#jobs")


@pytest.mark.parametrize(("task", "expected_name"), [("accuracy", "hairpin.pdb"), ("refine", "model_1.pdb")])
def test_uploaded_model_shows_confidence_profile(page, input_directory, task, expected_name):
    page.click_element(f"[name=task][value={task}]")
    assert page.get_texts("#sequences") == []
    page.find_element("#models").send_keys(str(input_directory / "hairpin.pdb"))
    submit_shared_job(page)
    result = json.loads(page.download_file(".files a[href$='.json']").read_bytes())
    model = result["models"][0]
    assert page.get_text(".profile h3") == expected_name
    assert page.get_text(".profile b") == f"{model.get('mean_plddt') or 100 * model['lddt']:.2f}"
    assert_usable(page)


def test_disorder_job_shows_its_page(page):
    page.click_element("[name=task][value=disorder]")
    page.enter_text("#sequences", f">first\n{SEQUENCE}\n>second\n{'SPEK' * 8}")
    submit_shared_job(page)
    with enter_report(page):
        page.wait_until(lambda: page.get_texts("#targets tbody th") == ["first", "second"])
        assert page.list_accessibility_violations() == []


def test_job_list_updates_searches_cancels_reruns_and_deletes(page, site):
    name = f"{page.name}{MARKUP}"
    page.enter_text("#sequences", f">a\n{SEQUENCE}\n>b\n{SEQUENCE}")
    page.enter_text("#name", name)
    page.click_and_wait("#submit-button")
    page.enter_text("#query", page.name)
    page.click_and_wait(".search button")
    assert page.get_texts(".job-name") == [f"{name} b", f"{name} a"]
    assert page.get_texts("#jobs .state")[0] == "Queued position 1 in the queue"
    assert_usable(page)

    # The page is not reloaded, and keeps the focus, while the running job reaches the stage that has no service.
    page.run_script("window.focusedButton = document.querySelector('.cancel'); focusedButton.focus()")
    page.wait_until(
        lambda: page.get_texts("#jobs .state")[1].startswith("Running trrefine, about"), JOB_TIMEOUT_SECONDS
    )
    assert page.run_script("return document.activeElement === window.focusedButton")
    page.click_and_wait("#jobs li:first-child .cancel")
    assert page.get_texts("#jobs .badge") == ["Cancelled", "Running"]

    page.click_and_wait("#jobs li:first-child .rerun")
    assert page.get_text("#state") == "Queued position 1 in the queue"
    page.click_and_wait(".cancel")
    page.click_and_wait(".delete", has_confirmation=True)
    page.click_and_wait("#jobs li:nth-child(2) .job-name")
    assert (page.driver.title, page.get_text(".stages .current")) == (f"{name} a · Foldline", "trrefine")
    assert page.get_texts(".stages .done")[0].startswith("search")
    assert_usable(page)
    page.click_and_wait(".cancel")
    assert (page.get_text("#state"), page.get_texts("img")) == ("Cancelled", [])


def test_gateway_form_keeps_input_after_rejection_and_back(browser, tmp_path):
    outbox = Outbox(tmp_path / "outbox", 9)
    with run_form_handler(outbox) as url:
        browser.driver.get(f"{url}/submit/{SECRET}?utm_source=newsletter")
        browser.enter_text("#SEQUENCE", MARKUP)
        browser.enter_text("#REPLY-E-MAIL", "me@example.com")
        browser.click_and_wait(".primary")
        assert "no mail to example.com" in browser.get_text("#REPLY-E-MAIL-errors")
        assert browser.get_text("#SEQUENCE-errors")
        assert browser.get_value("#SEQUENCE") == MARKUP
        assert_usable(browser)
        browser.driver.back()
        browser.wait_until(lambda: not browser.get_texts(".errors") and browser.get_value("#SEQUENCE") == MARKUP)
        browser.find_element("#SEQUENCE").clear()
        browser.click_element(".example")
        browser.enter_text("#REPLY-E-MAIL", "me@example.org")
        browser.click_and_wait(".primary")
        assert browser.get_text(".success") == "Accepted ubiquitin. The reply will go to me@example.org."
    assert [reply.sequence for reply in outbox.list_pending_replies()] == [UBIQUITIN]
