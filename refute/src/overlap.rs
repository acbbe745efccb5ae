//! The ways in which the pointers of an input can be aimed: into each other, at null, or off a
//! round address.
//!
//! A short run shows which blocks there are. Two are put together only where C's rules on types allow
//! it. What is stated to be distinct is skipped to save time; [`Bench::weigh`] has the last word.

use itertools::Itertools;
use presv_flow::overlap::Distinct;
use presv_ir::{Base, Expr, ExprKind, Field, Scalar, Side, Storage, Terminator, Type};

use super::bench::{Bench, Mode};
use super::input::{Aim, Destination, Input};
use super::interface::{Interface, Kind, STREAMS};
use super::layout::{Block, Layout, Source};

/// How many blocks of one root are considered, and how many places in one element.
const BLOCKS_PER_ROOT: usize = 6;
const MOST_PLACES: usize = 4;
const SURVEYING: u64 = 20_000;

/// What the original's functions and the user state about the roots.
pub(super) struct Stated<'a> {
    interface: &'a Interface<'a>,
    by_function: Vec<Distinct>,
}

/// The aims that are worth trying on one input. Each `Into` is at element 0.
#[derive(Default)]
pub(super) struct Survey {
    pub(super) overlaps: Vec<Aim>,
    pub(super) others: Vec<Aim>,
}

impl<'a> Stated<'a> {
    pub(super) fn of(interface: &'a Interface<'a>) -> Stated<'a> {
        let (program, no_alias) = (interface.program(Side::Original), interface.subject.rules.no_alias);
        let stating = interface
            .reached
            .original
            .iter()
            .enumerate()
            .filter(|&(at, &id)| at == 0 || !program[id].scops.is_empty());
        Stated {
            interface,
            by_function: stating.map(|(_, &id)| Distinct::stated(program, id, no_alias)).collect(),
        }
    }

    /// Is all that two roots reach distinct? For one root: all that it reaches by different pointers?
    pub(super) fn throughout(&self, a: Option<usize>, b: Option<usize>) -> bool {
        let var = |root: Option<usize>| self.interface.roots[root?].vars.original;
        let Some((a, b)) = var(a).zip(var(b)) else { return true };
        self.by_function
            .iter()
            .any(|distinct| if a == b { distinct.holds_for_rows(a) } else { distinct.holds_throughout(a, b) })
    }

    fn keeps_apart(&self, a: &Block, b: &Block) -> bool {
        let is_restricted = |block: &Block| {
            let root =
                block.root.map(|root| &self.interface.roots[root]).filter(|root| root.variable.restrict);
            block.is_restricted
                || root.is_some_and(|root| block.path.depth == u32::from(root.kind == Kind::Global))
        };
        is_restricted(a) || is_restricted(b) || self.throughout(a.root, b.root)
    }
}

impl Survey {
    pub(super) fn of(bench: &Bench, input: &Input, spent: &mut u64) -> Survey {
        let interface = bench.interface;
        let Ok(mut run) = bench.world(input, Side::Original, Mode::Exact).enter() else {
            return Survey::default();
        };
        let mut limits = bench.limits(SURVEYING);
        let has_ended = run.finish(&mut limits).is_ok();
        *spent += SURVEYING - limits.fuel;

        let is_free = |block: &&Block| {
            let Some(root) = block.root.map(|root| &interface.roots[root]) else { return false };
            let is_reachable = match block.source {
                Source::Variable => {
                    root.variable.storage == Storage::Global { exported: true } && !root.variable.constant
                }
                _ => block.size.is_none(),
            };
            is_reachable
                && !run.world.layout.program.is_of_variable_arguments(block.ty)
                && root.is_input
                && !root.is_ignored
                && !STREAMS.contains(&root.name())
                && !interface.is_main()
        };
        let by_root = run
            .world
            .blocks
            .iter()
            .filter(is_free)
            .sorted_by_key(|block| block.root)
            .chunk_by(|block| block.root);
        let blocks = by_root.into_iter().flat_map(|(_, blocks)| blocks.take(BLOCKS_PER_ROOT)).collect_vec();
        let guests = || blocks.iter().enumerate().filter(|(_, block)| block.source != Source::Variable);
        let is_written = |block: &Block| {
            block.freed.is_some() || block.escaped || !run.memory.written(block.start.object).is_empty()
        };
        let (stated, rules, is_tested) =
            (Stated::of(interface), TypeRules::of(interface, &run.world.layout), tests_pointers(interface));

        let mut survey = Survey::default();
        for ((position, guest), (other, host)) in guests().cartesian_product(blocks.iter().enumerate()) {
            let Some((pointer, way)) = guest.way.clone().zip(host.way.clone()) else { continue };
            let is_behind_guest = way.root == pointer.root && way.offsets.starts_with(&pointer.offsets);
            let is_mirror = other > position && host.source != Source::Variable && host.ty == guest.ty;
            let may_matter =
                !stated.keeps_apart(guest, host) && (!has_ended || is_written(guest) || is_written(host));
            if !is_behind_guest && !is_mirror && (may_matter || is_tested) {
                let is_untyped = [guest.ty, host.ty].contains(&&Type::Void);
                let unit =
                    rules.only.flatten().filter(|_| is_untyped).map_or(1, |ty| run.world.layout.stride(ty));
                let aim = |offset| Aim {
                    pointer: pointer.clone(),
                    to: Destination::Into { host: way.clone(), index: 0, unit, offset },
                };
                survey.overlaps.extend(
                    rules.places(guest.ty.innermost(), host.element()).into_iter().take(MOST_PLACES).map(aim),
                );
            }
        }
        let entry = &interface.program(Side::Original)[interface.subject.functions.original];
        let reads_addresses = bench.may_misalign() || interface.has_expr(|expr| matches!(&expr.kind, ExprKind::Cast(from) if from.ty == Scalar::Pointer && expr.ty != Scalar::Bool));
        for (_, guest) in guests().filter(|_| is_tested || reads_addresses) {
            let is_demanded = |root: usize| {
                let positions = entry.attributes.get("nonnull").into_iter().flat_map(|list| list.split(','));
                interface.roots[root].variable.demands_extent
                    || positions
                        .map(|position| position.trim().parse())
                        .any(|position| position.is_err() || position == Ok(root + 1))
            };
            let may_be_null =
                is_tested && (guest.source != Source::Argument || !guest.root.is_some_and(is_demanded));
            let cell = guest.uniform.or((*guest.ty == Type::Void).then_some(Scalar::CHAR));
            let skew = cell.filter(|_| reads_addresses).map(|ty| Destination::Skewed(ty.size() as i64));
            let destinations = may_be_null.then_some(Destination::Null).into_iter().chain(skew);
            survey.others.extend(destinations.filter_map(|to| Some(Aim { pointer: guest.way.clone()?, to })));
        }
        survey
    }
}

/// Does either side, or an assumption, compare pointers, test them or take them as numbers?
fn tests_pointers(interface: &Interface) -> bool {
    let is_test = |expr: &Expr| match &expr.kind {
        ExprKind::Binary(_, operand, _)
        | ExprKind::Cast(operand)
        | ExprKind::Distance(operand, _, _)
        | ExprKind::Unary(_, operand) => operand.ty == Scalar::Pointer && expr.ty != Scalar::Pointer,
        _ => false,
    };
    let mut found = interface.has_expr(is_test);
    interface
        .subject
        .assumptions
        .iter()
        .for_each(|condition| condition.walk(&mut |expr| found |= is_test(expr)));
    let mut blocks =
        Side::BOTH.into_iter().flat_map(|side| interface.bodies(side)).flat_map(|body| &body.blocks);
    found || blocks.any(|block| matches!(&block.terminator, Terminator::Branch { condition, .. } if condition.ty == Scalar::Pointer))
}

/// Through which types an object may be accessed.
struct TypeRules<'a> {
    layout: &'a Layout<'a>,
    /// The one type, other than characters, in which the original accesses memory behind pointers.
    /// What a `void *` points to can then be nothing else.
    only: Option<Option<&'a Type>>,
}

impl<'a> TypeRules<'a> {
    fn of(interface: &Interface<'a>, layout: &'a Layout<'a>) -> TypeRules<'a> {
        let mut types = Vec::new();
        interface.for_each_place(Side::Original, &mut |place| {
            if let Base::Pointee { element, .. } = &place.base {
                types.extend(Some(element.innermost()).filter(|ty| !is_bytes(ty)));
            }
        });
        TypeRules { layout, only: types.into_iter().dedup().at_most_one().ok() }
    }

    /// The offsets in a `whole` at which a pointer to `part` may point.
    fn places(&self, part: &Type, whole: &Type) -> Vec<i64> {
        match whole {
            _ if self.may_share(part, whole) => vec![0],
            Type::Array { element, extent } => {
                let (first, stride) = (self.places(part, element), self.layout.stride(element));
                let count =
                    extent.as_ref().and_then(|extent| self.layout.count(extent).ok()).unwrap_or(2).min(2);
                (0..count as i64)
                    .cartesian_product(first)
                    .map(|(index, offset)| index * stride + offset)
                    .collect()
            }
            Type::Struct(id) if !self.layout.program.structs[id.index()].is_union => {
                let within = |field: &'a Field| {
                    self.places(part, &field.ty).into_iter().map(|offset| offset + field.offset as i64)
                };
                self.layout.program.structs[id.index()].fields.iter().flat_map(within).collect()
            }
            _ => Vec::new(),
        }
    }

    fn may_share(&self, part: &Type, whole: &Type) -> bool {
        let known = |ty| {
            if ty == &Type::Void {
                self.only.map(|only| only.unwrap_or(&Type::Scalar(Scalar::CHAR)))
            } else {
                Some(ty)
            }
        };
        match (known(part), known(whole)) {
            (Some(part @ &Type::Scalar(a)), Some(&Type::Scalar(b)))
                if a != Scalar::Bool && b != Scalar::Bool =>
            {
                let is_loose =
                    is_bytes(part) || (self.layout.program.dialect.any_types_alias && a.size() <= b.size());
                is_loose || (a.size() == b.size() && a.is_floating() == b.is_floating())
            }
            (Some(part), Some(whole)) => part == whole && !matches!(part, Type::Opaque { .. }),
            _ => false,
        }
    }
}

fn is_bytes(ty: &Type) -> bool {
    matches!(ty, Type::Void | Type::Scalar(Scalar::Int { bits: 8, .. }))
}
