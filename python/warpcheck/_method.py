"""How a check is run, where another front end needs it otherwise than `check` does."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from warpcheck._bounded import Evaluation, evaluate


@dataclass(frozen=True)
class Method:
    evaluate: Callable[..., Evaluation] = evaluate  #: What gives the bounds.
    cases_by_property: Mapping[str, int] = field(default_factory=dict)
    excuses: bool = True  #: Whether to look for a declaration that would make a failure legal.
    shrinks: bool = True  #: It must, to find those.
    #: Whether each case that launches no kernel is declined, or only those before a first launch.
    always_launches: bool = True
