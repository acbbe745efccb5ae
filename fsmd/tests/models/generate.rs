//! Random C functions with branches, loops, jumps, arrays, forks and calls.
//!
//! Most runs return. Some trap and some never end, since the models must keep that too.

use rand::rngs::SmallRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};

const SCALARS: [&str; 7] = ["x", "y", "u", "v", "w", "t", "g"];
const LABELS: usize = 3;

pub fn program(seed: u64) -> String {
    let mut random = SmallRng::seed_from_u64(seed);
    let jumps = random.random_bool(0.3);
    let mut writer = Writer { random, jumps, labels: 0, counters: 0, loops: 0, forked: false };
    let body = writer.statements(3, 8);
    let spare_labels: String = (writer.labels..LABELS).map(|label| format!("L{label}:;\n")).collect();
    format!(
        "int g, h[4];\nint probe(int);\nint scanf(const char *, ...);\nvoid exit(int);\n\
         int f(int n, int x, int y, int a[n], int b[4]) {{\n\
         int u = x, v = 1, w = 2, t = y, i = 0, j = 0, budget = 6;\n{body}{spare_labels}return {};\n}}\n",
        writer.value(1)
    )
}

struct Writer {
    random: SmallRng,
    /// May it use `goto`?
    jumps: bool,
    labels: usize,
    counters: usize,
    /// How many loops are around, inside the innermost section.
    loops: usize,
    forked: bool,
}

impl Writer {
    fn pick(&mut self, options: &[&'static str]) -> &'static str {
        options.choose(&mut self.random).unwrap()
    }

    fn cell(&mut self) -> String {
        let index = self.pick(&SCALARS);
        match self.random.random_range(0..60) {
            0 => format!("a[{index}]"),
            _ => format!("{}[{index} & 3]", self.pick(&["a", "b", "h"])),
        }
    }

    fn value(&mut self, depth: u32) -> String {
        match self.random.random_range(0..if depth == 0 { 30 } else { 70 }) {
            0..18 => self.pick(&SCALARS).to_owned(),
            18..20 => self.pick(&["i", "j"]).to_owned(),
            20..26 => self.random.random_range(0..6).to_string(),
            26..30 => self.cell(),
            30 => format!("({} / {})", self.value(depth - 1), self.value(0)),
            31..35 => format!("({} ? {} : {})", self.condition(), self.value(depth - 1), self.value(0)),
            _ => format!(
                "({} {} {})",
                self.value(depth - 1),
                self.pick(&["+", "-", "^", "&", "|"]),
                self.value(0)
            ),
        }
    }

    fn condition(&mut self) -> String {
        let comparison =
            format!("{} {} {}", self.value(0), self.pick(&["<", ">=", "!=", "=="]), self.value(0));
        match self.random.random_range(0..8) {
            0 => format!("{comparison} {} {}", self.pick(&["&&", "||"]), self.condition()),
            _ => comparison,
        }
    }

    fn statements(&mut self, depth: u32, most: usize) -> String {
        (0..self.random.random_range(most / 3..=most)).map(|_| self.statement(depth) + "\n").collect()
    }

    fn block(&mut self, depth: u32) -> String {
        format!("{{\n{}}}", self.statements(depth - 1, 4))
    }

    fn loop_body(&mut self, depth: u32) -> String {
        self.loops += 1;
        let body = self.block(depth);
        self.loops -= 1;
        body
    }

    fn statement(&mut self, depth: u32) -> String {
        let (target, other) = (self.pick(&SCALARS), self.pick(&SCALARS));
        let may_jump = self.jumps && !self.forked;
        match self.random.random_range(0..if depth == 0 { 60 } else { 100 }) {
            0..8 => format!("{target} = {other};"),
            8..10 => format!("t = {target}; {target} = {other}; {other} = t;"),
            10..18 => format!("{} = {};", self.cell(), self.value(1)),
            18..20 => format!("{target} = probe({other});"),
            20..22 => format!("scanf(\"%d\", &{target});"),
            22..28 if self.loops > 0 => {
                format!("if ({}) {};", self.condition(), self.pick(&["break", "continue"]))
            }
            28..30 if !self.forked => format!("if ({}) return {};", self.condition(), self.value(1)),
            30..36 if may_jump => {
                format!(
                    "if ({} && budget-- > 0) goto L{};",
                    self.condition(),
                    self.random.random_range(0..LABELS)
                )
            }
            36..40 if may_jump && self.labels < LABELS => {
                self.labels += 1;
                format!("L{}:;", self.labels - 1)
            }
            40 if self.random.random_bool(0.3) => format!("while ({} == 3) {target} ^= 1;", self.value(0)),
            41 if !self.forked && self.random.random_bool(0.3) => {
                format!("if ({target} == 2) exit({other} & 1);")
            }
            42 if self.random.random_bool(0.5) => {
                format!("if (n > 4) {target} = f(n - 1, {other}, y, a, b);")
            }
            43 => format!(
                "{{ int m = 1 + ({other} & 3), c[m]; c[m - 1] = {}; {target} = c[m - 1]; }}",
                self.value(1)
            ),
            44..47 => self.affine_nest(),
            60..68 => format!("if ({}) {}", self.condition(), self.block(depth)),
            68..76 => format!("if ({}) {} else {}", self.condition(), self.block(depth), self.block(depth)),
            76..79 => {
                let cases = ["case 0:", "case 1:", "default:", "case 2:"].map(|case| {
                    format!("{case};\n{}{}", self.statements(depth - 1, 2), self.pick(&["break;\n", ""]))
                });
                format!("switch ({other} & 3) {{\n{}}}", cases.concat())
            }
            79..87 if !may_jump => {
                self.counters += 1;
                let (k, bound) = (format!("k{}", self.counters), self.pick(&["3", "n", "(x & 3)"]));
                format!("for (int {k} = 0; {k} < {bound}; {k}++) {}", self.loop_body(depth))
            }
            79..91 => format!("while ({} && budget-- > 0) {}", self.condition(), self.loop_body(depth)),
            91..95 => format!("do {} while ({} && budget-- > 0);", self.loop_body(depth), self.condition()),
            95.. if !self.forked => self.sections(depth),
            _ => format!("{target} = {};", self.value(2)),
        }
    }

    /// Its counters outlive it, and `j` keeps its old value when the outer loop makes no pass.
    fn affine_nest(&mut self) -> String {
        let (bound, read, written) = (self.pick(&["n", "n - 4"]), self.pick(&SCALARS), self.pick(&SCALARS));
        let body = match self.random.random_range(0..3) {
            0 => format!("a[i] ^= b[j] + {read};"),
            1 => format!("{written} ^= a[i] + {read};"),
            _ => format!("{{ {written} = a[i]; h[j] = {written} - {read}; }}"),
        };
        format!("for (i = 0; i < {bound}; i++) for (j = 0; j < 2; j++) {body}")
    }

    fn sections(&mut self, depth: u32) -> String {
        let loops = std::mem::take(&mut self.loops);
        self.forked = true;
        let sections = [(); 2].map(|()| format!("#pragma omp section\n{}\n", self.block(depth)));
        (self.forked, self.loops) = (false, loops);
        format!("#pragma omp parallel sections\n{{\n{}}}", sections.concat())
    }
}
