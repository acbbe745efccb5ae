//! Each program in `programs` starts with its cases, one a line: a verdict, then options as the
//! command line spells them. Every exact strategy must give that verdict.

use presv_explore::{Options, Verdict};

use crate::{EXACT, explore, parse};

const VERDICTS: [Verdict; 6] = [
    Verdict::Pass,
    Verdict::Violation,
    Verdict::Deadlock,
    Verdict::Race,
    Verdict::NotSerializable,
    Verdict::Incomplete,
];

fn apply(flag: &str, options: &mut Options) {
    match flag.split_once('=') {
        Some(("--threads", size)) => options.team_sizes = vec![size.parse().unwrap()],
        None if flag == "--serializable" => options.serializable = true,
        None if flag == "--no-spurious-wakeups" => options.spurious_wakeups = false,
        _ => assert!(flag.starts_with("-D"), "{flag}"),
    }
}

#[test]
fn every_case_gets_its_verdict_under_every_exact_strategy() {
    let mut wrong = Vec::new();
    for entry in std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/programs")).unwrap() {
        let path = entry.unwrap().path();
        let text = std::fs::read_to_string(&path).unwrap();
        let cases = text.lines().map_while(|line| {
            let (word, flags) =
                line.strip_prefix("// ").map(|case| case.split_once(' ').unwrap_or((case, "")))?;
            Some((VERDICTS.into_iter().find(|verdict| verdict.name() == word)?, flags))
        });
        let cases: Vec<_> = cases.collect();
        assert!(!cases.is_empty(), "{} has no case", path.display());
        for (expected, flags) in cases {
            let defines: Vec<_> =
                flags.split_whitespace().filter_map(|flag| flag.strip_prefix("-D")).collect();
            let program = parse(&text, &defines);
            for (strategy, symmetry) in EXACT {
                let result = explore(&program, |options| {
                    flags.split_whitespace().for_each(|flag| apply(flag, options));
                    (options.strategy, options.symmetry) = (strategy, symmetry);
                    options.minimise = (strategy, symmetry) == EXACT[5];
                });
                if result.verdict != expected {
                    wrong.push(format!(
                        "{} {flags}, {strategy:?}, symmetry {symmetry}: {}",
                        path.display(),
                        result.message
                    ));
                }
            }
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}
