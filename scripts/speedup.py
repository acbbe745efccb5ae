#!/usr/bin/env python3
"""Parallelise three kernels with presv, and time them against the originals. Run it on a quiet machine.

Prints a Markdown table. Exits 1 if a kernel gets no directive or its bits change.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Kernel:
    name: str
    size: int
    body: str


KERNELS = [
    Kernel(
        "matrix product",
        900,
        """
  for (i = 0; i < n; i++)
    for (k = 0; k < n; k++)
      for (j = 0; j < n; j++)
        c[i][j] += a[i][k] * b[k][j];""",
    ),
    Kernel(
        "Jacobi stencil, n steps",
        600,
        """
  for (k = 0; k < n; k++) {
    for (i = 1; i < n - 1; i++)
      for (j = 1; j < n - 1; j++)
        b[i][j] = 0.25 * (c[i - 1][j] + c[i + 1][j] + c[i][j - 1] + c[i][j + 1]);
    for (i = 1; i < n - 1; i++)
      for (j = 1; j < n - 1; j++)
        c[i][j] = 0.25 * (b[i - 1][j] + b[i + 1][j] + b[i][j - 1] + b[i][j + 1]);
  }""",
    ),
    Kernel(
        "Gaussian elimination",
        1200,
        """
  for (k = 0; k < n; k++)
    for (i = k + 1; i < n; i++) {
      c[i][k] = c[i][k] / c[k][k];
      for (j = k + 1; j < n; j++)
        c[i][j] -= c[i][k] * c[k][j];
    }""",
    ),
]

HEAD = "void kernel(int n, double a[n][n], double b[n][n], double c[n][n])"
DRIVER = (
    "#include <omp.h>\n#include <stdio.h>\n#include <stdlib.h>\n"
    + HEAD
    + r""";
int main(int argc, char **argv) {
  int n = argc > 1 ? atoi(argv[1]) : 1;
  size_t cells = (size_t)n * n;
  double *data = malloc(3 * cells * sizeof *data);
  for (size_t i = 0; i < 3 * cells; i++)
    data[i] = i * 7 % 101 / 101.0 + (i % cells % (n + 1) == 0 ? n : 0);
  double started = omp_get_wtime();
  kernel(n, (void *)data, (void *)(data + cells), (void *)(data + 2 * cells));
  double seconds = omp_get_wtime() - started;
  unsigned long hash = 0;
  for (size_t i = 0; i < 3 * cells * sizeof *data; i++)
    hash = hash * 1000003 + ((unsigned char *)data)[i];
  printf("%f %lx\n", seconds, hash);
}
"""
)


def best_run(source: Path, size: int, threads: int, runs: int) -> tuple[float, set[str]]:
    """The shortest time, and the hashes of the arrays after each run."""
    program = source.with_suffix("")
    driver = source.with_name("driver.c")
    subprocess.run(["cc", "-O2", "-fopenmp", "-ffp-contract=off", source, driver, "-o", program], check=True)
    environment = {**os.environ, "OMP_NUM_THREADS": str(threads)}
    lines = [
        subprocess.check_output([program, str(size)], env=environment, text=True).split() for _ in range(runs)
    ]
    return min(float(line[0]) for line in lines), {line[1] for line in lines}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bin", type=Path, default=Path("target/release/presv"))
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--runs", type=int, default=15, help="the shortest of this many counts")
    options = parser.parse_args()
    if not options.bin.is_file():
        parser.error(f"{options.bin} is missing: build it, or give --bin")
    print(f"| Kernel | n | Original | On 1 thread | On {options.threads} threads | Speed-up |")
    print("|---|--:|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        original, parallel = Path(folder, "original.c"), Path(folder, "parallel.c")
        Path(folder, "driver.c").write_text(DRIVER)
        for kernel in KERNELS:
            original.write_text(f"{HEAD} {{\n  int i, j, k;{kernel.body}\n}}\n")
            command = [options.bin, "parallelize", "--no-alias", original, "-o", parallel]
            run = subprocess.run(command, capture_output=True, text=True, check=False)
            if run.returncode != 0 or "#pragma omp" not in parallel.read_text():
                print(f"{kernel.name} got no directive:\n{run.stderr}", file=sys.stderr)
                return 1
            before, expected = best_run(original, kernel.size, 1, options.runs)
            # A directive also changes the code that the compiler makes, which one thread shows.
            alone, _ = best_run(parallel, kernel.size, 1, options.runs)
            after, found = best_run(parallel, kernel.size, options.threads, options.runs)
            if found != expected:
                print(f"{kernel.name} gives other bits in parallel", file=sys.stderr)
                return 1
            times = " | ".join(f"{seconds:.3f} s" for seconds in (before, alone, after))
            print(f"| {kernel.name} | {kernel.size} | {times} | {before / after:.2f} |")
    return 0


if __name__ == "__main__":
    sys.exit(main())
