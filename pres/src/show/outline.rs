//! A few lines that say what a super-transition holds: its loops, with their tile sizes and parallel
//! levels, and its statements.

use itertools::Itertools;
use presv_flow::kernel::Kernel;
use presv_flow::nest::{self, Node};
use presv_ir::{ConstructId, ConstructKind, Span};
use rustc_hash::FxHashSet;

/// A longer outline is cut, or if it has loops, is first made shorter.
const MOST_ROWS: usize = 14;
/// Then it has this many rows at most, and this many statements in each loop.
const MOST_SHORTENED_ROWS: usize = 20;
const MOST_STATEMENTS: usize = 2;

/// A statement, or a heading and what stands under it.
#[derive(Clone, Debug, Default)]
pub(super) struct Part {
    pub text: String,
    /// For a loop: its condition.
    pub test: Option<Span>,
    pub tile: Option<i128>,
    pub body: Vec<Part>,
}

impl Part {
    pub fn new(text: String, body: Vec<Part>) -> Part {
        Part { text, body, ..Part::default() }
    }
}

/// The loops and statements of an affine kernel, without its conditions. `statement` gives the text at a span.
pub(super) fn of_nest(kernel: &Kernel, statement: &dyn Fn(Span) -> Option<String>) -> Vec<Part> {
    let nest = nest::recover(kernel, &nest::Options::default());
    nest.map(|nest| Reader { kernel, statement }.parts(&nest.body, &[])).unwrap_or_default()
}

struct Reader<'a> {
    kernel: &'a Kernel,
    statement: &'a dyn Fn(Span) -> Option<String>,
}

impl Reader<'_> {
    /// `claims` are the constructs around the nodes.
    fn parts(&self, nodes: &[Node], claims: &[ConstructId]) -> Vec<Part> {
        let parts = nodes.iter().flat_map(|node| match node {
            Node::Statement(it) => {
                Vec::from_iter((self.statement)(it.span).map(|it| Part::new(it, Vec::new())))
            }
            Node::Loop(it) => vec![self.of_loop(it, claims)],
            Node::If(it) => [self.parts(&it.then, claims), self.parts(&it.otherwise, claims)].concat(),
            Node::Construct(it) => self.parts(&it.body, &[claims, &[it.construct]].concat()),
            Node::Unit(it) => self.parts(&it.body, claims),
            _ => Vec::new(),
        });
        parts.collect()
    }

    fn of_loop(&self, it: &nest::Loop, claims: &[ConstructId]) -> Part {
        let constructs = claims.iter().map(|&id| &self.kernel.body()[id]);
        let levels =
            constructs.filter(|own| own.counters.contains(&it.counter)).filter_map(|own| match own.kind {
                ConstructKind::For { .. } => Some("parallel".to_owned()),
                ConstructKind::Simd { .. } | ConstructKind::Ivdep => Some("vector".to_owned()),
                _ => None,
            });
        let (tile, step) = (it.tile_size(), it.range.step);
        let pace =
            tile.map(|size| format!("tiles of {size}")).or((step != 1).then(|| format!("step {step}")));
        let notes = pace.into_iter().chain(levels).unique().join(", ");
        let counter = &self.kernel.program()[it.counter].name;
        let text =
            if notes.is_empty() { format!("for {counter}") } else { format!("for {counter}: {notes}") };
        Part { text, test: Some(it.span), tile, body: self.parts(&it.body, claims) }
    }
}

/// The parts as indented lines, never many.
pub(super) fn rows(parts: &[Part]) -> Vec<String> {
    let (all, short) = (flattened(parts), shortened(parts.iter().collect()));
    let is_nest = all.len() > MOST_ROWS && all.iter().any(|(_, part)| part.test.is_some());
    let (all, most) = if is_nest { (flattened(&short), MOST_SHORTENED_ROWS) } else { (all, MOST_ROWS) };
    let shown = all.iter().take(most).map(|(depth, part)| "  ".repeat(*depth) + &part.text);
    shown.chain((all.len() > most).then(|| format!("… {} more", all.len() - most))).collect()
}

/// Each part with its depth, in order.
pub(super) fn flattened(parts: &[Part]) -> Vec<(usize, &Part)> {
    let (mut all, mut pending) = (Vec::new(), parts.iter().rev().map(|part| (0, part)).collect_vec());
    while let Some((depth, part)) = pending.pop() {
        all.push((depth, part));
        pending.extend(part.body.iter().rev().map(|inner| (depth + 1, inner)));
    }
    all
}

/// Loops with one heading become one, and only the first statements of each body stay. PLuTo writes
/// a loop many times over for the edges of its tiles.
fn shortened(parts: Vec<&Part>) -> Vec<Part> {
    let mut namesakes =
        parts.iter().copied().filter(|it| it.test.is_some()).into_group_map_by(|it| it.text.clone());
    let (mut kept, mut statements) = (Vec::new(), 0);
    let mut seen = FxHashSet::default();
    for part in parts.into_iter().filter(|&it| !it.body.is_empty() || seen.insert(&it.text)) {
        if let Some(loops) = namesakes.remove(&part.text) {
            let count = if loops.len() > 1 { format!(" ({} loops)", loops.len()) } else { String::new() };
            let body = shortened(loops.iter().flat_map(|it| &it.body).collect());
            kept.push(Part::new(part.text.clone() + &count, body));
        } else if part.test.is_none() {
            statements += usize::from(part.body.is_empty());
            if !part.body.is_empty() || statements <= MOST_STATEMENTS {
                kept.push(Part::new(part.text.clone(), shortened(part.body.iter().collect())));
            }
        }
    }
    let more = statements.saturating_sub(MOST_STATEMENTS);
    kept.extend((more > 0).then(|| Part::new(format!("… {more} more"), Vec::new())));
    kept
}
