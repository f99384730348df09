"""Time each command that reads films, on copies of the given films, and give its peak memory. Not for Windows.

python tools/benchmark_commands.py MODEL small.png large.png small.dcm large.dcm --films 10 1000
"""

import argparse
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from tblesion.files import write_csv

COMMANDS = {
    "screen": "screen model films --out screened",
    "evaluate": "evaluate films.csv screened --keep-seen --out evaluation",
    "calibrate": "calibrate screened/scores.csv --table films.csv --keep-seen --out calibration",
    "suggest": "suggest screened --top 10 --out suggested",
    "convert": "convert --films films --table films.csv --out truth.json",
    "audit": "audit films --table films.csv --out audit",
    "lungs": "lungs films --out masks",
    "to-png": "to-png films --out png",
}
MEGABYTE = 2**20 if sys.platform == "darwin" else 2**10  # in the units of ru_maxrss


def measure(words: list[str], folder: Path) -> str:
    start = time.perf_counter()
    with (folder / "log").open("w") as log:
        process = subprocess.Popen([sys.executable, "-m", "tblesion", *words], cwd=folder, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit((folder / "log").read_text())
    return f"{time.perf_counter() - start:.1f} s, {usage.ru_maxrss // MEGABYTE} MB"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model", type=Path)
    parser.add_argument("samples", type=Path, nargs="+", help="one film of each kind")
    parser.add_argument("--films", type=int, nargs="+", default=[10, 1000])
    parser.add_argument("--commands", nargs="+", choices=COMMANDS, default=list(COMMANDS), help="start with screen")
    options = parser.parse_args()
    print("| Films |", " | ".join(options.commands), "|")
    for sample in options.samples:
        for count in options.films:
            with TemporaryDirectory() as scratch:
                folder = Path(scratch)
                (folder / "films").mkdir()
                (folder / "model").symlink_to(options.model.resolve())
                names = [f"{number}{sample.suffix}" for number in range(count)]
                first = shutil.copyfile(sample, folder / "sample")
                for name in names:
                    (folder / "films" / name).hardlink_to(first)
                labels = [(name, "tb" if number % 2 else "normal") for number, name in enumerate(names)]
                write_csv(folder / "films.csv", ["film", "label"], labels)
                times = [measure(COMMANDS[name].split(), folder) for name in options.commands]
                print(f"| {count} x {sample.name} |", " | ".join(times), "|", flush=True)


if __name__ == "__main__":
    main()
