//! Generated pairs that grow in one respect, and which checker is the faster at each size.

use std::path::Path;

use itertools::Itertools;
use presv_ir::Pair;
use serde::Serialize;

use super::cases::{Case, Label};
use super::measure::Row;
use crate::exit::Failure;

/// Times that are closer than this ratio are a tie.
const TIE: f64 = 1.05;

/// Gives the two bodies of a size.
type Generator = fn(usize) -> Pair<String>;

const FAMILIES: [(&str, Generator); 2] = [("loops", loops), ("branches", branches)];

#[derive(Serialize)]
pub struct Family {
    pub name: &'static str,
    /// Those that both checkers prove.
    pub members: Vec<Member>,
}

#[derive(Serialize)]
pub struct Member {
    pub size: usize,
    /// Medians. The FSMD's has the translation in it.
    pub fsmd_ms: f64,
    pub pres_ms: f64,
    pub faster: &'static str,
}

/// Writes each family at the sizes 1, 2, 4 and so on.
pub fn write(folder: &Path, largest: usize) -> Result<Vec<Case>, Failure> {
    let sizes = std::iter::successors(Some(1), |size| Some(size * 2)).take_while(|&size| size <= largest);
    let mut cases = Vec::new();
    for ((family, bodies), size) in FAMILIES.into_iter().cartesian_product(sizes) {
        let variables = (0..size).map(|at| format!("v{at}")).collect_vec();
        let (parameters, sum) = (variables.join(", unsigned "), variables.join(" + "));
        let paths = Pair { original: "original", transformed: "transformed" }
            .map(|side| folder.join(format!("{family}-{size}-{side}.c")));
        for (path, body) in paths.as_ref().zip(bodies(size)).both() {
            let text = format!("unsigned f(int n, unsigned {parameters}) {{\n{body}\n  return {sum};\n}}\n");
            std::fs::write(path, text)
                .map_err(|error| Failure::new(format!("{}: {error}", path.display())))?;
        }
        let label = Label { expect: Some("equivalent".to_owned()), ..Label::default() };
        cases.push(Case { name: format!("{family}/{size}"), paths, label });
    }
    Ok(cases)
}

pub fn of(rows: &[Row]) -> Vec<Family> {
    let member = |family: &str, row: &Row| {
        let size = row.name.strip_prefix(family)?.strip_prefix('/')?.parse().ok()?;
        let times = row.milliseconds.as_ref().filter(|_| row.is_proved())?;
        let (fsmd_ms, pres_ms) = (times.translate.median + times.fsmd.median, times.pres.median);
        let faster = match () {
            () if fsmd_ms * TIE < pres_ms => "fsmd",
            () if pres_ms * TIE < fsmd_ms => "pres",
            () => "neither",
        };
        Some(Member { size, fsmd_ms, pres_ms, faster })
    };
    FAMILIES
        .map(|(name, _)| Family { name, members: rows.iter().filter_map(|row| member(name, row)).collect() })
        .into()
}

/// Loops that share nothing, against the same in the opposite order and with other arithmetic.
fn loops(size: usize) -> Pair<String> {
    let original =
        |at: usize| format!("  for (int i = 0; i < n; i++) v{at} = v{at} * {}u + (v{at} >> 3);", 2 * at + 3);
    let transformed =
        |at: usize| format!("  for (int i = 0; n > i; i++) v{at} += (v{at} >> 3) + v{at} * {}u;", 2 * at + 2);
    Pair {
        original: (0..size).map(original).join("\n"),
        transformed: (0..size).rev().map(transformed).join("\n"),
    }
}

/// Conditionals that share nothing, against parallel sections that each compute one arm ahead.
fn branches(size: usize) -> Pair<String> {
    let original = |at: usize| format!("  if (n > {at}) v{at} = v{at} * 3u + 1u; else v{at} = v{at} / 2u;");
    let section = |at: usize| {
        format!(
            "#pragma omp section\n    {{ unsigned half = v{at} / 2u; v{at} = n <= {at} ? half : 1u + 3u * v{at}; }}"
        )
    };
    Pair {
        original: (0..size).map(original).join("\n"),
        transformed: format!(
            "#pragma omp parallel sections\n  {{\n{}\n  }}",
            (0..size).map(section).join("\n")
        ),
    }
}
