//! Refuses a check in which nothing but a constant is observed, since any proof would be vacuous.

use presv_ir::{Base, Body, Callee, FunctionId, InstrKind, Program, Storage, Terminator, Value, VarId};
use presv_proof::comparison::{Claim, Options, Pairing, Refusal};

pub(super) fn refuse_vacuous(pairing: &Pairing, claims: &[Claim], options: &Options) -> Result<(), Refusal> {
    let entry_points: Vec<_> = claims.iter().filter(|claim| !pairing.is_helper(claim.functions)).collect();
    let is_changed = |claim: &&Claim| !pairing.changed_below([claim.functions.original]).is_empty();
    // An unchanged function that does something must not vouch for a changed one that does nothing.
    let changed: Vec<_> = entry_points.iter().copied().filter(is_changed).collect();
    let at_stake = if changed.is_empty() { entry_points } else { changed };
    let is_silent = |claim: &&Claim| {
        let sides = pairing.programs.zip(claim.functions);
        let results = sides.map(|(program, function)| constant_result(program, function));
        claim.observed.is_empty()
            && results.original.is_some()
            && results.original == results.transformed
            && !sides
                .both()
                .into_iter()
                .any(|(program, function)| has_effects(program, function, &options.ignore))
    };
    match at_stake.first() {
        Some(claim) if at_stake.iter().all(is_silent) => {
            let function = &pairing.programs.original[claim.functions.original];
            let cause = format!(
                "nothing but a constant is observed of `{}`, so a proof would say nothing; name its results with --observe VAR",
                function.name
            );
            Err(Refusal::new(pairing.programs.original.locate(function.span), cause))
        }
        _ => Ok(()),
    }
}

/// The constants that a function can return, if there is at most one and nothing else.
fn constant_result(program: &Program, function: FunctionId) -> Option<Option<Value>> {
    let body = program[function].body.as_ref()?;
    let mut returned = Vec::new();
    for block in &body.blocks {
        let Terminator::Return(Some(value)) = &block.terminator else { continue };
        // Three-address code returns its constants through a temporary.
        match value.as_var().filter(|&var| program[var].storage == Storage::Temporary) {
            Some(var) => {
                for instr in body.instrs().filter(|instr| instr.target() == Some(var)) {
                    let InstrKind::Assign { value, .. } = &instr.kind else { return None };
                    returned.push(value.as_const()?);
                }
            }
            None => returned.push(value.as_const()?),
        }
    }
    returned.dedup();
    (returned.len() <= 1).then(|| returned.pop())
}

/// May it change anything that is observed, other than its result?
fn has_effects(program: &Program, function: FunctionId, ignored: &[String]) -> bool {
    let is_observed = |var: VarId| !ignored.contains(&program[var].name);
    let bodies = program.reachable_from([function]).into_iter().filter_map(|id| program[id].body.as_ref());
    bodies.flat_map(Body::instrs).any(|instr| match &instr.kind {
        InstrKind::Assign { place, .. } => match &place.base {
            Base::Var(var) => program[*var].is_static() && is_observed(*var),
            Base::Pointee { pointer, .. } => pointer.as_var().is_none_or(is_observed),
        },
        InstrKind::Call { callee: Callee::Function(callee), result, .. } => {
            program[*callee].body.is_none() || result.is_some_and(|var| program[var].is_static())
        }
        InstrKind::Call { .. } | InstrKind::Unsupported(_) => true,
        InstrKind::Declare(_) | InstrKind::Retire(_) | InstrKind::Marker(_) => false,
    })
}
