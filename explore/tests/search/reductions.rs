//! Holds every reduction to plain search on random programs. `PRESV_SEEDS=N` tries more of them.

use std::cell::Cell;

use presv_explore::{Options, Strategy, Verdict};
use proptest::prelude::any;
use proptest::test_runner::{Config, RngAlgorithm, TestRng, TestRunner};

use crate::random::{Family, program};
use crate::{EXACT, explore, parse};

/// A program with more states is passed over.
const MOST_STATES: u64 = 4_000;

fn check(family: Family, serializable: bool) {
    let seeds = std::env::var("PRESV_SEEDS").map_or(40, |seeds| seeds.parse().unwrap());
    let (passed, failed) = (Cell::new(0), Cell::new(0));
    let config = Config { cases: seeds, max_shrink_iters: 0, failure_persistence: None, ..Config::default() };
    let mut runner = TestRunner::new_with_rng(config, TestRng::deterministic_rng(RngAlgorithm::ChaCha));
    let outcome = runner.run(&any::<u64>(), |seed| {
        let text = program(family, seed);
        let parsed = parse(&text, &[]);
        let run = |choose: &dyn Fn(&mut Options)| {
            explore(&parsed, |options| {
                (options.serializable, options.minimise) = (serializable, false);
                options.most_states = 50 * MOST_STATES;
                choose(options);
            })
        };
        let plain = run(&|options| {
            (options.strategy, options.symmetry, options.most_states) = (Strategy::Dfs, false, MOST_STATES)
        });
        if plain.verdict == Verdict::Incomplete {
            assert!(plain.message.contains("the limit of"), "seed {seed}: {}\n{text}", plain.message);
            return Ok(());
        }
        let passes = plain.verdict == Verdict::Pass;
        (if passes { &passed } else { &failed }).update(|count| count + 1);
        // Where several kinds of fault are possible, each search reports the first that it meets.
        let agrees = |verdict| match family {
            Family::Mixed | Family::Team if !passes => {
                !matches!(verdict, Verdict::Pass | Verdict::Incomplete)
            }
            _ => verdict == plain.verdict,
        };
        for (strategy, symmetry) in &EXACT[1..] {
            let reduced = run(&|options| {
                (options.strategy, options.symmetry) = (*strategy, *symmetry);
                options.minimise = seed % 4 == 0 && (*strategy, *symmetry) == EXACT[5];
            });
            let context = format!("seed {seed}, {strategy:?}, symmetry {symmetry}");
            assert!(agrees(reduced.verdict), "{context}: {}, but {}\n{text}", reduced.message, plain.message);
            assert!(
                !passes || *symmetry || reduced.statistics.states <= plain.statistics.states,
                "{context}\n{text}"
            );
        }
        let bitstate = run(&|options| (options.strategy, options.memory) = (Strategy::Bitstate, 16 << 20));
        let bounded = run(&|options| options.context_bound = Some(1));
        assert_ne!(bitstate.verdict, Verdict::Pass);
        for partial in [bitstate, bounded] {
            let is_cut = partial.verdict == Verdict::Incomplete && !partial.message.contains("replay");
            assert!(
                is_cut || agrees(partial.verdict),
                "seed {seed}: {}, but {}\n{text}",
                partial.message,
                plain.message
            );
        }
        Ok(())
    });
    outcome.unwrap();
    let (passed, failed) = (passed.get(), failed.get());
    assert!(20 * passed.min(failed) >= seeds, "{passed} programs pass and {failed} fail");
}

#[test]
fn assertions() {
    check(Family::Assertions, false);
}

#[test]
fn deadlocks() {
    check(Family::Deadlocks, false);
}

#[test]
fn races() {
    check(Family::Races, false);
}

#[test]
fn all_faults() {
    check(Family::Mixed, false);
}

#[test]
fn serial_orders() {
    check(Family::Mixed, true);
}

#[test]
fn teams() {
    check(Family::Team, false);
}
