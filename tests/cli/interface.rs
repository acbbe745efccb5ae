//! What counts beside the code of the functions: layout, linkage, attributes, orders and dialects.

use crate::{check, run};

#[test]
fn each_labelled_change_gets_its_verdict() {
    let cases =
        include_str!("interface.txt").lines().filter(|line| !line.is_empty() && !line.starts_with('#'));
    let faults: Vec<_> = cases.filter_map(|case| Some(format!("{case}\n  {}", fault(case)?))).collect();
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn a_proof_names_the_features_that_are_newly_needed() {
    let code = |features| format!("__attribute__((target(\"{features}\"))) int f(int x) {{ return x; }}");
    let result = check(&code("sse4.2"), &code("sse4.2,avx2"), &[], "equivalent");
    assert!(result["assumptions"].to_string().contains("the processor has avx2,"), "{result}");
}

fn fault(case: &str) -> Option<String> {
    let (head, text) = case.split_once(" : ").unwrap();
    let (flags, verdicts): (Vec<_>, Vec<_>) = head.split(' ').partition(|word| word.starts_with("--"));
    let side = |left_out| {
        let parts = text.split('@').enumerate().filter(|(at, _)| at % 3 != left_out);
        parts.map(|(_, part)| part.replace("\\n", "\n")).collect::<String>()
    };
    let run = run(&side(2), &side(1), &flags);
    if run.code == 2 {
        return (!verdicts.contains(&"refused")).then_some(run.stderr);
    }
    let result = run.json();
    (!verdicts.iter().any(|&verdict| result["verdict"] == verdict))
        .then(|| format!("{}: {}", result["verdict"], result["message"]))
}
