#!/usr/bin/env python3
"""Run `presv races` on the C programs of DataRaceBench, and compare with the labels in their names.

Exits 1 if any verdict is false. The suite is at https://github.com/LLNL/dataracebench.
"""

import argparse
import json
import re
import subprocess
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

DIRECTIVE = re.compile(r"^\s*#\s*pragma\s+omp\s+(.*)", re.MULTILINE)
PARALLEL_FOR = re.compile(r"parallel\s+for\b")
COMMENT = re.compile(r"/\*.*?\*/|//[^\n]*", re.DOTALL)


@dataclass(frozen=True)
class Result:
    name: str
    only_parallel_for: bool
    outcome: str
    verdict: str
    method: str
    message: str
    seconds: float


def judge(presv: Path, source: Path, timeout: int) -> Result:
    directives = DIRECTIVE.findall(COMMENT.sub("", source.read_text(errors="replace")))
    command = [str(presv), "races", str(source), "--json", "--timeout", str(timeout)]
    started = time.perf_counter()
    run = subprocess.run(command, capture_output=True, text=True, check=False)
    seconds = time.perf_counter() - started
    verdict, method, message = "refused", "none", run.stderr.partition("\n")[0]
    if run.returncode in (0, 1, 3) and run.stdout:
        answer = json.loads(run.stdout)
        verdict, message = answer["verdict"], answer.get("reason", answer["message"])
        method = next((it["method"] for it in answer["functions"] if it["verdict"] == verdict), "none")
    expected = "race" if source.stem.endswith("-yes") else "race-free"
    outcome = "right" if verdict == expected else "FALSE" if verdict in ("race", "race-free") else "open"
    only_parallel_for = bool(directives) and all(PARALLEL_FOR.match(it) for it in directives)
    return Result(source.name, only_parallel_for, outcome, verdict, method, message, seconds)


def summary(title: str, results: list[Result]) -> str:
    outcomes = Counter(result.outcome for result in results)
    methods = Counter(result.method for result in results if result.outcome == "right")
    by_method = ", ".join(f"{method} {count}" for method, count in methods.most_common())
    return (
        f"{title}: {len(results)} programs, {outcomes['right']} right ({by_method}), "
        f"{outcomes['open']} open, {outcomes['FALSE']} false"
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="the suite's micro-benchmarks folder")
    parser.add_argument("patterns", nargs="*", help="run only the files whose names hold one of these")
    parser.add_argument("--bin", type=Path, default=Path("target/release/presv"))
    parser.add_argument("--timeout", type=int, default=30, help="seconds for each program")
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--all", action="store_true", help="list the right verdicts too")
    options = parser.parse_intermixed_args()
    sources = sorted(options.folder.glob("DRB*.c"))
    sources = [
        it for it in sources if not options.patterns or any(part in it.name for part in options.patterns)
    ]
    if not sources:
        parser.error(f"{options.folder} holds no such DRB*.c file")
    if not options.bin.is_file():
        parser.error(f"{options.bin} is missing: build it, or give --bin")
    with ThreadPoolExecutor(options.jobs) as pool:
        results = list(pool.map(lambda source: judge(options.bin, source, options.timeout), sources))
    for result in results:
        if options.all or result.outcome != "right":
            message = result.message.replace(f"{options.folder}/{result.name}", "")[:150]
            print(f"{result.outcome:5} {result.seconds:5.2f} s  {result.name}: {result.verdict}: {message}")
    print(summary("only `parallel for`", [result for result in results if result.only_parallel_for]))
    print(summary("all", results))
    times = sorted(result.seconds for result in results)
    print(f"time: median {times[len(times) // 2]:.3f} s, longest {times[-1]:.1f} s, total {sum(times):.1f} s")
    return int(any(result.outcome == "FALSE" for result in results))


if __name__ == "__main__":
    sys.exit(main())
