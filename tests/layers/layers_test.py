"""tools/layers.py passes this tree, and finds each kind of wrong include in a small one."""

import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
HEADERS = ["core/stretch.hpp", "core/include/warpcheck/case.hpp", "support/text.hpp"]


def layers(root):
    done = subprocess.run(
        [sys.executable, ROOT / "tools/layers.py", root],
        capture_output=True,
        text=True,
        check=False,
    )
    return done.returncode, done.stdout.strip()


def layers_with(name, include):
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder)
        for path in ("docs/architecture.md", name, *HEADERS):
            (root / path).parent.mkdir(parents=True, exist_ok=True)
            (root / path).touch()
        shutil.copy(ROOT / "docs/architecture.md", root / "docs")
        (root / name).write_text(f"#include {include}\n")
        return layers(root)


class LayersTest(unittest.TestCase):
    def test_this_tree_passes(self):
        self.assertEqual(layers(ROOT), (0, ""))

    def test_a_folder_may_use_what_its_folders_use(self):
        self.assertEqual(layers_with("device/a.cpp", '"support/text.hpp"'), (0, ""))

    def test_wrong_includes_are_named(self):
        for name, include, complaint in [
            ("emulator/a.cpp", '"core/stretch.hpp"', "emulator may not use core"),
            ("emulator/a.cpp", '"../core/stretch.hpp"', "emulator may not use core"),
            ("numerics/a.hpp", "<warpcheck/case.hpp>", "numerics may not use core"),
            ("emulator/a.cpp", "<cuda_runtime_api.h>", "emulator may not use CUDA"),
            ("core/include/warpcheck/a.hpp", '"support/text.hpp"', "it is installed"),
            ("attic/a.cpp", "<vector>", "its folder has no row"),
        ]:
            with self.subTest(include):
                status, printed = layers_with(name, include)
                self.assertEqual(status, 1)
                self.assertRegex(printed, f"^{name}:.*{complaint}")


if __name__ == "__main__":
    unittest.main()
