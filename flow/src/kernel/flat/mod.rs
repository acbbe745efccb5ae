//! Closes two functions over one flat memory, in which any pointers may overlap.
//!
//! A pointer is an integer address. One points-to analysis over both sides splits memory into alias
//! classes, and each class becomes an array indexed by address: of typed cells where all its accesses
//! agree, of smaller integers where they do not. A variable that no pointer can reach stays as it is.
//!
//! That an access is valid becomes an `Assume`. So the original's accesses say which memory is there,
//! and the transformed side must stay within that.
//!
//! The kernels keep the promises of [`Kernel`], except that pointers are numbers with exact
//! arithmetic, so they cannot be run.

mod addresses;
mod calls;
mod cells;
mod classes;
mod numbers;
mod objects;
mod owners;
mod points_to;
mod prepare;
mod rewrite;
mod rewriter;
mod teams;
mod validity;
mod values;

use std::collections::BTreeSet;
use std::sync::Arc;

use presv_ir::{Body, Callee, Expr, FunctionId, InstrKind, Pair, Program, Side, VarId};

use self::classes::Classes;
use self::objects::Objects;
use self::points_to::PointsTo;
pub use super::footprint::FORGET;
use super::{Kernel, NotModelled, Obstacle, Recipe, edit, inline};
use crate::file::File;
use crate::overlap::Distinct;

/// Before a size in bytes, these name the functions from a floating-point number to its bits, and back.
pub const BITS_OF: &str = "bits of ";
pub const WITH_BITS: &str = "with bits ";

pub struct Request<'a> {
    pub programs: Pair<&'a Program>,
    pub functions: Pair<FunctionId>,
    pub recipes: Pair<Recipe>,
    /// The static variables that hold the same on both sides.
    pub statics: Vec<Pair<VarId>>,
    /// The functions with a body that stand for each other.
    pub partners: Vec<Pair<FunctionId>>,
    pub distinct: Distinct,
    /// Conditions on the original's inputs.
    pub conditions: Vec<Expr>,
    /// The names of the variables whose memory is not observed.
    pub ignored: &'a [String],
}

pub struct Flat {
    pub kernels: Pair<Kernel>,
    /// The variables that hold the memory. Each pair starts equal.
    pub memory: Vec<Pair<VarId>>,
    /// Those of them that the caller can see.
    pub observed: Vec<Pair<VarId>>,
    /// The variables of the sources that went into memory.
    pub residents: Pair<BTreeSet<VarId>>,
    /// The pairs of the original's inputs that are kept apart because that is stated.
    pub distinctions: BTreeSet<(VarId, VarId)>,
}

/// One side, with its callees inlined.
struct Code<'a> {
    file: File<'a>,
    program: Program,
    function: FunctionId,
    body: Body,
}

pub fn close(request: &Request) -> Result<Flat, NotModelled> {
    let located = |side: Side, Obstacle { span, what }| NotModelled {
        at: side.of(request.programs).locate(span),
        what,
    };
    let inlined = |side: Side| {
        let (source, function) = (side.of(request.programs), side.of(request.functions));
        let (file, mut program) = (File::new(source), edit::without_bodies(source));
        // Without a body, it would pass for the library function of its name.
        program[function].body = Some(Body::default());
        let body = inline::flatten(&file, &mut program, function, request.recipes.of(side));
        Ok(Code { file, program, function, body: body.map_err(|obstacle| located(side, obstacle))? })
    };
    let mut code = Pair { original: inlined(Side::Original)?, transformed: inlined(Side::Transformed)? };
    let recurses = code.as_ref().both().into_iter().any(Code::recurses);
    // A recursive call need not meet the conditions, nor keep the arrays distinct.
    prepare::prepare(&mut code, if recurses { &[] } else { &request.conditions });
    let distinct = if recurses { Distinct::default() } else { request.distinct.clone() };

    let objects = Objects::new(code.as_ref(), request);
    let mut points_to = PointsTo::new(code.as_ref(), &objects);
    let classes = loop {
        let classes = Classes::new(code.as_ref(), &objects, &points_to, &distinct);
        if !points_to.lose_track_of(code.as_ref(), &classes.with_pointers_as_numbers()) {
            break classes;
        }
    };
    let rewritten = |side: Side| {
        rewrite::rewrite(side, code.of(side), &objects, &points_to, &classes)
            .map_err(|obstacle| located(side, obstacle))
    };
    let sides = Pair { original: rewritten(Side::Original)?, transformed: rewritten(Side::Transformed)? };
    let pairs = sides.original.1.iter().zip(&sides.transformed.1);
    let memory: Vec<_> = pairs.map(|(&original, &transformed)| Pair { original, transformed }).collect();
    // The last is the epoch, which only a recursive call needs to hand back.
    let is_observed = classes.iter().map(|class| class.is_observed).chain([recurses]);
    let observed = memory
        .iter()
        .zip(is_observed)
        .filter(|(_, is_observed)| *is_observed)
        .map(|(pair, _)| *pair)
        .collect();
    let kernels = sides.zip(request.functions).map(|((program, _), function)| Kernel {
        inlined: 0..0,
        program: Arc::new(program),
        function,
        storage: Arc::default(),
    });
    Ok(Flat { kernels, memory, observed, residents: objects.residents(), distinctions: classes.distinctions })
}

impl Code<'_> {
    fn recurses(&self) -> bool {
        let is_recursive = |kind: &InstrKind| matches!(kind, InstrKind::Call { callee: Callee::Function(id), .. } if *id == self.function);
        self.body.instrs().any(|instr| is_recursive(&instr.kind))
    }
}
