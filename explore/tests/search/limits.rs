//! A search that is cut never passes, and still finds what it can reach.

use std::time::Duration;

use presv_explore::{Options, Strategy, Verdict};

use crate::{explore, load, parse};

/// One thread counts while it waits, so the states never end.
const COUNTING: &str = "#include <assert.h>\n#include <pthread.h>\n_Atomic int go, x;\n\
    void *wait(void *a) { unsigned long spins = 0; while (!go) spins++; return (void *)(spins & 1); }\n\
    void *set(void *a) { x = 1; x = 0; go = 1; return 0; }\n\
    void *watch(void *a) { assert(x < LIMIT || go); return 0; }\n\
    int main(void) { pthread_t t[3]; pthread_create(t, 0, watch, 0); pthread_create(t + 1, 0, wait, 0);\n\
    pthread_create(t + 2, 0, set, 0); for (int i = 0; i < 3; i++) pthread_join(t[i], 0); }";

#[track_caller]
fn check(program: &presv_ir::Program, choose: impl FnOnce(&mut Options), verdict: Verdict, words: &str) {
    let result = explore(program, choose);
    assert!(
        result.verdict == verdict && result.message.contains(words),
        "{:?}: {}",
        result.verdict,
        result.message
    );
}

#[test]
fn each_limit_gives_incomplete() {
    let endless = parse(COUNTING, &["LIMIT=2"]);
    check(
        &endless,
        |options| options.timeout = Duration::from_millis(50),
        Verdict::Incomplete,
        "time ran out",
    );
    check(&endless, |options| options.memory = 1 << 20, Verdict::Incomplete, "1 MiB");
    check(&endless, |options| options.most_states = 1000, Verdict::Incomplete, "1000 states");
    let one_long_step = parse(
        "int main(void) { unsigned long n = 1;\n#pragma omp simd\nfor (int i = 0; i < 2; i++) for (unsigned long k = 1; k; k++); }",
        &[],
    );
    check(
        &one_long_step,
        |options| options.timeout = Duration::from_millis(50),
        Verdict::Incomplete,
        "time ran out",
    );
    check(
        &parse("int f(int n) { return f(n); } int main(void) { return f(1); }", &[]),
        |_| (),
        Verdict::Incomplete,
        "calls nest",
    );
    let many = "#include <pthread.h>\nvoid *f(void *a) { return 0; } int main(void) { pthread_t t; for (;;) pthread_create(&t, 0, f, 0); }";
    check(&parse(many, &[]), |_| (), Verdict::Incomplete, "64 threads");
}

#[test]
fn a_short_fault_is_found_beside_an_endless_branch() {
    for strategy in [Strategy::Dfs, Strategy::Dpor] {
        let choose = |options: &mut Options| (options.strategy, options.most_states) = (strategy, 5000);
        check(&parse(COUNTING, &["LIMIT=1"]), choose, Verdict::Violation, "assertion");
    }
}

#[test]
fn a_context_bound_passes_only_when_it_cuts_nothing() {
    let bound = |bound| move |options: &mut Options| options.context_bound = Some(bound);
    check(&load("lost_update", &[]), bound(0), Verdict::Incomplete, "at most 0 preemptions");
    check(&load("lost_update", &[]), bound(1), Verdict::Violation, "count == 2");
    check(&load("peterson", &[]), bound(1), Verdict::Incomplete, "at most 1 preemptions");
    check(&load("peterson", &[]), bound(100), Verdict::Pass, "");
    check(&load("forever", &["NO_TURN"]), bound(1), Verdict::Deadlock, "spins");
}

#[test]
fn bitstate_refutes_and_estimates_its_coverage() {
    let bitstate = |options: &mut Options| options.strategy = Strategy::Bitstate;
    check(&load("peterson_turn_first", &[]), bitstate, Verdict::Violation, "inside == 1");
    check(&load("forever", &["NO_TURN"]), bitstate, Verdict::Deadlock, "spins");
    let exact = explore(&load("dekker", &[]), |options| {
        (options.strategy, options.symmetry) = (Strategy::Dfs, false)
    });
    let hashed = explore(&load("dekker", &[]), bitstate);
    assert_eq!((hashed.verdict, hashed.statistics.states), (Verdict::Incomplete, exact.statistics.states));
    assert!(hashed.statistics.coverage.is_some_and(|coverage| (0.9999..=1.0).contains(&coverage)));
}

#[test]
fn each_reduction_saves_states() {
    let states = |name, defines, strategy, symmetry| {
        explore(&load(name, defines), |options| (options.strategy, options.symmetry) = (strategy, symmetry))
            .statistics
            .states
    };
    let table = &["N=3", "ORDERED"][..];
    let [plain, by_text, by_runs] = [Strategy::Dfs, Strategy::StaticPor, Strategy::Dpor]
        .map(|strategy| states("philosophers", table, strategy, false));
    assert!(by_runs < by_text && by_text < plain, "{plain} {by_text} {by_runs}");
    assert!(
        5 * states("spin_lock", &["TAKE=memory_order_seq_cst"], Strategy::Dfs, true)
            < states("spin_lock", &["TAKE=memory_order_seq_cst"], Strategy::Dfs, false)
    );
}

#[test]
fn a_pass_names_the_team_sizes_that_it_covers() {
    let about_teams = |name, defines| {
        explore(&load(name, defines), |_| ())
            .assumptions
            .into_iter()
            .find(|assumption| assumption.contains("teams"))
    };
    assert_eq!(
        about_teams("omp_counter", &["GUARD=atomic"]).unwrap(),
        "OpenMP teams that state no size have 1, 2 or 3 threads"
    );
    assert_eq!(about_teams("omp_counter", &["CLAUSES=reduction(+:sum)"]), None);
}

#[test]
fn a_search_for_races_alone_goes_past_other_faults() {
    let verdict = |name, defines| explore(&load(name, defines), |options| options.races_only = true).verdict;
    assert_eq!(verdict("omp_forever", &[]), Verdict::Pass);
    assert_eq!(verdict("omp_forever", &["LATE_FLAG"]), Verdict::Race);
    assert_eq!(verdict("lost_update", &[]), Verdict::Incomplete);
}
