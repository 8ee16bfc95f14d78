"""Options for the checks of a pytest session, and one report of them all."""

from collections.abc import Generator
from pathlib import Path
from typing import Any

import pytest

from warpcheck import _defaults
from warpcheck._errors import CannotCheck


def pytest_addoption(parser: pytest.Parser) -> None:
    add = parser.getgroup("warpcheck").addoption
    add("--warpcheck-device", metavar="DEVICE", help="auto, emu, emu:TARGET, cuda or cuda:N")
    add("--warpcheck-profile", choices=["quick", "standard", "nightly"], help="how hard to look")
    add("--warpcheck-seed", type=int, metavar="N", help="decides the cases")
    add("--warpcheck-report", metavar="DIR", help="write one report of all checks there")
    add("--warpcheck-waivers", metavar="FILE", help="known problems")
    add("--warpcheck-mutants", type=int, metavar="N", help="score each check on N planted faults")
    add(
        "--warpcheck-allow-unchecked",
        action="store_true",
        help="skip a test whose check has no verdict, where it would fail",
    )


def pytest_configure(config: pytest.Config) -> None:
    config.pluginmanager.register(_Checks(config))


class _Checks:
    def __init__(self, config: pytest.Config) -> None:
        self._options = {
            key: value
            for key in ("device", "profile", "seed", "mutants")
            if (value := config.getoption(f"warpcheck_{key}")) is not None
        }
        # A test may change the directory.
        for key, option in (("folder", "warpcheck_report"), ("waivers", "warpcheck_waivers")):
            if path := config.getoption(option):
                self._options[key] = str(config.invocation_params.dir / path)
        self._is_xdist_worker = hasattr(config, "workerinput")
        if self._is_xdist_worker:
            self._options["jobs"] = 1
        self._allows_unchecked = config.getoption("warpcheck_allow_unchecked")
        self._folder = None if self._is_xdist_worker else self._options.get("folder")
        self._reports: list[dict[str, Any]] = []
        self._unsent = 0

    def pytest_sessionstart(self) -> None:
        if self._folder:
            from warpcheck._report import clear

            clear(self._folder)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, object, object]:
        file, _, test = item.nodeid.partition("::")
        name = ".".join([*Path(file).with_suffix("").parts, *test.split("::")])
        _defaults.of_test, self._unsent = _defaults.Defaults(test=name, **self._options), 0
        try:
            return (yield)
        finally:
            _defaults.of_test = None

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self) -> Generator[None, None, None]:
        __tracebackhide__ = True
        try:
            return (yield)
        except CannotCheck as error:
            if self._allows_unchecked:
                pytest.skip(str(error))
            raise

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(self) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        made = _defaults.current().reports
        if made[self._unsent :]:
            vars(report)["warpcheck"] = made[self._unsent :]  # xdist carries it across.
        self._unsent = len(made)
        return report

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self._reports += vars(report).get("warpcheck", [])

    def pytest_sessionfinish(self, session: pytest.Session, exitstatus: int) -> None:
        if self._folder:
            from warpcheck._report import joined

            report = joined(self._reports)
            ended = exitstatus in (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED)
            report.data["complete"] = ended and not session.shouldfail
            report.write(self._folder)

    def pytest_terminal_summary(self, terminalreporter: Any, config: pytest.Config) -> None:
        if not self._reports:
            return
        from warpcheck._report import joined

        report = joined(self._reports)
        terminalreporter.section("warpcheck")
        lines = [report.headline(), *report.score(), *report.warnings()]
        if config.get_verbosity() > 0:
            lines += report.caveats()
        elif report.caveats():
            lines.append("-v lists what was not checked")
        for line in lines + ([f"report: {self._folder}"] if self._folder else []):
            terminalreporter.write_line(line)
