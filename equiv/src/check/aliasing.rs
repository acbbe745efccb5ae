//! Finds pointers of one function that visibly lead to the same storage.
//!
//! The proof of a region or of a callee takes its arrays to be apart. Where the function itself makes two of them
//! overlap, that would be no assumption but a falsehood. Storage that comes from a caller or a
//! callee is taken to be distinct, and the result says so.
//!
//! The analysis follows the flow of control, so two buffers that a time loop swaps stay apart.

use std::collections::BTreeSet;

use itertools::Itertools;
use presv_ir::cfg::Cfg;
use presv_ir::{
    Base, BlockId, Body, Callee, Expr, ExprKind, FunctionId, Instr, InstrKind, Place, Program, Scalar, Type,
    VarId, named_variables,
};

use super::observations::address_taken;

/// Pairs of distinct variables that may reach the same storage, each in both orders. A variable
/// reaches its own storage and all that it points to.
type Overlaps = BTreeSet<(VarId, VarId)>;

/// Two of `variables` that may reach the same storage when `block` starts, if there are any.
pub(super) fn overlap(
    program: &Program,
    body: &Body,
    block: BlockId,
    variables: &BTreeSet<VarId>,
) -> Option<(VarId, VarId)> {
    let at_start = analyse(program, body, variables);
    at_start[block.index()].iter().copied().find(|(a, b)| variables.contains(a) && variables.contains(b))
}

/// Does `body` hand one of the `wanted` callees two pointers to the same storage, or a pointer to a
/// static variable that the callee also names?
pub(super) fn passes_overlapping(
    program: &Program,
    body: &Body,
    wanted: impl Fn(FunctionId) -> bool,
) -> bool {
    let (nowhere, escaped) = (BTreeSet::new(), address_taken(body));
    let at_start = analyse(program, body, &nowhere);
    let reaches = |arguments: &[Expr], overlaps: &Overlaps| {
        let reach = |argument| {
            let mut reached = BTreeSet::new();
            addresses_in(argument, &nowhere, &mut reached);
            with_overlapping(overlaps, reached)
        };
        arguments.iter().map(reach).collect_vec()
    };
    let is_overlapping = |instr: &Instr, overlaps: &Overlaps| match &instr.kind {
        InstrKind::Call { callee: Callee::Function(callee), arguments, .. } if wanted(*callee) => {
            let mut reaches = reaches(arguments, overlaps);
            reaches.push(statics_named(program, *callee));
            reaches.iter().tuple_combinations().any(|(a, b)| !a.is_disjoint(b))
        }
        InstrKind::Call { callee: Callee::Pointer(_), arguments, .. } => {
            reaches(arguments, overlaps).iter().tuple_combinations().any(|(a, b)| !a.is_disjoint(b))
        }
        _ => false,
    };
    body.blocks.iter().zip(at_start).any(|(block, mut overlaps)| {
        block.instrs.iter().any(|instr| {
            let found = is_overlapping(instr, &overlaps);
            step(program, instr, &nowhere, &escaped, &mut overlaps);
            found
        })
    })
}

/// The static variables that a function or its callees name.
pub(super) fn statics_named(program: &Program, function: FunctionId) -> BTreeSet<VarId> {
    let bodies = program.reachable_from([function]).into_iter().flat_map(|id| &program[id].body);
    bodies.flat_map(|body| named_variables(program, body)).filter(|&var| program[var].is_static()).collect()
}

/// The overlaps at the start of each block. A forged pointer may lead to any of `anywhere`.
fn analyse(program: &Program, body: &Body, anywhere: &BTreeSet<VarId>) -> Vec<Overlaps> {
    let (cfg, escaped) = (Cfg::new(body), address_taken(body));
    let mut at_start = vec![Overlaps::new(); body.blocks.len()];
    at_start[Body::ENTRY.index()] = initial_overlaps(program);
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for &block in cfg.order() {
            let mut overlaps = at_start[block.index()].clone();
            body[block]
                .instrs
                .iter()
                .for_each(|instr| step(program, instr, anywhere, &escaped, &mut overlaps));
            for next in body[block].terminator.successors() {
                changed |= !overlaps.is_subset(&at_start[next.index()]);
                at_start[next.index()].extend(&overlaps);
            }
        }
    }
    at_start
}

/// Two of `variables` that their initialisers make overlap, if there are any.
pub(super) fn initial_overlap(program: &Program, variables: &BTreeSet<VarId>) -> Option<(VarId, VarId)> {
    initial_overlaps(program).into_iter().find(|(a, b)| variables.contains(a) && variables.contains(b))
}

fn initial_overlaps(program: &Program) -> Overlaps {
    let mut overlaps = Overlaps::new();
    for var in program.var_ids() {
        let mut targets = BTreeSet::new();
        program[var]
            .initialiser
            .iter()
            .for_each(|(_, value)| addresses_in(value, &BTreeSet::new(), &mut targets));
        let others = with_overlapping(&overlaps, targets).into_iter().filter(|&other| other != var);
        overlaps.extend(others.flat_map(|other| [(var, other), (other, var)]));
    }
    overlaps
}

/// Is it a pointer other than the address of a pointer, which an allocator would only fill in?
fn is_plain_array(program: &Program, argument: &Expr) -> bool {
    let holds_pointer = |place| matches!(program.type_of(place), Some(Type::Pointer(_)));
    argument.ty == Scalar::Pointer
        && !matches!(&argument.kind, ExprKind::Address(place) if holds_pointer(place))
}

fn with_overlapping(overlaps: &Overlaps, mut variables: BTreeSet<VarId>) -> BTreeSet<VarId> {
    let others: Vec<_> = overlaps.iter().filter(|(a, _)| variables.contains(a)).map(|&(_, b)| b).collect();
    variables.extend(others);
    variables
}

fn step(
    program: &Program,
    instr: &Instr,
    anywhere: &BTreeSet<VarId>,
    escaped: &BTreeSet<VarId>,
    overlaps: &mut Overlaps,
) {
    let may_hold_address = |var: &VarId| program[*var].cell_type().is_none_or(|ty| ty == Scalar::Pointer);
    let mut sources = BTreeSet::new();
    let (holders, replaced) = match &instr.kind {
        InstrKind::Assign { place, value } if value.ty == Scalar::Pointer => {
            addresses_in(value, anywhere, &mut sources);
            (holders_of(place, anywhere), place.as_var())
        }
        InstrKind::Call { result, callee, arguments } => {
            arguments.iter().for_each(|argument| addresses_in(argument, anywhere, &mut sources));
            let result = result.filter(may_hold_address);
            let mut holders = BTreeSet::from_iter(result);
            if let Callee::Function(callee) = callee
                && program[*callee].body.is_some()
            {
                sources.extend(statics_named(program, *callee).into_iter().filter(|_| result.is_some()));
                // As in `set(&p, a)`, it may store one argument through another.
                let is_output =
                    |place: &Place| program.type_of(place).is_some_and(|ty| matches!(ty, Type::Pointer(_)));
                holders.extend(arguments.iter().filter_map(|argument| match &argument.kind {
                    ExprKind::Address(place)
                        if is_output(place)
                            && arguments.iter().any(|other| is_plain_array(program, other)) =>
                    {
                        place.root()
                    }
                    _ => None,
                }));
            }
            let replaced = result.filter(|_| holders.len() == 1);
            (holders, replaced)
        }
        InstrKind::Unsupported(code) => {
            sources.extend(&code.variables);
            (sources.iter().copied().filter(may_hold_address).collect(), None)
        }
        _ => return,
    };
    // Setting a pointer that nothing else leads to makes it forget its old target.
    let replaced = replaced.filter(|var| !escaped.contains(var));
    let (holders, sources) = (
        if replaced.is_some() { holders } else { with_overlapping(overlaps, holders) },
        with_overlapping(overlaps, sources),
    );
    overlaps.retain(|&(a, b)| replaced != Some(a) && replaced != Some(b));
    let new = holders.into_iter().cartesian_product(&sources).filter(|&(a, &b)| a != b);
    overlaps.extend(new.flat_map(|(a, &b)| [(a, b), (b, a)]));
}

/// Adds the variables that a pointer may point into, or through.
fn addresses_in(expr: &Expr, anywhere: &BTreeSet<VarId>, found: &mut BTreeSet<VarId>) {
    match &expr.kind {
        _ if expr.ty != Scalar::Pointer => {}
        ExprKind::Address(place) | ExprKind::Load(place) => found.extend(holders_of(place, anywhere)),
        // A number turned into a pointer may be any address that was turned into a number.
        ExprKind::Cast(number) if number.ty != Scalar::Pointer => found.extend(anywhere),
        _ => expr.for_each_operand(&mut |operand| addresses_in(operand, anywhere, found)),
    }
}

/// The variables that a place is part of, or is reached through.
fn holders_of(place: &Place, anywhere: &BTreeSet<VarId>) -> BTreeSet<VarId> {
    let mut holders = BTreeSet::new();
    match &place.base {
        Base::Var(var) => _ = holders.insert(*var),
        Base::Pointee { pointer, .. } => addresses_in(pointer, anywhere, &mut holders),
    }
    holders
}
