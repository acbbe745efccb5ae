//! The differential campaign: generated pairs of programs, with the C compiler as the judge.
//!
//! Pair number k is the same in every run, so a fault can be repeated from its number. See
//! `docs/architecture.md`.

mod case;
mod dumps;
mod interpret;
mod judge;
mod native;
mod nests;
mod scalar;

use std::ops::Range;
use std::sync::Mutex;
use std::time::Duration;

use judge::Tally;

/// How many pairs share one call of the compiler.
const BATCH: u64 = 50;
/// Proofs recurse on the depth of the program.
const STACK: usize = 256 << 20;

#[test]
fn a_short_campaign_finds_no_fault() {
    let tally = campaign(0..200, Duration::from_secs(5));
    // A campaign that decides nothing finds nothing.
    assert!(
        tally.count("equivalent") >= 60 && tally.count("not-equivalent") >= 30 && tally.count("race") >= 1
    );
    assert!(tally.witnesses >= 25 && tally.runs >= 2_000);
}

#[test]
#[ignore = "long: run it with `make campaign`"]
fn a_long_campaign_finds_no_fault() {
    let setting = |name, default| std::env::var(name).map_or(default, |text| text.parse().expect(name));
    let first = setting("PRESV_CAMPAIGN_FIRST", 0);
    campaign(
        first..first + setting("PRESV_CAMPAIGN_PAIRS", 20_000),
        Duration::from_millis(setting("PRESV_CAMPAIGN_MILLISECONDS", 1_000)),
    );
}

fn campaign(numbers: Range<u64>, timeout: Duration) -> Tally {
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let jobs =
        std::env::var("PRESV_CAMPAIGN_JOBS").map_or(cores, |text| text.parse().expect("a number of jobs"));
    let (starts, total) = (Mutex::new(numbers.clone().step_by(BATCH as usize)), Mutex::new(Tally::default()));
    let work = || {
        while let Some(start) = { starts.lock().unwrap().next() } {
            let tally = judge::batch(start..numbers.end.min(start + BATCH), timeout);
            let mut total = total.lock().unwrap();
            total.add(tally);
            eprintln!("{} pairs, {} faults", total.pairs(), total.faults.len());
        }
    };
    std::thread::scope(|scope| {
        for _ in 0..jobs {
            std::thread::Builder::new().stack_size(STACK).spawn_scoped(scope, work).unwrap();
        }
    });
    let total = total.into_inner().unwrap();
    println!("{total}");
    assert!(total.faults.is_empty(), "{}", total.faults.join("\n"));
    total
}
