//! The speed and memory of whole `presv check` processes, as ratios measured in one run.
//!
//! It fails when a target is missed. An argument names another folder of labelled pairs.

mod programs;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, Stdio};
use std::time::{Duration, Instant};

use serde_json::Value;

const RUNS: usize = 5;

fn main() -> ExitCode {
    let folder = std::env::args().skip(1).find(|argument| !argument.starts_with('-')).map(PathBuf::from);
    let folder = folder.unwrap_or_else(|| Path::new(env!("CARGO_MANIFEST_DIR")).join("bench-programs"));
    let pairs: Vec<_> =
        ["pluto", "paper"].iter().flat_map(|suite| equivalent_pairs(&folder.join(suite))).collect();
    let scratch = tempfile::tempdir().expect("a scratch folder");
    let generated = |(original, transformed): (String, String)| {
        let paths = ["a.c", "b.c"].map(|name| scratch.path().join(name));
        fs::write(&paths[0], original)
            .and_then(|()| fs::write(&paths[1], transformed))
            .expect("a scratch file");
        seconds(&mut proof(&paths))
    };

    let against_compiler = |pair: &[PathBuf; 2]| {
        let mut compile = Command::new("cc");
        compile.args(["-w", "-O2", "-fopenmp", "-c", "-o"]).arg(scratch.path().join("b.o")).arg(&pair[1]);
        seconds(&mut proof(pair)) / seconds(&mut compile)
    };
    let ratios: Vec<_> = pairs.iter().map(against_compiler).collect();
    let worst = ratios.iter().copied().fold(0.0, f64::max);
    let growth = |program: fn(usize) -> (String, String), small, large| {
        generated(program(large)) / generated(program(small))
    };
    let figures = [
        (format!("Proof over `cc -O2 -fopenmp -c`, median of {} pairs", pairs.len()), median(ratios), 0.3),
        ("The same, worst pair".to_owned(), worst, 3.0),
        (
            "Extents of 100,000 over extents of 100".to_owned(),
            growth(programs::tiled_product, 100, 100_000),
            1.5,
        ),
        (
            "Unrolled and jammed 160 times over 16 times".to_owned(),
            growth(programs::jammed_product, 16, 160),
            15.0,
        ),
        ("200 tiled nests over 20".to_owned(), growth(programs::tiled_pipeline, 20, 200), 15.0),
        (
            "Peak memory in MB, worst pair".to_owned(),
            pairs.iter().map(peak_megabytes).fold(0.0, f64::max),
            500.0,
        ),
    ];

    println!("| Figure | Measured | At most |\n|---|---:|---:|");
    for (figure, measured, target) in &figures {
        println!(
            "| {figure} | {measured:.2} | {target}{} |",
            if measured > target { " (missed)" } else { "" }
        );
    }
    ExitCode::from(u8::from(figures.iter().any(|(_, measured, target)| measured > target)))
}

/// The pairs of C files that a suite labels as equivalent without any option.
fn equivalent_pairs(suite: &Path) -> Vec<[PathBuf; 2]> {
    let mut pairs = Vec::new();
    for folder in fs::read_dir(suite).expect("a suite of pairs").flatten().map(|entry| entry.path()) {
        let labels = fs::read(folder.join("truth.json")).expect("a file of labels");
        let labels: serde_json::Map<String, Value> = serde_json::from_slice(&labels).expect("valid labels");
        let proved =
            labels.iter().filter(|(_, label)| label["expect"] == "equivalent" && label["flags"].is_null());
        pairs.extend(
            proved
                .filter(|(file, _)| file.ends_with(".c"))
                .map(|(file, _)| [folder.join("original.c"), folder.join(file)]),
        );
    }
    pairs.sort();
    pairs
}

fn proof(pair: &[PathBuf; 2]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_presv"));
    command.args(["check", "--timeout", "300"]).args(pair).stdout(Stdio::null());
    command
}

/// The median wall time of a command that must succeed. A slow one is run once.
fn seconds(command: &mut Command) -> f64 {
    let mut times = Vec::new();
    while times.len() < RUNS && times.iter().sum::<f64>() < 2.0 {
        let started = Instant::now();
        assert!(command.status().is_ok_and(|status| status.success()), "{command:?} failed");
        times.push(started.elapsed().as_secs_f64());
    }
    median(times)
}

/// The high-water mark that Linux last reported before the process ended; zero on other systems.
fn peak_megabytes(pair: &[PathBuf; 2]) -> f64 {
    let (mut child, mut peak) = (proof(pair).spawn().expect("presv starts"), 0.0);
    while child.try_wait().expect("presv can be waited for").is_none() {
        let status = fs::read_to_string(format!("/proc/{}/status", child.id())).unwrap_or_default();
        let kilobytes = status
            .lines()
            .find_map(|line| line.strip_prefix("VmHWM:")?.split_whitespace().next()?.parse().ok());
        peak = kilobytes.unwrap_or(peak);
        std::thread::sleep(Duration::from_micros(200));
    }
    peak / 1000.0
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}
