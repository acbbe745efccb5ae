//! Runs generated code as the C compiler makes it, a whole batch with one call of the compiler.

use std::fmt::Write;
use std::fs::File;
use std::path::Path;
use std::process::{Command, Output};

use itertools::Itertools;

use crate::case::{Input, Shape};

/// Undefined behaviour traps, except shifts into the sign bit, which GCC defines.
const SANITIZE: [&str; 2] = [
    "-fsanitize=signed-integer-overflow,shift-exponent,integer-divide-by-zero,float-cast-overflow",
    "-fsanitize-undefined-trap-on-error",
];

#[derive(Default)]
pub struct Batch {
    code: String,
    shapes: Vec<Shape>,
    requests: String,
    count: usize,
}

/// What a run left. A run that traps has none.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Native {
    pub hash: u64,
    pub raced: bool,
}

impl Batch {
    /// Adds a text that defines `f`, and gives its number.
    pub fn add(&mut self, text: &str, shape: Shape) -> usize {
        let number = self.shapes.len();
        let body = match shape {
            Shape::Scalar => {
                "g = n[4]; bits result = f(n[0], n[1], n[2], n[3], a[0]); return result * 31 + (bits)g;"
            }
            Shape::Nest { .. } => "f(n[0], n[1], a[0], a[1], a[2]); return 0;",
        };
        self.code += &isolated(
            &format!("{text}\nstatic bits call_{number}(const long long *n, void **a) {{ {body} }}"),
            number,
        );
        self.shapes.push(shape);
        number
    }

    /// Asks for a run, and gives its position among the results.
    pub fn request(&mut self, function: usize, input: &Input) -> usize {
        let (shape, integers) = (self.shapes[function], input.integers.iter().join(" "));
        let (count, cells) = shape.arrays(input);
        writeln!(
            self.requests,
            "{function} {count} {cells} {} {} {integers}",
            u8::from(shape.of_reals()),
            input.seed
        )
        .unwrap();
        self.count += 1;
        self.count - 1
    }

    pub fn run(self, folder: &Path) -> Vec<Option<Native>> {
        let entries = (0..self.shapes.len()).map(|number| format!("call_{number}, ")).join("");
        let text =
            format!("{}\n{}entry *const entries[] = {{{entries}0}};\n", include_str!("driver.c"), self.code);
        std::fs::write(folder.join("batch.c"), text).unwrap();
        std::fs::write(folder.join("requests"), self.requests).unwrap();
        compile(folder, &[&SANITIZE[..], &["batch.c", "-o", "batch"]].concat()).unwrap();
        let output = Command::new(folder.join("batch"))
            .stdin(File::open(folder.join("requests")).unwrap())
            .output()
            .unwrap();
        let parse = |line: &str| {
            line.split_once(' ')
                .map(|(hash, raced)| Native { hash: hash.parse().unwrap(), raced: raced == "1" })
        };
        let results: Vec<_> = String::from_utf8_lossy(&output.stdout).lines().map(parse).collect();
        assert_eq!(results.len(), self.count, "the batch ended early: {:?}", output.status);
        results
    }
}

/// A text whose signed arithmetic wraps.
pub fn wrapping(text: &str) -> String {
    format!("#pragma GCC push_options\n#pragma GCC optimize (\"wrapv\")\n{text}\n#pragma GCC pop_options\n")
}

/// A text under names that no other text of its batch has.
pub fn isolated(text: &str, number: usize) -> String {
    let macros = text.lines().filter_map(|line| line.strip_prefix("#define ")?.split(['(', ' ']).next());
    let undefine = macros.chain(["f", "g"]).map(|name| format!("#undef {name}\n")).join("");
    format!("#define f f_{number}_\n#define g g_{number}_\n{text}\n{undefine}")
}

/// Builds and runs `witness.c` as a user would, with more `flags`. It gives the exit status and the output.
pub fn witness(folder: &Path, flags: &[&str]) -> Result<Output, String> {
    compile(folder, &[flags, &["-fopenmp", "witness.c", "-o", "witness"]].concat())?;
    Command::new(folder.join("witness"))
        .env("ASAN_OPTIONS", "detect_leaks=0")
        .output()
        .map_err(|error| error.to_string())
}

pub fn compile(folder: &Path, arguments: &[&str]) -> Result<(), String> {
    let mut command = Command::new("cc");
    let output = command
        .current_dir(folder)
        .args(["-w", "-pipe", "-ffp-contract=off"])
        .args(arguments)
        .arg("-lm")
        .output()
        .unwrap();
    if output.status.success() { Ok(()) } else { Err(String::from_utf8_lossy(&output.stderr).into_owned()) }
}
