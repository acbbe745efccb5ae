//! Moves the values of short-lived scalars into the statements that read them.
//!
//! Then `t = a[i]; b[i] = t * t;` is one statement however it is spelled. A value is moved only if
//! it is still sure to be computed, from the same content of the same cells.

use presv_ir::{Program, Storage, VarId};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Formula, Node, Statement, Store};

pub(super) fn temporaries(body: &mut Vec<Node>, program: &Program, observed: &[VarId]) {
    let mut uses = FxHashMap::<Store, Uses>::default();
    for node in body.iter() {
        node.walk(&mut |node| {
            if let Node::Statement(statement) = node {
                uses.entry(statement.target.store).or_default().writes += 1;
                statement
                    .reads()
                    .iter()
                    .for_each(|(access, _)| uses.entry(access.store).or_default().reads += 1);
            }
        });
    }
    observed.iter().for_each(|&var| _ = uses.remove(&Store::Var(var)));
    sequence(body, program, &mut uses);
}

#[derive(Clone, Copy, Default)]
struct Uses {
    writes: usize,
    reads: usize,
}

fn sequence(nodes: &mut Vec<Node>, program: &Program, uses: &mut FxHashMap<Store, Uses>) {
    let mut declared = FxHashSet::default();
    let mut pending = std::collections::VecDeque::from(std::mem::take(nodes));
    while let Some(mut node) = pending.pop_front() {
        node.bodies_mut().into_iter().flatten().for_each(|body| sequence(body, program, uses));
        match &node {
            Node::Declare(var, _) => _ = declared.insert(*var),
            Node::Statement(statement) => {
                // Each of these is private to any thread that runs the sequence.
                let is_short_lived = match statement.target.store {
                    Store::Var(var) => {
                        !program[var].ty.is_array()
                            && (program[var].storage == Storage::Temporary || declared.contains(&var))
                    }
                    Store::Flag(_) => true,
                    Store::Result => false,
                };
                if is_short_lived && forward(statement, pending.make_contiguous(), uses) {
                    continue;
                }
            }
            _ => {}
        }
        nodes.push(node);
    }
}

/// Puts the value of `source` into all its readers among `later`, if that keeps the meaning.
fn forward(source: &Statement, later: &mut [Node], uses: &mut FxHashMap<Store, Uses>) -> bool {
    const WINDOW: usize = 200;
    const MAX_PARTS: usize = 400;
    let store = source.target.store;
    let Some(&Uses { writes: 1, reads: total @ 1.. }) = uses.get(&store) else { return false };
    let inputs: Vec<Store> = source.reads().iter().map(|(access, _)| access.store).collect();
    let mut parts = 0;
    source.walk(&mut |_, _| parts += 1);
    // Folding an index into its use would hide that it has to fit.
    let is_index =
        matches!(&source.value, Formula::Index(term, ty) if ty.is_signed() && term.as_constant().is_none());
    if parts * total > MAX_PARTS || is_index {
        return false;
    }
    let (mut found, mut is_sure, mut length) = (0, false, 0);
    for node in later.iter().take(WINDOW) {
        length += 1;
        match node {
            Node::Statement(statement) => {
                let mut count = |part: &Formula, certain| {
                    if matches!(part, Formula::Load(access) if access.store == store) {
                        (found, is_sure) = (found + 1, is_sure || certain);
                    }
                };
                match &source.guard {
                    None => statement.walk(&mut count),
                    // Reads under another guard are not counted, so they are missed below.
                    guard if *guard == statement.guard => statement.value.walk(true, &mut count),
                    _ => {}
                }
                if found == total || inputs.contains(&statement.target.store) {
                    break;
                }
            }
            Node::Check(_) | Node::Declare(..) => {}
            _ => break,
        }
    }
    if found != total || !is_sure {
        return false;
    }
    for node in &mut later[..length] {
        let Node::Statement(statement) = node else { continue };
        for formula in statement.formulas_mut() {
            formula.walk_mut(&mut |part| {
                if matches!(part, Formula::Load(access) if access.store == store) {
                    *part = source.value.clone();
                }
            });
            formula.refold();
        }
    }
    let mut count = |formula: &Formula, change: &dyn Fn(usize) -> usize| {
        formula.walk(true, &mut |part, _| {
            if let Formula::Load(access) = part {
                uses.entry(access.store).and_modify(|each| each.reads = change(each.reads));
            }
        });
    };
    count(&source.value, &|reads| reads + total - 1);
    source.guard.iter().for_each(|guard| count(guard, &|reads| reads - 1));
    true
}
