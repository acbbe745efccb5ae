//! The value of one expression, over any store.

use presv_ir::{
    Base, BinaryOp, Expr, ExprKind, Place, Pointer, Program, Scalar, Step, Trap, Type, Value, VarId, ops,
};
use smallvec::SmallVec;

use super::math;
use super::memory::moved;

/// Where [`evaluate`] finds variables.
pub trait Store {
    type Error: From<Trap>;

    /// The value at `place`, whose subscripts have these values. Checking them is the store's job.
    fn load(&mut self, place: &Place, subscripts: &[i64], ty: Scalar) -> Result<Value, Self::Error>;

    /// Where a variable lies. Only [`locate`] asks.
    fn variable(&mut self, _var: VarId) -> Result<Pointer, Self::Error> {
        Err(Trap::NotModelled.into())
    }

    /// The value of an `Address`, a `Function` or a `Text`.
    fn pointer(&mut self, _expr: &Expr) -> Result<Value, Self::Error> {
        Err(Trap::NotModelled.into())
    }

    /// Two operands, with pointers turned into offsets from null if they have addresses.
    fn flatten(&self, values: [Value; 2]) -> [Value; 2] {
        values
    }
}

impl<F: FnMut(&Place, &[i64]) -> Result<Value, Trap>> Store for F {
    type Error = Trap;

    fn load(&mut self, place: &Place, subscripts: &[i64], _: Scalar) -> Result<Value, Trap> {
        self(place, subscripts)
    }
}

/// Evaluates the operands from left to right, and only those that C evaluates.
pub fn evaluate<S: Store>(expr: &Expr, store: &mut S) -> Result<Value, S::Error> {
    Ok(match &expr.kind {
        ExprKind::Const(value) => *value,
        ExprKind::Load(place) => {
            let subscripts = subscripts(place, store)?;
            store.load(place, &subscripts, expr.ty)?
        }
        ExprKind::Unary(op, operand) => ops::unary(*op, evaluate(operand, store)?, operand.ty)?,
        ExprKind::Binary(op, left, right) => match (op, evaluate(left, store)?) {
            (BinaryOp::And, first) if !first.is_true() => false.into(),
            (BinaryOp::Or, first) if first.is_true() => true.into(),
            (_, first) => {
                let second = evaluate(right, store)?;
                let [first, second] = store.flatten([first, second]);
                math::binary(*op, first, second, left.ty)?
            }
        },
        ExprKind::Cast(operand) => {
            let value = evaluate(operand, store)?;
            let [value, _] = if expr.ty.is_integer() { store.flatten([value; 2]) } else { [value; 2] };
            math::cast(value, operand.ty, expr.ty)?
        }
        ExprKind::Select(condition, then, otherwise) => {
            let chosen = if evaluate(condition, store)?.is_true() { then } else { otherwise };
            evaluate(chosen, store)?
        }
        ExprKind::Math(name, operands) => {
            let operands: Result<SmallVec<[Value; 3]>, _> =
                operands.iter().map(|operand| evaluate(operand, store)).collect();
            math(name, &operands?, expr.ty)?
        }
        ExprKind::Distance(to, from, _) => {
            let ends = [evaluate(to, store)?, evaluate(from, store)?];
            distance(store.flatten(ends))?
        }
        ExprKind::Address(_) | ExprKind::Function(_) | ExprKind::Text(_) => store.pointer(expr)?,
    })
}

/// The values of a place's subscripts, outermost first.
pub fn subscripts<S: Store>(place: &Place, store: &mut S) -> Result<SmallVec<[i64; 4]>, S::Error> {
    place.subscripts().map(|subscript| integer(subscript, store)).collect()
}

/// Where a place lies, given the values of its subscripts. Each must lie within its own extent.
pub fn locate<S: Store>(
    program: &Program,
    place: &Place,
    subscripts: &[i64],
    store: &mut S,
) -> Result<Pointer, S::Error> {
    walk(program, place, subscripts, true, store)
}

/// The value of the `Address` of a place, which may lie past the end of its array.
pub fn address<S: Store>(program: &Program, place: &Place, store: &mut S) -> Result<Pointer, S::Error> {
    let subscripts = subscripts(place, store)?;
    walk(program, place, &subscripts, false, store)
}

/// The size of a type in bytes; `None` when an extent is not stated or a struct is incomplete.
pub fn size_of<S: Store>(program: &Program, ty: &Type, store: &mut S) -> Result<Option<u64>, S::Error> {
    let Type::Array { element, extent } = ty else { return Ok(ty.size(program)) };
    let element = size_of(program, element, store)?;
    let Some(extent) = extent else { return Ok(None) };
    let count = u64::try_from(integer(extent, store)?).map_err(|_| Trap::NegativeExtent)?;
    Ok(element.map(|element| element.saturating_mul(count)))
}

/// The step of a place's path that subscripts the last member of the struct that a pointer points
/// to. The struct may have been allocated with more room, so that extent is no upper bound.
pub(super) fn open_step(program: &Program, place: &Place) -> Option<usize> {
    let (Base::Pointee { element, .. }, [Step::Index(first), ..]) = (&place.base, &place.path[..]) else {
        return None;
    };
    let (mut ty, mut position) = (&**element, 1);
    while let (Type::Struct(id), Some(&Step::Field(field))) = (ty, place.path.get(position)) {
        let record = &program.structs[id.index()];
        if !record.is_union && field as usize + 1 != record.fields.len() {
            return None;
        }
        (ty, position) = (&record.fields.get(field as usize)?.ty, position + 1);
    }
    (position > 1 && first.as_integer() == Some(0)).then_some(position)
}

pub(super) fn distance([to, from]: [Value; 2]) -> Result<Value, Trap> {
    match (to, from) {
        (Value::Pointer(to), Value::Pointer(from)) if to.object == from.object => {
            Ok(Value::Int(to.offset.wrapping_sub(from.offset)))
        }
        _ => Err(Trap::NotModelled),
    }
}

fn walk<S: Store>(
    program: &Program,
    place: &Place,
    subscripts: &[i64],
    checked: bool,
    store: &mut S,
) -> Result<Pointer, S::Error> {
    let mut subscripts = subscripts.iter().copied();
    let mut index =
        |at: Pointer, element: &Type, extent: Option<&Expr>, store: &mut S| -> Result<Pointer, S::Error> {
            let index = subscripts.next().ok_or(Trap::NotModelled)?;
            match extent {
                Some(extent) if checked && !(0..integer(extent, store)?).contains(&index) => {
                    Err(Trap::OutOfBounds.into())
                }
                _ if index == 0 => Ok(at),
                _ => {
                    let size = size_of(program, element, store)?.and_then(|size| i64::try_from(size).ok());
                    Ok(moved(at, index.saturating_mul(size.ok_or(Trap::NotModelled)?)))
                }
            }
        };
    let (mut at, mut ty, path) = match &place.base {
        Base::Var(var) => (store.variable(*var)?, &program[*var].ty, &place.path[..]),
        Base::Pointee { pointer, element } => match (evaluate(pointer, store)?, place.path.get(1..)) {
            (Value::Pointer(start), Some(path)) => (index(start, element, None, store)?, &**element, path),
            _ => return Err(Trap::NotModelled.into()),
        },
    };
    let open = open_step(program, place);
    for (position, step) in (place.path.len() - path.len()..).zip(path) {
        (at, ty) = match (ty, step) {
            (Type::Array { element, extent }, Step::Index(_)) => {
                (index(at, element, extent.as_deref().filter(|_| open != Some(position)), store)?, &**element)
            }
            (Type::Struct(id), Step::Field(field)) if ty.size(program).is_some() => {
                let field =
                    program.structs[id.index()].fields.get(*field as usize).ok_or(Trap::NotModelled)?;
                (moved(at, field.offset as i64), &field.ty)
            }
            _ => return Err(Trap::NotModelled.into()),
        };
    }
    Ok(at)
}

fn integer<S: Store>(expr: &Expr, store: &mut S) -> Result<i64, S::Error> {
    match evaluate(expr, store)? {
        Value::Int(value) => Ok(value),
        _ => Err(Trap::NotModelled.into()),
    }
}
