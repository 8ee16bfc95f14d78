"""What a test runner sets for the checks of one test. A keyword of `check` comes first."""

import os
from dataclasses import dataclass, field
from typing import Any


@dataclass
class Defaults:
    device: str = "auto"
    profile: str = field(default_factory=lambda: os.environ.get("WARPCHECK_PROFILE") or "quick")
    seed: int = 1
    jobs: int = field(default_factory=lambda: min(len(os.sched_getaffinity(0)), 4))
    waivers: str | None = None
    mutants: int | None = None  #: If set, each check that conforms is also scored on so many.
    folder: str | None = None  #: For failing cases.
    test: str | None = None  #: Names the checks.
    reports: list[dict[str, Any]] = field(default_factory=list)  #: Of the test's checks so far.


of_test: Defaults | None = None


def current() -> Defaults:
    return of_test or Defaults()
