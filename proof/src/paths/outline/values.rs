//! The sorts of types, and constants as terms.

use presv_ir::{Scalar, Type, Value};
use presv_logic::term::{Sort, Term, Terms};

pub fn sort_of(ty: &Type) -> Sort {
    let float = ty.innermost().scalar().filter(|cell| cell.is_floating());
    match (ty.extents().len(), float) {
        (0, Some(ty)) => Sort::Float(ty),
        (0, None) if ty.scalar() == Some(Scalar::Bool) => Sort::Bool,
        (0, None) => Sort::Int,
        (rank, _) => Sort::Array { rank, float },
    }
}

/// `None` for a pointer to an object.
pub(super) fn constant(terms: &mut Terms, value: Value, ty: Scalar) -> Option<Term> {
    match value {
        _ if ty == Scalar::Bool => Some(value.is_true().into()),
        Value::Int(_) => value.to_integer(ty).map(|value| terms.int(value)),
        Value::Float(value) => Some(terms.float(value, ty)),
        Value::Pointer(pointer) => (pointer.object == 0).then(|| terms.int(pointer.offset.into())),
    }
}

/// A condition as 0 or 1; any other value as it is.
pub(super) fn number(terms: &mut Terms, value: Term) -> Term {
    if terms.sort(value) == Sort::Bool { terms.ite(value, Term::ONE, Term::ZERO) } else { value }
}
