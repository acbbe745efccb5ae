//! Failing schedules: how short they are, and their saved form.

use presv_explore::{Error, Options, Schedule, Strategy, Verdict, explore_against, replay};

use crate::{EXACT, explore, load, parse};

#[test]
fn every_strategy_ends_with_the_shortest_schedule() {
    let cases: [(&str, &[&str], usize); 5] = [
        ("lost_update", &[], 4),
        ("peterson_turn_first", &[], 3),
        ("lock_order", &[], 2),
        ("late_race", &[], 2),
        ("forever", &["NO_TURN"], 2),
    ];
    for (name, defines, switches) in cases {
        let program = load(name, defines);
        let lengths = EXACT.into_iter().chain([(Strategy::Bitstate, false)]).map(|choice| {
            let trace =
                explore(&program, |options| (options.strategy, options.symmetry) = choice).trace.unwrap();
            (trace.switches, trace.steps, trace.minimal)
        });
        let lengths: Vec<_> = lengths.collect();
        assert!(
            lengths.iter().all(|&length| length == (switches, lengths[0].1, true)),
            "{name}: {lengths:?}"
        );
    }
}

#[test]
fn a_saved_schedule_gives_the_same_fault_again() {
    let cases: [(&str, &[&str]); 6] = [
        ("wakeup", &["CHECK=if"]),
        ("bounded_buffer", &["CHECK=while", "WAKE=pthread_cond_signal"]),
        ("spin_lock", &["KEEP"]),
        ("stack", &["FREE"]),
        ("omp_phases", &["SIZE=2"]),
        ("transfer", &["GAP"]),
    ];
    for (name, defines) in cases {
        let program = load(name, defines);
        let found = explore(&program, |options| options.serializable = name == "transfer");
        let schedule = Schedule::from_json(&found.trace.unwrap().schedule.to_json()).unwrap();
        let again = replay(&program, &schedule, &Options::default()).unwrap();
        assert_eq!((again.verdict, again.message), (found.verdict, found.message));
    }
}

#[test]
fn a_schedule_that_states_no_choices_hands_work_out_in_order() {
    let program = load("omp_order", &["GUARD=critical"]);
    let saved = explore(&program, |_| ()).trace.unwrap().schedule.to_json();
    let mut saved: serde_json::Value = serde_json::from_str(&saved).unwrap();
    let first_fields = ["format", "version", "team_size", "serializable", "runs"];
    saved.as_object_mut().unwrap().retain(|field, _| first_fields.contains(&&field[..]));
    let schedule = Schedule::from_json(&saved.to_string()).unwrap();
    assert_eq!(replay(&program, &schedule, &Options::default()).unwrap().verdict, Verdict::Violation);
}

#[test]
fn a_replay_without_a_fault_is_no_pass() {
    let saved = |runs: &str| {
        Schedule::from_json(&format!(
            r#"{{"format":"presv-schedule","version":1,"team_size":2,"serializable":false,"runs":[{runs}]}}"#
        ))
        .unwrap()
    };
    let run = |runs| replay(&load("lock_order", &[]), &saved(runs), &Options::default());
    assert_eq!(run(r#"{"thread":0,"steps":3},{"thread":1,"steps":2}"#).unwrap().verdict, Verdict::Incomplete);
    assert!(matches!(run(r#"{"thread":0,"steps":4}"#), Err(Error::Misfit { step: 4, .. })));
    assert!(matches!(run(r#"{"thread":7,"steps":1}"#), Err(Error::Misfit { step: 1, .. })));
    assert!(matches!(
        run(r#"{"thread":0,"steps":1,"choice":"spurious"}"#),
        Err(Error::Misfit { step: 1, .. })
    ));
}

#[test]
fn other_files_are_no_schedules() {
    for text in [
        "",
        "[]",
        "{}",
        r#"{"format":"presv-schedule","version":2}"#,
        r#"{"format":"presv-schedule","version":1}"#,
    ] {
        assert!(matches!(Schedule::from_json(text), Err(Error::NotASchedule(_))), "{text}");
    }
}

#[test]
fn a_long_run_is_folded_with_its_last_values() {
    let rows = explore(&load("late_race", &[]), |_| ()).trace.unwrap().rows;
    assert!(rows.len() < 70);
    assert!(rows.iter().map(|row| row.folded.unwrap_or(1)).sum::<usize>() > 2000);
    let last_warm = rows.iter().flat_map(|row| &row.changes).rfind(|change| change.name == "warm").unwrap();
    assert_eq!(last_warm.value, "499500");
}

#[test]
fn outcomes_are_compared_with_another_program() {
    let text = "int x = 1;\nint main(void) {\n#ifdef PARALLEL\n#pragma omp parallel for\n#endif\n\
                for (int i = 1; i < 3; i++) {\n#pragma omp critical\nx = FACTOR * x + i;\n} }";
    let against = |factor| {
        let [original, transformed] =
            [&[factor][..], &[factor, "PARALLEL"]].map(|defines| parse(text, defines));
        explore_against(&original, &transformed, &["x"], &Options::default()).unwrap()
    };
    let commuting = against("FACTOR=1");
    assert_eq!(commuting.verdict, Verdict::Pass, "{}", commuting.message);
    assert_eq!(against("FACTOR=2").message, "a schedule ends with x = 9, which the original cannot end with");
}

/// Each line was written by the first release, with what that made of the schedule.
#[test]
fn schedules_of_version_1_end_as_they_did() {
    for line in include_str!("version_1.jsonl").lines() {
        let saved: serde_json::Value = serde_json::from_str(line).unwrap();
        let defines: Vec<_> =
            saved["defines"].as_array().unwrap().iter().filter_map(|it| it.as_str()).collect();
        let program = load(saved["program"].as_str().unwrap(), &defines);
        let schedule = Schedule::from_json(&saved["schedule"].to_string()).unwrap();
        let again = replay(&program, &schedule, &Options::default())
            .unwrap_or_else(|error| panic!("{error}: {line}"));
        assert_eq!(again.verdict.name(), saved["verdict"], "{line}");
        assert_eq!(again.message, saved["message"], "{line}");
    }
}
