//! What format version 1 wrote still opens, and each of its fields is still written.
//!
//! The files of `tests/saved/version-1` come from the first release, and must not be written anew.

use std::collections::BTreeSet;
use std::fs;

use serde_json::Value;

use crate::common::{Scratch, repository};

fn saved() -> Scratch {
    let scratch = Scratch::with(&[]);
    for entry in fs::read_dir(repository("tests/saved/version-1")).unwrap().map(Result::unwrap) {
        scratch.write(entry.file_name().to_str().unwrap(), fs::read(entry.path()).unwrap());
    }
    scratch
}

/// The path to each value that is not null, with its kind. The objects of a list share a path.
fn fields(value: &Value, path: &str) -> BTreeSet<String> {
    match value {
        Value::Object(members) => {
            members.iter().flat_map(|(name, it)| fields(it, &format!("{path}.{name}"))).collect()
        }
        Value::Array(items) => {
            let objects = items.iter().filter(|it| it.is_object());
            objects.flat_map(|it| fields(it, &format!("{path}[]"))).chain([format!("{path}: list")]).collect()
        }
        Value::Null => BTreeSet::new(),
        _ => BTreeSet::from([format!("{path}: {:?}", std::mem::discriminant(value))]),
    }
}

#[track_caller]
fn has_all_fields_of(scratch: &Scratch, name: &str, now: &Value) {
    let before: Value = serde_json::from_str(&scratch.read(name)).unwrap();
    assert_eq!(&fields(&before, "") - &fields(now, ""), BTreeSet::new(), "{name}");
    assert_eq!([&now["format_version"], &now["verdict"]], [&before["format_version"], &before["verdict"]]);
}

#[test]
fn schedules_replay_to_the_same_fault() {
    let scratch = saved();
    for name in ["peterson_turn_first", "lock_order", "omp_counter", "transfer"] {
        let [source, schedule, result] =
            ["c", "schedule.json", "result.json"].map(|end| format!("{name}.{end}"));
        let now = scratch.presv(&["explore", &source, "-DGAP", "--replay", &schedule, "--json"]).json();
        has_all_fields_of(&scratch, &result, &now);
        assert!(scratch.read(&result).contains(&now["message"].to_string()), "{}", now["message"]);
    }
}

#[test]
fn three_address_code_is_equivalent_to_its_source() {
    assert_eq!(saved().presv(&["check", "sum.c", "sum.tac"]).code, 0);
}

#[test]
fn models_keep_their_fields() {
    let scratch = saved();
    for kind in ["cfg", "ddg", "pres", "fsmd"] {
        let now = scratch.presv(&["model", "sum.c", "--kind", kind, "--json"]).json();
        has_all_fields_of(&scratch, &format!("sum.{kind}.json"), &now);
    }
}

#[test]
fn results_and_obligations_keep_their_fields() {
    let scratch = saved();
    for name in ["sum.fault", "sum.reversed"] {
        let now =
            scratch.presv(&["check", "sum.c", &format!("{name}.c"), "--json", "--obligations", "proof"]);
        has_all_fields_of(&scratch, &format!("{name}.json"), &now.json());
    }
    let index = serde_json::from_str(&scratch.read("proof/index.json")).unwrap();
    has_all_fields_of(&scratch, "sum.obligations.json", &index);
}
