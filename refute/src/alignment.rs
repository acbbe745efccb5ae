//! Finds an access through a pointer that is not aligned for its type.
//!
//! Every object of a run starts at a round address, which is a choice that a compiler may make too.
//! The interpreter lets such an access pass, so code that converts pointers runs again under watch.

use presv_exec::{Access, Site};
use presv_ir::{Base, Expr, InstrKind, Place, Program, Side, Step, Type};

use super::bench::{Bench, Mode};
use super::interface::Interface;
use super::world::{Run, Watch, World};

const FUEL: u64 = 100_000;

impl Bench<'_> {
    pub(super) fn may_misalign(&self) -> bool {
        *self.may_misalign.get_or_init(|| is_at_risk(self.interface, Side::Transformed))
    }
}

/// Does a side take a pointer for one to something wider?
pub(super) fn is_at_risk(interface: &Interface, side: Side) -> bool {
    let (program, mut found) = (interface.program(side), false);
    let widens = |pointer: &Expr, to: &Type| {
        program.pointee_of(pointer).is_some_and(|from| alignment(program, from) < alignment(program, to))
    };
    interface.for_each_place(side, &mut |place| {
        found |= matches!(&place.base, Base::Pointee { pointer, element } if widens(pointer, element))
    });
    let converts = |kind: &InstrKind| match kind {
        InstrKind::Assign { place, value } => {
            matches!(program.type_of(place), Some(Type::Pointer(to)) if widens(value, to))
        }
        _ => false,
    };
    found || interface.bodies(side).flat_map(|body| body.instrs()).any(|instr| converts(&instr.kind))
}

/// A misaligned access of the transformed side, on an input on which the original has none.
pub(super) fn new_misalignment(bench: &Bench, second: World, spent: &mut u64) -> Option<Site> {
    let first = bench.world(second.input, Side::Original, Mode::Exact);
    first_misalignment(bench, second, spent).filter(|_| first_misalignment(bench, first, spent).is_none())
}

pub(super) fn first_misalignment(bench: &Bench, world: World, spent: &mut u64) -> Option<Site> {
    let Run { world, mut memory, mut thread } = world.start().ok()?;
    let (code, mut limits, mut found) = (world.code, bench.limits(FUEL), None);
    let mut host = Watch(world, |_: &World, Access { at, size, site, .. }| {
        let is_short = |place| !(at.offset as u64).is_multiple_of(promised(code.program(), place).min(size));
        if found.is_none()
            && !(at.offset as u64).is_multiple_of(size)
            && code.place(site).is_some_and(is_short)
        {
            found = Some(site);
        }
    });
    _ = thread.run(code, &mut memory, &mut host, &mut limits);
    *spent += FUEL - limits.fuel;
    drop(host);
    found
}

/// The alignment that the types on the way to a place promise. A packed struct promises none.
fn promised(program: &Program, place: &Place) -> u64 {
    let Base::Pointee { element, .. } = &place.base else { return 1 };
    let (mut ty, mut least) = (&**element, alignment(program, element));
    for step in &place.path {
        if let (Type::Struct(id), &Step::Field(field)) = (ty.innermost(), step) {
            let field = &program.structs[id.index()].fields[field as usize];
            (ty, least) = (&field.ty, least.min(1 << field.offset.trailing_zeros().min(4)));
            least = least.min(alignment(program, ty));
        }
    }
    least
}

fn alignment(program: &Program, ty: &Type) -> u64 {
    match ty.innermost() {
        Type::Struct(id) => program.structs[id.index()].alignment.max(1),
        cell => cell.scalar().map_or(1, |scalar| scalar.size()),
    }
}
