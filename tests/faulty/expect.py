"""Runs warpcheck on one library, and fails unless it reaches the expected verdict."""

import argparse
import json
import re
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

SKIP = 77


class Unexpected(Exception):
    """warpcheck did not do what the table says."""


class NoGpu(Exception):
    """The test needs a GPU, and the machine has none."""


def require(condition: bool, complaint: str) -> None:
    if not condition:
        raise Unexpected(complaint)


def warpcheck(args: argparse.Namespace, status: int, *words: str | Path) -> str:
    """Runs one command, requires its exit status, and returns its stderr."""
    command = [args.warpcheck, *map(str, words), "--device", args.device]
    if words[0] == "check" and args.device == "cuda":
        command += ["--skip-status", str(SKIP)]
    print("$", shlex.join(command), flush=True)
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    output = done.stdout + done.stderr
    print(output, flush=True)
    if done.returncode == SKIP:
        raise NoGpu
    # Where the shipped kernel is to pass a huge case, emu may be unable to sample its grid.
    if words[0] == "replay" and status == 0 and "emu cannot sample" in done.stderr:
        return done.stderr
    require(done.returncode == status, f"exit status {done.returncode}, expected {status}")
    return done.stderr


def caught(args: argparse.Namespace) -> None:
    """The property fails and shrinks, and its case convicts this library and no other."""
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder)
        selection = [args.operator, "--property", args.property, "--profile", "standard"]
        warpcheck(
            args, 1, "check", *selection, "--impl", args.library, "--jobs", "1", "--report", report
        )
        results = [
            result
            for result in json.loads((report / "report.json").read_text())["results"]
            if (result["operator"], result["property"]) == (args.operator, args.property)
        ]
        statuses = [result["status"] for result in results]
        require(statuses == ["fail"], f"the report holds {statuses}, expected one failure")

        counterexample = results[0]["counterexample"]
        case = report / counterexample["file"]
        warpcheck(args, 1, "replay", case, "--impl", args.library)
        warpcheck(args, 0, "replay", case)

        sizes = [f"{name}={size}" for name, size in counterexample["sizes"].items()]
        require(set(args.sizes) <= set(sizes), f"shrunk to {sizes}, expected {args.sizes}")


def refused(args: argparse.Namespace) -> None:
    """The library cannot be checked, and one line says why."""
    lines = warpcheck(args, args.status, "check", "--impl", args.library).splitlines()
    require(len(lines) == 1, f"{len(lines)} lines on stderr, expected one")
    reason = lines[0].replace(args.library, "")
    require(re.search(args.pattern, reason) is not None, f"the line lacks /{args.pattern}/")


def conforms(args: argparse.Namespace) -> None:
    """The library passes."""
    warpcheck(args, 0, "check", "--impl", args.library)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("warpcheck")
    parser.add_argument("library")
    parser.add_argument("device", choices=["emu", "cuda"])
    verdicts = parser.add_subparsers(required=True)
    parsers = {}
    for expect in (caught, refused, conforms):
        parsers[expect] = verdicts.add_parser(expect.__name__, help=expect.__doc__)
        parsers[expect].set_defaults(expect=expect)
    parsers[caught].add_argument("operator")
    parsers[caught].add_argument("property")
    parsers[caught].add_argument("sizes", nargs="*", metavar="size=N")
    parsers[refused].add_argument("status", type=int)
    parsers[refused].add_argument("pattern")
    return parser.parse_args()


def main() -> int:
    args = parse_arguments()
    try:
        args.expect(args)
    except NoGpu:
        return SKIP
    except Unexpected as complaint:
        print(f"unexpected: {complaint}", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
