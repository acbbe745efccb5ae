//! Affine loop nests, and what isl generates for a random schedule of them.
//!
//! Nothing checks that a schedule is legal, or that a pragma is: that is for presv to say.

use itertools::Itertools;
use presv_isl::{Ctx, Set, UnionMap};
use rand::Rng;
use rand::rngs::SmallRng;
use rand::seq::{IndexedRandom, SliceRandom};

use crate::case::{Case, Shape};

const COUNTERS: [&str; 3] = ["i", "j", "k"];
const MACROS: &str = "#define floord(n, d) (((n) < 0) ? -((-(n) + (d) - 1) / (d)) : (n) / (d))\n\
    #define max(x, y) ((x) > (y) ? (x) : (y))\n#define min(x, y) ((x) < (y) ? (x) : (y))\n";

#[derive(Clone, Copy, PartialEq)]
pub enum Twist {
    None,
    Fault,
    Pragma,
}

/// One statement in loops of its own, under a time loop if the program has one.
struct Nest {
    /// The first value of each counter, and the one past its last.
    bounds: Vec<(String, String)>,
    /// Cells are written `W(...)` and `R(...)`.
    statement: String,
}

pub fn pair(family: &'static str, random: &mut SmallRng, twist: Twist) -> Case {
    let (of_reals, is_timed) = (random.random_ratio(2, 3), random.random_ratio(1, 4));
    let nests: Vec<_> =
        (0..random.random_range(1..=2)).map(|_| Nest::new(random, of_reals, is_timed)).collect();
    let ty = if of_reals { "double" } else { "int" };
    let arrays = ["A", "B", "C"].map(|name| format!("{ty} {name}[restrict n + m + 8][n + m + 8]")).join(", ");
    let function = |body: &str| format!("void f(int n, int m, {arrays}) {{\n/* start */\n{body}}}\n");
    let plain = |text: &str| text.replace("W(", "(").replace("R(", "(");

    let loops = nests.iter().map(Nest::loops).join("");
    let original = plain(&function(&if is_timed {
        format!("for (int t = 0; t < m; t++) {{\n{loops}}}\n")
    } else {
        loops
    }));
    let mut code = generate(&nests, is_timed, random);
    if twist == Twist::Fault {
        code = spoil(&code, random);
    }
    let define = |(number, nest): (usize, &Nest)| {
        let counters =
            is_timed.then_some("t").into_iter().chain(COUNTERS[..nest.bounds.len()].iter().copied());
        format!("#define S{number}({}) {}\n", counters.format(", "), nest.statement)
    };
    let head = MACROS.to_owned() + &nests.iter().enumerate().map(define).join("");
    let (code, watched) = if twist == Twist::Pragma { parallelise(&code, random) } else { (code, None) };
    let watch =
        format!("#define W(cell) (*({ty} *)touch(&cell, 1))\n#define R(cell) (*({ty} *)touch(&cell, 0))\n");
    Case {
        number: 0,
        family,
        original,
        transformed: plain(&(head.clone() + &function(&code))),
        is_legal: false,
        through_gcc: false,
        watched: watched.map(|code| watch + &head + &function(&code)),
        shape: Shape::Nest { of_reals },
    }
}

impl Nest {
    fn new(random: &mut SmallRng, of_reals: bool, is_timed: bool) -> Nest {
        let depth = *[1, 2, 2, 2, if is_timed { 1 } else { 3 }].choose(random).unwrap();
        let bound = |level: usize| {
            let outer = COUNTERS[level.saturating_sub(1)];
            match random.random_range(0..if level == 0 { 4 } else { 7 }) {
                0 | 1 => ("0".to_owned(), "n".to_owned()),
                2 => ("1".to_owned(), "n - 1".to_owned()),
                3 | 4 => ("0".to_owned(), "m".to_owned()),
                5 => ("0".to_owned(), format!("{outer} + 1")),
                _ => (format!("{outer} + 1"), "n".to_owned()),
            }
        };
        let bounds = (0..depth).map(bound).collect();
        let target = *["A", "B", "C"].choose(random).unwrap();
        let mut cell = |array: &str, spread: i32| {
            let mut counters = COUNTERS[..depth].to_vec();
            if random.random_ratio(1, 4) {
                counters.shuffle(random);
            }
            let mut subscript = |position: usize| match counters.get(position) {
                Some(counter) => format!("({counter}) + {}", 2 + random.random_range(-spread..=spread)),
                None => "2".to_owned(),
            };
            format!("{array}[{}][{}]", subscript(0), subscript(1))
        };
        let (written, near) = (cell(target, 0), cell(target, 1));
        let others = ["A", "B", "C"].into_iter().filter(|&array| array != target);
        let (first, second) = others.map(|array| cell(array, 1)).collect_tuple().unwrap();
        let half = if of_reals { "* 0.3" } else { "/ 2" };
        let value = match random.random_range(0..6) {
            0 => format!("R({first}) - R({second}) {half}"),
            1 | 2 => format!("R({written}) + R({first}) * R({second})"),
            3 => format!("(R({near}) + R({first})) {half}"),
            4 => format!("R({written}) {half} + R({near}) {half} + (i)"),
            _ => format!("R({first}) > R({second}) + R({near}) ? R({first}) : R({second})"),
        };
        Nest { bounds, statement: format!("W({written}) = {value}") }
    }

    fn loops(&self) -> String {
        let header = |((low, high), counter)| {
            format!("for (int {counter} = {low}; {counter} < {high}; {counter}++)\n")
        };
        format!("{}  {};\n", self.bounds.iter().cloned().zip(COUNTERS).map(header).join(""), self.statement)
    }
}

/// The loops of a random mix of fusion, shifting, skewing, interchange, reversal and tiling.
fn generate(nests: &[Nest], is_timed: bool, random: &mut SmallRng) -> String {
    let (is_fused, tile) =
        (random.random_ratio(1, 3), random.random_ratio(2, 3).then(|| random.random_range(2..=5)));
    let (skew, skews_time) = (*[0, 0, 1, 2].choose(random).unwrap(), is_timed && random.random_bool(0.5));
    let mut order = [0, 1, 2];
    if random.random_ratio(1, 3) {
        order[..nests.iter().map(|nest| nest.bounds.len()).min().unwrap()].shuffle(random);
    }
    let (reversed, shift) = (random.random_range(0..12), random.random_range(0..3));
    let map = |(number, nest): (usize, &Nest)| {
        let counters = &COUNTERS[..nest.bounds.len()];
        let mut band = order.map(|level| counters.get(level).unwrap_or(&"0").to_string());
        band.iter_mut().for_each(|row| *row += &format!(" + {}", number * shift));
        band[1] += &format!(" + {skew} * ({})", band[0].clone());
        band[0] += if skews_time { " + 2t" } else { "" };
        band.get_mut(reversed).into_iter().for_each(|row| *row = format!("-({row})"));
        let tiles =
            tile.iter().flat_map(|size| band[..2].iter().map(move |row| format!("floor(({row}) / {size})")));
        let (time, group) = (if is_timed { "t" } else { "0" }, if is_fused { 0 } else { number });
        let mut rows = vec![time.to_owned(), group.to_string()];
        rows.splice(if skews_time && is_fused { 0..0 } else { 2..2 }, tiles);
        let domain = nest
            .bounds
            .iter()
            .zip(counters)
            .map(|((low, high), counter)| format!("{low} <= {counter} < {high}"));
        let (name, time) = if is_timed { ("t, ", " and 0 <= t < m") } else { ("", "") };
        let (rows, band) = (rows.join(", "), band.join(", "));
        format!(
            "S{number}[{name}{}] -> [{rows}, {band}, {number}] : {}{time}",
            counters.join(", "),
            domain.format(" and ")
        )
    };
    let text = format!("[n, m] -> {{ {} }}", nests.iter().enumerate().map(map).join("; "));
    let context = Ctx::new().unwrap();
    let schedule = UnionMap::parse(&context, &text).expect(&text);
    schedule.to_c_loops(&Set::parse(&context, "[n, m] -> { : }").unwrap()).expect(&text)
}

/// Changes one comparison, bound or constant.
fn spoil(code: &str, random: &mut SmallRng) -> String {
    let changes = [
        (" <= ", " < "),
        (" < ", " <= "),
        ("min(", "max("),
        ("max(", "min("),
        (" + 1", " + 2"),
        (" - 1", ""),
        (" = 0", " = 1"),
        (" >= ", " > "),
        (" + 3", " + 2"),
    ];
    let places = changes
        .iter()
        .flat_map(|&(old, new)| code.match_indices(old).map(move |(at, _)| (at, old, new)))
        .collect_vec();
    places
        .choose(random)
        .map_or(code.to_owned(), |&(at, old, new)| format!("{}{new}{}", &code[..at], &code[at + old.len()..]))
}

/// The code with one loop marked parallel, and with that loop reported to the driver.
fn parallelise(code: &str, random: &mut SmallRng) -> (String, Option<String>) {
    let loops = code
        .lines()
        .filter(|line| line.trim_start().starts_with("for ("))
        .map(|line| line.as_ptr().addr() - code.as_ptr().addr());
    let Some(&at) = loops.collect_vec().choose(random) else { return (code.to_owned(), None) };
    let (before, rest) = code.split_at(at);
    let pragma = ["omp parallel for", "omp parallel for schedule(dynamic)", "omp simd", "ivdep"]
        .choose(random)
        .unwrap();
    let (start, condition, after) = rest.splitn(3, ';').collect_tuple().unwrap();
    let start = start.replacen(" = ", " = (pass(), ", 1);
    (
        format!("{before}#pragma {pragma}\n{rest}"),
        Some(format!("{before}{start}); iteration({condition});{after}")),
    )
}
