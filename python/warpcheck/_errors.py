"""What `check` and `assert_conforms` raise."""

from typing import Any


class DoesNotConform(AssertionError):
    """The kernel is wrong. `report` has the whole run, where there was one."""

    def __init__(self, message: str, report: Any = None) -> None:
        super().__init__(message)
        self.report = report


class CannotCheck(Exception):
    """There is no verdict, which is not a pass. The message names the cause."""

    def __init__(self, message: str, report: Any = None) -> None:
        super().__init__(message)
        self.report = report


def summary_of(error: BaseException) -> str:
    """One line. A compiler's error has its cause last, below the source."""
    while error.__cause__ is not None:
        error = error.__cause__
    lines = str(error).strip().splitlines() or [""]
    line = lines[-1] if type(error).__module__.startswith("triton") else lines[0]
    return f"{type(error).__name__}: {line[:300]}".removesuffix(": ")
