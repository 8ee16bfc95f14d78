"""Holds every include to the table of folders in docs/architecture.md. Usage: layers.py [ROOT]"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

ROW = re.compile(r"^\| `(\w+)/` \|.*\|(.*)\|$", re.MULTILINE)
INCLUDE = re.compile(r'^\s*#\s*include\s*[<"]([^>"]+)[>"]')
CUDA_HEADER = re.compile(r"cuda[\w/]*(\.h)?|driver_types\.h")
SUFFIXES = {".c", ".h", ".cpp", ".hpp", ".cu", ".cuh"}
# These may use anything.
OUTSIDE = ("tests", "examples")


def read_layers(root: Path) -> dict[str, set[str]]:
    """Each folder, with all that it may use, itself included."""
    rows = ROW.findall((root / "docs/architecture.md").read_text(encoding="utf-8"))
    layers = {"CUDA": {"CUDA"}}
    for folder, cell in rows:
        named = re.findall(r"`(\w+)`", cell)
        for name in named:
            if name not in layers:
                sys.exit(f"layers: {folder}/ may use {name}, which must then stand above it")
        layers[folder] = {folder}.union(*(layers[name] for name in named))
    return layers


def sources(root: Path) -> list[Path]:
    folders = [
        folder
        for folder in root.iterdir()
        if folder.name not in OUTSIDE and not folder.name.startswith((".", "build"))
    ]
    return sorted(path for top in folders for path in top.rglob("*") if path.suffix in SUFFIXES)


def violations(root: Path) -> Iterator[str]:
    layers, files = read_layers(root), sources(root)
    installed = {path for path in files if "include" in path.relative_to(root).parts}
    search = [root, *{path.parent.parent for path in installed}]
    for path in files:
        name = path.relative_to(root)
        if name.parts[0] not in layers:
            yield f"{name}: its folder has no row in docs/architecture.md"
            continue
        for number, line in enumerate(path.read_text(encoding="utf-8").splitlines(), 1):
            if (match := INCLUDE.match(line)) is None:
                continue
            places = (Path(folder, match[1]).resolve() for folder in (path.parent, *search))
            header = next((place for place in places if place.is_file()), None)
            if header is not None and header.is_relative_to(root):
                used = header.relative_to(root).parts[0]
            elif CUDA_HEADER.fullmatch(match[1]):
                used = "CUDA"
            else:
                continue
            if used not in layers[name.parts[0]]:
                yield f"{name}:{number}: {name.parts[0]} may not use {used} ({match[1]})"
            elif path in installed and header is not None and header not in installed:
                yield f"{name}:{number}: it is installed, and {match[1]} is not"


def main(root: Path) -> int:
    found = list(violations(root.resolve()))
    for line in found:
        print(line)
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parent.parent))
