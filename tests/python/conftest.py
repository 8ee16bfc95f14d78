import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest


def run_python(folder, *arguments):
    paths = [str(Path(__file__).parent), os.environ.get("PYTHONPATH")]
    return subprocess.run(
        [sys.executable, *arguments],
        cwd=folder,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, paths))},
        text=True,
        capture_output=True,
        timeout=600,
    )


@pytest.fixture
def python(tmp_path):
    """Runs a Python of its own, in a folder with the given files."""

    def run(*arguments, **files):
        for name, text in files.items():
            (tmp_path / f"{name}.py").write_text(textwrap.dedent(text))
        return run_python(tmp_path, *arguments)

    return run
