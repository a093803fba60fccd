"""Time and memory on the oil flow data, against GPy in the same run.

    GPLVM_DATA=... ./run python benchmarks/speed.py

Every fit has a fresh process, so ours include compiling. GPy is installed into its own environment,
and gets whichever thread setting is faster for each model. Run nothing else meanwhile.
"""

import argparse
import json
import os
import subprocess
import sys
import venv
from pathlib import Path
from statistics import median

HERE = Path(__file__).parent
GPY_BOUND = 8405  # where GPy's Bayesian GPLVM converges


def measure(python: Path | str, job: str, *arguments: object, threads: int | None = None) -> dict:
    environment = os.environ | ({"OMP_NUM_THREADS": str(threads)} if threads else {})
    command = [str(python), str(HERE / "one_fit.py"), job, *map(str, arguments)]
    result = json.loads(subprocess.check_output(command, env=environment, text=True).splitlines()[-1])
    print(job, *arguments, {key: round(value, 2) for key, value in result.items()}, file=sys.stderr)
    return result


def gpy_environment() -> Path:
    python = HERE / ".peers" / "gpy" / "bin" / "python"
    if not python.exists():
        venv.create(python.parents[1], with_pip=True)
    subprocess.run([python, "-m", "pip", "install", "--quiet", "GPy", "matplotlib"], check=True)
    return python


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--gpy-python", type=Path, help="an interpreter that already has GPy")
    gpy = parser.parse_args().gpy_python or gpy_environment()

    def peer(job: str, max_iters: int) -> dict:
        threads = min({1, os.cpu_count() or 1}, key=lambda n: measure(gpy, job, 30, threads=n)["seconds"])
        return measure(gpy, job, max_iters, threads=threads)

    # Our fits go between the peer's, so that a machine whose speed drifts favours neither.
    ours, theirs = [], {}
    for seed, (name, job, max_iters) in enumerate(
        [("default", "gpy_bayesian", 1000), ("converged", "gpy_bayesian", 5000), ("exact", "gpy_exact", 1000)]
    ):
        ours.append({kind: measure(sys.executable, kind, seed) for kind in ("bayesian", "gaps", "exact")})
        theirs[name] = peer(job, max_iters)

    def typical(kind: str, key: str) -> float:
        return median(run[kind][key] for run in ours)

    print("| Task | gplvm | GPy | Ratio |\n|---|---|---|---|")
    for title, mine, other in [
        (f"Reach a bound of {GPY_BOUND}", typical("bayesian", "to_gpy_bound"), theirs["converged"]),
        ("Default Bayesian fit", typical("bayesian", "seconds"), theirs["default"]),
        ("Exact GPLVM", typical("exact", "seconds"), theirs["exact"]),
    ]:
        ratio = other["seconds"] / mine
        print(
            f"| {title} | {mine:.1f} s | {other['seconds']:.0f} s, ending at {other['objective']:.0f} | {ratio:.1f} |"
        )
    print(f"\nPeak memory: {typical('bayesian', 'megabytes'):.0f} MB; GPy {theirs['default']['megabytes']:.0f} MB")
    print(f"With 30% missing: {typical('gaps', 'seconds') / typical('bayesian', 'seconds'):.1f} times as long")


if __name__ == "__main__":
    main()
