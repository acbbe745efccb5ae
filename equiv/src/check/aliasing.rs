//! Finds pointers of one function that visibly lead to the same storage.
//!
//! A region's proof takes its arrays to be apart. Where the function itself makes two of them
//! overlap, that would be no assumption but a falsehood. Storage that comes from a caller or a
//! callee is taken to be distinct, and the result says so.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use presv_parser::ir::{Base, Body, Expr, ExprKind, InstrKind, Place, Program, Scalar, VarId};
use presv_parser::kernel::named_in_instr;

/// Two of `variables` that may reach the same storage, if there are any.
pub(super) fn overlap(program: &Program, body: &Body, variables: &BTreeSet<VarId>) -> Option<(VarId, VarId)> {
    // A variable reaches its own storage, and all that flows into it as an address.
    let mut sources = BTreeMap::<VarId, BTreeSet<VarId>>::new();
    let may_hold_address = |var: &VarId| program[*var].cell_type().is_none_or(|ty| ty == Scalar::Pointer);
    for instr in body.instrs() {
        let mut flowing = BTreeSet::new();
        let holders: Vec<_> = match &instr.kind {
            InstrKind::Assign { place, value } => {
                addresses_in(value, &mut flowing);
                // A number turned into a pointer may be any address that was turned into a number.
                value.walk(&mut |part| match &part.kind {
                    ExprKind::Cast(number) if part.ty == Scalar::Pointer && number.as_const().is_none() => {
                        flowing.extend(variables)
                    }
                    _ => {}
                });
                holders_of(place)
            }
            InstrKind::Call { result, arguments, .. } => {
                arguments.iter().for_each(|argument| addresses_in(argument, &mut flowing));
                result.iter().copied().filter(may_hold_address).collect()
            }
            InstrKind::Unsupported(_) => {
                named_in_instr(instr, &mut |var| _ = flowing.insert(var));
                flowing.iter().copied().filter(may_hold_address).collect()
            }
            InstrKind::Declare(_) | InstrKind::Marker(_) => continue,
        };
        holders.into_iter().for_each(|holder| sources.entry(holder).or_default().extend(&flowing));
    }
    let reach = |&start: &VarId| {
        let (mut reached, mut pending) = (BTreeSet::new(), vec![start]);
        while let Some(var) = pending.pop() {
            if reached.insert(var) {
                pending.extend(sources.get(&var).into_iter().flatten());
            }
        }
        (start, reached)
    };
    let reaches: Vec<_> = variables.iter().map(reach).collect();
    reaches.iter().tuple_combinations().find(|(a, b)| !a.1.is_disjoint(&b.1)).map(|(a, b)| (a.0, b.0))
}

/// Adds the variables that the value of `expr` may point into, or through.
fn addresses_in(expr: &Expr, found: &mut BTreeSet<VarId>) {
    match &expr.kind {
        ExprKind::Address(place) | ExprKind::Load(place) if expr.ty == Scalar::Pointer => {
            found.extend(holders_of(place))
        }
        ExprKind::Load(_) | ExprKind::Distance(..) => {}
        _ if expr.ty == Scalar::Bool => {}
        _ => expr.for_each_operand(&mut |operand| addresses_in(operand, found)),
    }
}

/// The variables that a place is part of, or is reached through.
fn holders_of(place: &Place) -> Vec<VarId> {
    let mut holders = BTreeSet::new();
    match &place.base {
        Base::Var(var) => _ = holders.insert(*var),
        Base::Pointee { pointer, .. } => addresses_in(pointer, &mut holders),
    }
    holders.into_iter().collect()
}
