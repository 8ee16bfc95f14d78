"""Loads report pages in headless Chromium. Usage: page_test.py WARPCHECK"""

import json
import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from chromium import Chromium

SKIPPED = 77
SAMPLE = Path(__file__).parent / "v1" / "report.json"
HOSTILE = "</script><!--<img src=x onerror=\"document.title='ran'\">&amp;{{data}}" + "w" * 150


def with_hostile_text(value: Any, key: str = "") -> Any:
    """The report with markup in every name and message."""
    if isinstance(value, dict):
        prefix = HOSTILE if key == "sizes" else ""
        return {prefix + name: with_hostile_text(inner, name) for name, inner in value.items()}
    if isinstance(value, list):
        return [with_hostile_text(inner) for inner in value]
    if isinstance(value, str) and key not in ("status", "seed", "file"):
        return value + HOSTILE
    return value


class PageTest(unittest.TestCase):
    warpcheck: str
    program: str
    folder: Path
    browser: Chromium

    @classmethod
    def setUpClass(cls) -> None:
        cls.folder = Path(tempfile.mkdtemp())
        cls.addClassCleanup(shutil.rmtree, cls.folder, ignore_errors=True)
        cls.browser = Chromium(cls.program, cls.folder / "profile")
        cls.addClassCleanup(cls.browser.close)

    def setUp(self) -> None:
        self.report = json.loads(SAMPLE.read_text(encoding="utf-8"))

    def tearDown(self) -> None:
        self.assertEqual(self.browser.reported("Runtime.exceptionThrown"), [])
        self.assertEqual(self.browser.reported("Log.entryAdded"), [])
        self.assertEqual(len(self.browser.reported("Network.requestWillBeSent")), 1)

    def show(self, width: int = 1280, scheme: str = "light") -> Path:
        """Merging one whole report writes its other formats."""
        source = self.folder / "report.json"
        source.write_text(json.dumps(self.report), encoding="utf-8")
        out = Path(tempfile.mkdtemp(dir=self.folder))
        command = [self.warpcheck, "merge", str(source), "--report", str(out)]
        run = subprocess.run(command, capture_output=True, check=False)
        self.assertTrue((out / "report.html").exists(), run)
        self.browser.open(out / "report.html", width, scheme)
        return out

    def text(self, selector: str) -> str:
        return str(self.browser.evaluate(f"document.querySelector('{selector}').innerText"))

    def focus_after(self, *keys: str) -> str:
        for key in keys:
            self.browser.press(key)
        return str(self.browser.evaluate("document.activeElement.ariaLabel"))

    def test_opens_on_the_verdict_and_the_first_failure(self) -> None:
        self.show()
        self.assertEqual(self.text("h1"), "Does not conform")
        self.assertIn(f"seed {2**64 - 1}", self.text("header"))
        for words in ("rows=1, cols=33", "1 wrong element in y, of shape 1", "warpcheck replay"):
            self.assertIn(words, self.text("#detail"))
        for words in ("not installed", "too little memory", "1,000 sampled", str(2**64 - 1)):
            self.assertIn(words, self.text("main"))

    def test_of_several_failures_it_opens_on_reference(self) -> None:
        failed = next(one for one in self.report["results"] if one["status"] == "fail")
        failed["counterexample"]["summary"] = "left\u202eright"
        self.report["results"].insert(0, failed | {"property": "alignment"})
        self.show()
        self.assertIn("reference", self.text("#detail h3"))
        self.assertIn("left\\u202eright", self.text("#detail"))

    def test_only_a_full_pass_looks_like_one(self) -> None:
        self.show()
        marks = self.browser.evaluate(
            "[...document.querySelectorAll('.matrix button')].map((b) => b.textContent).join('')"
        )
        self.assertEqual(marks, "◐✓✓–✕W!")
        self.assertEqual(self.browser.evaluate("document.querySelectorAll('td .dotted').length"), 1)

    def test_shows_survivors_on_their_source(self) -> None:
        command = [self.warpcheck, "mutate", "row_sum", "--cases", "2", "--mutants", "30"]
        subprocess.run([*command, "--report", str(self.folder)], capture_output=True, check=True)
        self.report = json.loads((self.folder / "report.json").read_text(encoding="utf-8"))
        survivor = self.report["mutation"]["operators"][0]["survivors"][0]
        survivor["source"] = HOSTILE
        self.show()
        self.browser.evaluate("document.querySelector('details').open = true")
        for words in (HOSTILE, survivor["change"], f"{self.report['mutation']['killed']} of 30"):
            self.assertIn(words, self.text("main"))

    def test_works_by_keyboard(self) -> None:
        self.show()
        self.assertEqual(self.focus_after("Tab"), "softmax reference: failed")
        self.assertEqual(self.focus_after("ArrowUp"), "row_sum reference: passed")
        self.assertIn("The worst used under 30%", self.text("#detail"))
        self.assertIn("row_sum limits: passed in part", self.focus_after("Home", "ArrowLeft"))
        self.assertIn(f"{2**63 - 1:,}", self.text("#detail"))
        self.assertEqual(self.focus_after("Enter"), "The chosen check")
        self.assertIn("[memcheck]: skipped", self.focus_after("Escape", "ArrowRight", "ArrowDown"))

    def test_follows_the_colour_scheme(self) -> None:
        for scheme in ("light", "dark"):
            self.show(scheme=scheme)
            red = self.browser.evaluate("getComputedStyle(document.body).color.match(/\\d+/)[0]")
            self.assertEqual(int(red) > 128, scheme == "dark")

    def test_hostile_names_stay_text_on_a_narrow_screen(self) -> None:
        self.report = with_hostile_text(self.report)
        out = self.show(width=360)
        self.assertEqual(self.browser.evaluate("document.title"), "warpcheck: Does not conform")
        self.assertEqual(self.browser.evaluate("document.images.length"), 0)
        self.assertIn(HOSTILE, self.text("#detail h3"))
        self.assertLessEqual(self.browser.evaluate("document.documentElement.scrollWidth"), 360)
        suites = [suite.get("name") for suite in ElementTree.parse(out / "junit.xml").getroot()]
        self.assertIn("softmax" + HOSTILE, suites)

    def test_an_empty_interrupted_run_says_so(self) -> None:
        self.report.update(results=[], complete=False)
        self.show()
        self.assertEqual(self.text("h1"), "Incomplete")
        self.assertIn("no results", self.text(".remarks"))


if __name__ == "__main__":
    browser = shutil.which("chromium")
    if browser is None:
        print("skipped: chromium is not installed (Debian: chromium)")
        sys.exit(SKIPPED)
    PageTest.program, PageTest.warpcheck = browser, sys.argv.pop(1)
    unittest.main()
