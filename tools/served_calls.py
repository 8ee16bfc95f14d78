"""Prints docs/calls.md from the entry points in interposer/api. With --check, compares the two."""

import re
import sys
import textwrap
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
TOPICS = {
    "devices": "Devices and contexts",
    "memory": "Memory and pools",
    "transfers": "Copies and fills",
    "launches": "Launches and occupancy",
    "tensor_maps": "Tensor maps, on `emu:sm_90a`",
    "streams": "Streams, events and host functions",
    "graphs": "Graphs",
    "modules": "Modules, libraries and symbols",
    "lookup": "Look-up and errors",
}
# These are defined without a macro, and belong under the last topic.
PLAIN = ("api/entry.cpp", "preload/library.cpp")
HEAD = """\
# The calls that `emu` serves

<!-- Made by: python3 tools/served_calls.py > docs/calls.md -->

They are the same under `check` and [`run`](run.md). Each is also served under its per-thread-stream
name. Any other call ends in status 3, with its name.
"""


def names_in(path: str, pattern: str) -> set[str]:
    text = (ROOT / "interposer" / path).read_text()
    return {re.sub(r"_v\d$", "", name) for name in re.findall(pattern, text, re.MULTILINE)}


def section(file: str, title: str) -> str:
    names = names_in(f"api/{file}.cpp", r"^\w*ENTRY\((cu\w+)")
    if file == "lookup":
        for path in PLAIN:
            names |= names_in(path, r'^extern "C" .* (cuda\w+)\(')
    runtime = {name for name in names if name.startswith("cuda")}
    lists = (
        textwrap.fill(f"{api}: " + " ".join(f"`{name}`" for name in sorted(group)), 100)
        for api, group in (("Runtime", runtime), ("Driver", names - runtime))
        if group
    )
    return f"\n## {title}\n\n" + "\n\n".join(lists) + "\n"


def main() -> None:
    page = HEAD + "".join(section(file, title) for file, title in TOPICS.items())
    if sys.argv[1:] != ["--check"]:
        sys.stdout.write(page)
    elif page != (ROOT / "docs/calls.md").read_text():
        sys.exit("docs/calls.md is out of date: python3 tools/served_calls.py > docs/calls.md")


if __name__ == "__main__":
    main()
