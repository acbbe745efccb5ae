//! What `presv model --kind tac` prints is checked against the program that it came from.

use itertools::Itertools;

use crate::common::Scratch;
use crate::verdicts::cases;

/// A racy program prints as a racy one, so only the proved pairs take part.
fn check(suite: &str) {
    let proved = cases(suite).into_iter().filter(|case| case.expected == ["equivalent"]);
    let mut faults = Vec::new();
    for path in proved.flat_map(|case| [case.original, case.transformed]).unique() {
        let (scratch, path) = (Scratch::with(&[]), path.to_str().unwrap());
        assert_eq!(scratch.presv(&["model", path, "--kind", "tac", "-o", "printed.tac"]).code, 0, "{path}");
        let run = scratch.presv(&["check", path, "printed.tac", "--timeout", "120"]);
        faults.extend((run.code != 0).then(|| format!("{path}\n{}{}", run.stdout, run.stderr)));
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn scalar_programs() {
    ["paper", "scalar", "gimple"].into_iter().for_each(check);
}

#[test]
fn array_programs() {
    ["pluto", "mixed"].into_iter().for_each(check);
}
