//! Finds an input that some conditions admit, so that a proof under them is not vacuous.

use std::sync::Arc;

use crate::paths::outline::{Inputs, Meaning};
use crate::paths::setting::refusal;
use crate::problem::{Cause, Hint, Problem, Rules, Stuck};
use presv_flow::kernel::Kernel;
use presv_ir::{Deadline, Explanation, Expr, Pair, Scalar, Side, Value, VarId};
use presv_logic::smt::{Example, Solver};
use presv_logic::term::{Op, Sort, Substitution, Term, Terms, Val};

/// An input on which `conditions` hold and the extents of the kernel's inputs are defined and not
/// negative, or `None` when there is none.
pub fn satisfy(kernel: &Kernel, conditions: &[Expr], deadline: Deadline) -> Result<Option<Hint>, Stuck> {
    let mut named = Vec::new();
    conditions.iter().for_each(|condition| condition.for_each_load(&mut |place| named.extend(place.root())));
    named.sort_unstable();
    named.dedup();
    let problem = Problem {
        kernels: Pair { original: kernel.clone(), transformed: kernel.clone() },
        inputs: named.into_iter().map(|var| Pair { original: var, transformed: var }).collect(),
        outputs: Vec::new(),
        result_observed: false,
        assumptions: Vec::new(),
        rules: Rules { deadline, ..Rules::within(deadline.remaining()) },
    };
    let mut terms = Terms::new(false, false);
    let mut inputs = Inputs::new(&mut terms, &problem);
    let meaning = Meaning::new(&mut terms, &mut inputs, Side::Original, &Arc::new(kernel.program().clone()));
    let admitted = meaning.admits(conditions).map_err(|obstacle| refusal(&problem, &obstacle))?;
    let used = terms.symbols(&[admitted]);
    let scalars: Vec<_> =
        scalar_inputs(&terms, &inputs).into_iter().filter(|input| used.contains(&input.1)).collect();
    let symbols: Vec<_> = scalars.iter().map(|input| input.1).collect();
    let values = match trivial(&mut terms, admitted, &symbols) {
        Some(values) => values,
        None if admitted == Term::FALSE => return Ok(None),
        None => match Solver::new(deadline, false).example(&mut terms, &[], admitted, &symbols) {
            Example::Found(values) => values,
            Example::None => return Ok(None),
            Example::Unknown if deadline.has_passed() => return Err(Stuck::timeout()),
            Example::Unknown => {
                let at = kernel.program().locate(kernel.function().span);
                let why = Explanation::new("no input was found that meets the assumptions")
                    .label(at, "for this function");
                return Err(Stuck::new(Cause::OutOfScope, why));
            }
        },
    };
    let known =
        scalars.iter().zip(values).filter_map(|(&(var, _, ty), value)| Some((var, as_value(&value?, ty)?)));
    Ok(Some(Hint { scalars: known.collect(), ..Hint::default() }))
}

/// The original's scalar inputs, with their symbols and types.
pub fn scalar_inputs(terms: &Terms, inputs: &Inputs) -> Vec<(VarId, Term, Scalar)> {
    let program = inputs.kernel(Side::Original).program();
    let scalar = |(holds, symbol): (presv_pres::Holds, Term)| {
        let ty = program[holds.var()?]
            .ty
            .scalar()
            .filter(|&ty| ty != Scalar::Pointer && terms.is_symbol(symbol))?;
        Some((holds.var()?, symbol, ty))
    };
    inputs.starts(Side::Original).into_iter().filter_map(scalar).collect()
}

pub fn as_value(value: &Val, ty: Scalar) -> Option<Value> {
    match *value {
        Val::Int(whole) if ty.is_integer() => Some(Value::wrapped(whole, ty)),
        Val::Float(bits) if ty.is_floating() => Some(Value::Float(f64::from_bits(bits))),
        _ => None,
    }
}

/// Tries one number for all symbols: 0, 1, and those around the constants in the condition.
fn trivial(terms: &mut Terms, condition: Term, symbols: &[Term]) -> Option<Vec<Option<Val>>> {
    let constants =
        terms.subterms(&[condition]).into_iter().filter(|&term| matches!(terms.op(term), Op::Sum(_)));
    let around = constants
        .map(|sum| terms.parts(sum).constant.saturating_abs())
        .take(8)
        .flat_map(|it| [it, it.saturating_add(1)]);
    for number in [1, 0].into_iter().chain(around).collect::<Vec<_>>() {
        let constant = |&symbol: &Term| match terms.sort(symbol) {
            Sort::Bool => Some(((number != 0).into(), (number != 0).into())),
            Sort::Float(ty) if number < 1 << 24 => {
                Some((terms.float(number as f64, ty), Val::float(number as f64)))
            }
            Sort::Int if terms.range(symbol).high >= Some(number) => {
                Some((terms.int(number), Val::Int(number)))
            }
            _ => None,
        };
        let Some(constants) = symbols.iter().map(constant).collect::<Option<Vec<(Term, Val)>>>() else {
            continue;
        };
        let mut values: Substitution = symbols.iter().copied().zip(constants.iter().map(|it| it.0)).collect();
        if terms.substitute(condition, &mut values) == Term::TRUE {
            return Some(constants.into_iter().map(|it| Some(it.1)).collect());
        }
    }
    None
}
