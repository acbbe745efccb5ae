//! The race check, `presv races`, `presv parallelize` and `presv cost`.

#[path = "../common/mod.rs"]
mod common;

mod cost;
mod directives;
mod parallelize;
mod proofs;
mod races;
mod random_loops;

/// C text from a compact form, in which `@clauses@` is a line `#pragma omp clauses`.
fn with_pragmas(text: &str) -> String {
    let parts = text.split('@').enumerate();
    let code: String = parts
        .map(|(at, part)| if at % 2 == 1 { format!("\n#pragma omp {part}\n") } else { part.to_owned() })
        .collect();
    format!(
        "#include <math.h>\n#include <omp.h>\n#include <stdio.h>\n#include <stdlib.h>\n#include <string.h>\n{code}\n"
    )
}
