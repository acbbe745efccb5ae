#!/usr/bin/env python3
"""Check PLuTo's output for each kernel of a PolyBench/C folder, and print a Markdown table.

A kernel X.c is checked against the X.pluto.c beside it. With --polycc, missing outputs are made first,
with PLuTo's default options. Exits 0 when every output ends in a proof or a refutation.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from dataclasses import dataclass
from pathlib import Path


@dataclass
class Result:
    verdict: str
    seconds: float
    remark: str


def run_pluto(polycc: str, source: Path) -> None:
    """Leave the output beside the source, if PLuTo accepts it. polycc litters, so it works on a copy."""
    with tempfile.TemporaryDirectory() as scratch:
        shutil.copy(source, scratch)
        if subprocess.run([polycc, source.name], cwd=scratch, capture_output=True).returncode == 0:
            shutil.copy(Path(scratch, source.stem + ".pluto.c"), source.parent)


def check(command: list[str], source: Path, output: Path) -> Result:
    started = time.perf_counter()
    run = subprocess.run(
        [*command, source.name, output.name], cwd=source.parent, capture_output=True, text=True
    )
    seconds = time.perf_counter() - started
    if not run.stdout:
        return Result("refused", seconds, run.stderr.partition("\n")[0])
    report = json.loads(run.stdout)
    remark = "" if report["verdict"] == "equivalent" else report.get("reason", report["message"])
    return Result(report["verdict"], seconds, remark)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="PolyBench/C 4.2.1, unpacked")
    parser.add_argument("kernels", nargs="*", help="check only these, such as gemm")
    parser.add_argument("--presv", default="target/release/presv", help="the binary")
    parser.add_argument("--polycc", help="PLuTo's driver")
    parser.add_argument("--timeout", default="30", help="seconds for each kernel")
    options = parser.parse_args()

    def located(program: str) -> str:
        return os.path.abspath(shutil.which(program) or parser.error(f"cannot run {program}"))

    sources = [path for path in options.folder.rglob("*.c") if path.stem == path.parent.name]
    sources = [path for path in sources if path.stem in options.kernels or not options.kernels]
    if not sources:
        parser.error(f"{options.folder} holds no such kernels")
    headers = str(options.folder.resolve() / "utilities")
    command = [located(options.presv), "check", "--json", "--timeout", options.timeout, "-I", headers]

    print("| Kernel | Output, KB | Verdict | Seconds | Finding |\n|---|---:|---|---:|---|")
    verdicts: Counter[str] = Counter()
    for source in sorted(sources, key=lambda path: path.stem):
        output = source.with_suffix(".pluto.c")
        if options.polycc and not output.exists():
            run_pluto(located(options.polycc), source)
        if not output.exists():
            print(f"| {source.stem} | | | | PLuTo gives no output |")
            continue
        result = check(command, source, output)
        verdicts[result.verdict] += 1
        size, remark = output.stat().st_size / 1000, result.remark.replace("|", "\\|")
        print(
            f"| {source.stem} | {size:.0f} | {result.verdict} | {result.seconds:.2f} | {remark} |", flush=True
        )

    counts = ", ".join(f"{count} {verdict}" for verdict, count in verdicts.most_common())
    print(f"\nOf {verdicts.total()} outputs: {counts}.")
    return 0 if verdicts and not verdicts["unknown"] + verdicts["refused"] else 1


if __name__ == "__main__":
    sys.exit(main())
