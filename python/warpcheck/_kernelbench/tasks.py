"""The answers that a command names, each with its problem."""

import ast
import csv
import hashlib
import io
import stat
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from warpcheck._outcome import name_for

_MOST_SOURCE_BYTES = 4 << 20
_MOST_LIST_BYTES = 16 << 20
_OF_A_PROBLEM = ("Model", "get_inputs", "get_init_inputs")


@dataclass(frozen=True)
class Task:
    name: str  #: Of its operator in the report, and of its folder.
    problem: Path
    answer: Path
    digest: str  #: Of both files.


def _read(path: Path, most: int) -> bytes:
    try:
        if not stat.S_ISREG(path.stat().st_mode):
            raise ValueError(f"{path}: it is no regular file")
        if path.stat().st_size > most:
            raise ValueError(f"{path}: it is larger than {most >> 20} MiB")
        return path.read_bytes()
    except OSError as error:
        raise ValueError(f"{path}: {error.strerror}") from None


def parse_problem(path: Path) -> ast.Module:
    source = _read(path, _MOST_SOURCE_BYTES)
    try:
        tree = ast.parse(source, str(path))
    except (SyntaxError, ValueError, RecursionError) as error:
        raise ValueError(f"{path}: it is not Python: {error}") from None
    defined = {getattr(statement, "name", None) for statement in tree.body}
    if missing := [name for name in _OF_A_PROBLEM if name not in defined]:
        raise ValueError(f"{path}: it is no problem file, as it defines no {', '.join(missing)}")
    return tree


def pairs_in(listing: Path) -> Iterator[tuple[Path, Path]]:
    """Of a CSV file with the columns `problem` and `answer`."""
    try:
        text = _read(listing, _MOST_LIST_BYTES).decode("utf-8-sig")
        rows = csv.reader(io.StringIO(text, newline=""), skipinitialspace=True)
        filled = ([cell.strip() for cell in row] for row in rows if "".join(row).strip())
        header = [cell.lower() for cell in next(filled, [])]
        if not {"problem", "answer"} <= set(header):
            raise ValueError(f"{listing}: its first line must name the columns problem and answer")
        for row in filled:
            cells = dict(zip(header, row, strict=False))
            if not (cells.get("problem") and cells.get("answer")):
                raise ValueError(f"{listing}:{rows.line_num}: it needs a problem and an answer")
            yield listing.parent / cells["problem"], listing.parent / cells["answer"]
    except (UnicodeDecodeError, csv.Error) as error:
        raise ValueError(f"{listing}: it is no CSV file in UTF-8: {error}") from None


def tasks_of(pairs: Sequence[tuple[Path, Path]]) -> list[Task]:
    """Every file is read now, so that a long batch does not end on a misspelt name."""
    pairs = list(dict.fromkeys(pairs))
    for problem in dict.fromkeys(problem for problem, _ in pairs):
        parse_problem(problem)
    seen: Counter[str] = Counter()
    tasks = []
    for problem, answer in pairs:
        stem = name_for(None, answer.stem)
        seen[stem] += 1
        name = stem if seen[stem] == 1 else f"{stem}.{seen[stem]}"
        while seen[stem] > 1 and name in seen:
            name += "_"
        seen[name] = max(seen[name], 1)
        contents = [_read(path, _MOST_SOURCE_BYTES) for path in (problem, answer)]
        tasks.append(
            Task(name, problem, answer, hashlib.sha256(repr(contents).encode()).hexdigest())
        )
    return tasks
