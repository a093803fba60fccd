"""Fits in processes of their own, and peers in environments of their own."""

import json
import os
import subprocess
import sys
import venv
from pathlib import Path

HERE = Path(__file__).parent


def measure(python: Path | str, script: str, *arguments: object, threads: int | None = None) -> dict:
    """The JSON that a script prints last."""
    variables = os.environ | ({"OMP_NUM_THREADS": str(threads)} if threads else {})
    command = [str(python), str(HERE / script), *map(str, arguments)]
    result = json.loads(subprocess.check_output(command, env=variables, text=True).splitlines()[-1])
    print(*arguments, {key: round(value, 2) for key, value in result.items()}, file=sys.stderr)
    return result


def best_threads(python: Path, script: str, *arguments: object) -> int:
    """One thread or all, whichever finishes this short run sooner."""
    return min({1, os.cpu_count() or 1}, key=lambda n: measure(python, script, *arguments, threads=n)["seconds"])


def environment(*packages: str) -> Path:
    """An interpreter that has these packages."""
    python = HERE / ".peers" / packages[0] / "bin" / "python"
    if not python.exists():
        venv.create(python.parents[1], with_pip=True)
    subprocess.run([python, "-m", "pip", "install", "--quiet", *packages], check=True)
    return python
