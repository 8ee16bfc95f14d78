"""How a check is named, and how it ends."""

import hashlib
import re
import warnings

from warpcheck import _defaults
from warpcheck._errors import CannotCheck, DoesNotConform
from warpcheck._report import Report

#: It is also part of a file's name.
_LONGEST_NAME = 120


def name_for(function: object, given: str | None = None) -> str:
    """Under pytest it is the test's, so that a gate can match two runs."""
    defaults = _defaults.current()
    own = getattr(function, "__name__", type(function).__name__)
    number = f".{len(defaults.reports) + 1}" if defaults.reports else ""
    whole = given or (defaults.test + number if defaults.test else own)
    name = re.sub(r"[^\w.]+", "-", whole, flags=re.ASCII).strip("-.") or "kernel"
    if len(name) <= _LONGEST_NAME and (
        whole == own or re.fullmatch(r"[\w.-]+(\[[\w.-]+\])?[.\d]*", whole, re.ASCII)
    ):
        return name
    return (
        f"{name[:_LONGEST_NAME]}-{hashlib.sha256(whole.encode(errors='replace')).hexdigest()[:8]}"
    )


def conclude(report: Report) -> Report:
    """Returns only a report that conforms."""
    __tracebackhide__ = True
    _defaults.current().reports.append(report.data)
    status = report.exit_status
    text = "\n".join([report.headline(), *report.problems()])
    if status == 1:
        raise DoesNotConform(text, report)
    if status != 0:
        raise CannotCheck(
            "\n".join([text, *([] if report.problems() else report.caveats())]), report
        )
    if report.warnings() and _defaults.of_test is None:
        warnings.warn("\n".join(report.warnings()), stacklevel=4)
    return report
