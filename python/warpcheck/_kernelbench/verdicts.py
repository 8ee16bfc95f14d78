"""What is said of an answer."""

import enum
from dataclasses import dataclass, field
from typing import Any

Data = dict[str, Any]

#: Of a JSON line, and of what a batch keeps to resume from.
SCHEMA_VERSION = 1


class Verdict(str, enum.Enum):
    """Where several apply, the first counts."""

    UNSAFE = "unsafe"
    WRONG = "wrong"
    IMPRECISE = "imprecise"
    WRONG_AT_OTHER_SHAPES = "wrong_at_other_shapes"
    NO_KERNEL = "no_kernel"
    NOT_CHECKED = "not_checked"
    CONFORMS = "conforms"


@dataclass
class Judgement:
    verdict: Verdict
    reason: str = ""
    facts: Data = field(default_factory=dict)  #: The other members of its line.
    reports: list[Data] = field(default_factory=list)
