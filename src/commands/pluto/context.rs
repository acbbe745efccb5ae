//! The parameters of a file's `scop` regions, which `--codegen-context` bounds from below.

use std::collections::BTreeSet;
use std::ops::Range;

use itertools::Itertools;
use presv_ir::{Expr, FileId, InstrKind, Place, Program, Span, Storage, Terminator};

/// The integer inputs that a region's bounds, affine conditions or subscripts read, and that it never assigns.
pub fn parameters(program: &Program) -> Vec<String> {
    let blocks =
        || program.functions.iter().flat_map(|function| &function.body).flat_map(|body| &body.blocks);
    let mut parameters = Vec::new();
    for region in regions(program.sources.file(FileId(0)).text()) {
        let is_inside = |span: Span| span.file == FileId(0) && region.contains(&(span.start as usize));
        let (mut affine, mut assigned) = (Vec::<&Expr>::new(), BTreeSet::new());
        for instr in blocks().flat_map(|block| &block.instrs).filter(|instr| is_inside(instr.span)) {
            assigned.extend(instr.target());
            if let InstrKind::Assign { place, .. } = &instr.kind {
                affine.extend(place.subscripts());
            }
            instr.for_each_operand(&mut |operand| {
                operand.for_each_load(&mut |place| affine.extend(place.subscripts()))
            });
        }
        affine.extend(blocks().filter(|block| is_inside(block.terminator_span)).filter_map(|block| {
            match &block.terminator {
                Terminator::Branch { condition, .. } => Some(condition),
                _ => None,
            }
        }));
        // A counter's first value is a bound too.
        let mut counters = BTreeSet::new();
        affine.iter().flat_map(|expr| loads(expr)).for_each(|place| counters.extend(place.as_var()));
        affine.extend(
            blocks().flat_map(|block| &block.instrs).filter(|instr| is_inside(instr.span)).filter_map(
                |instr| {
                    let InstrKind::Assign { place, value } = &instr.kind else { return None };
                    place.as_var().filter(|var| counters.contains(var)).map(|_| value)
                },
            ),
        );

        let read = affine
            .into_iter()
            .filter_map(|expr| loads(expr).iter().map(|place| place.as_var()).collect::<Option<Vec<_>>>());
        let inputs = read.flatten().filter(|var| !assigned.contains(var)).map(|var| &program[var]).filter(
            |variable| {
                matches!(variable.storage, Storage::Parameter | Storage::Global { .. } | Storage::Size)
                    && variable.ty.scalar().is_some_and(|ty| ty.is_integer())
            },
        );
        parameters.extend(inputs.map(|variable| variable.name.clone()));
    }
    parameters.into_iter().sorted().dedup().collect()
}

fn loads(expr: &Expr) -> Vec<&Place> {
    let mut places = Vec::new();
    expr.for_each_load(&mut |place| places.push(place));
    places
}

/// The bytes between each `#pragma scop` and its `#pragma endscop`.
fn regions(text: &str) -> Vec<Range<usize>> {
    let (mut regions, mut start, mut offset) = (Vec::new(), None, 0);
    for line in text.split_inclusive('\n') {
        match line.trim_start().strip_prefix('#').unwrap_or_default().split_whitespace().next_tuple() {
            Some(("pragma", "scop")) => start = Some(offset),
            Some(("pragma", "endscop")) => regions.extend(start.take().map(|start| start..offset)),
            _ => {}
        }
        offset += line.len();
    }
    regions
}
