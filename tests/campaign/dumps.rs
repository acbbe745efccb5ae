//! What `gcc -O2` makes of generated functions, as its own three-address code.

use std::path::Path;

use itertools::Itertools;

use crate::native::{compile, isolated};

/// The dump of each text, from one call of the compiler.
pub fn optimised(texts: &[&str], folder: &Path) -> Vec<String> {
    if texts.is_empty() {
        return Vec::new();
    }
    let all = texts.iter().enumerate().map(|(number, text)| isolated(text, number)).join("");
    std::fs::write(folder.join("dumped.c"), all).unwrap();
    let flags = [
        "-O2",
        "-fno-ipa-icf",
        "-fno-partial-inlining",
        "-fno-tree-vectorize",
        "-fdump-tree-optimized=dump",
        "-S",
        "dumped.c",
    ];
    compile(folder, &flags).unwrap();
    let dump = std::fs::read_to_string(folder.join("dump")).unwrap();
    let function = |number: usize| {
        let text =
            dump.split(";; Function ").find(|text| text.starts_with(&format!("f_{number}_ "))).unwrap();
        format!(";; Function {text}")
            .replace(&format!("f_{number}_"), "f")
            .replace(&format!("g_{number}_"), "g")
    };
    (0..texts.len()).map(function).collect()
}
