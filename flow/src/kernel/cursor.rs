//! Rewrites expressions over pointers into expressions over arrays and subscripts.
//!
//! A pointer is a [`Cursor`]: a path into one variable, whose last subscript moves with pointer
//! arithmetic. A pointer whose variable is not known at some use has no model.

use std::collections::BTreeMap;

use presv_ir::{Base, BinaryOp, Expr, ExprKind, Place, Program, Scalar, Span, Step, Type, Value, VarId};

use super::edit::constant_cell;
use super::integers::Integers;
use super::storage::Layout;

/// Why an expression has no model, as a noun phrase.
pub(super) type Rewritten<T> = Result<T, &'static str>;

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Cursor {
    pub root: VarId,
    pub path: Vec<Step>,
}

/// What a variable that may hold an address holds at some point.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Target {
    Cell(Cursor),
    /// A pointer that is only handed on: a literal, null, or an input such as `stderr`.
    Handle(Expr),
    /// Undefined, or different on different paths.
    Lost,
}

/// Variables that are absent hold numbers.
pub(super) type Targets = BTreeMap<VarId, Target>;

const UNKNOWN_TARGET: &str = "a pointer that does not stay within one known array";
const OTHER_TYPE: &str = "an access through a pointer of another type";

pub(super) struct Rewriter<'a> {
    pub program: &'a Program,
    pub layout: &'a Layout,
    pub integers: &'a Integers,
    pub targets: &'a Targets,
}

impl Rewriter<'_> {
    /// Rewrites an arithmetic expression.
    pub(super) fn value(&self, expr: &mut Expr) -> Rewritten<()> {
        match &mut expr.kind {
            ExprKind::Binary(op, a, b)
                if op.is_comparison() && (self.is_address(a) || self.is_address(b)) =>
            {
                let (a, b, _) = self.positions(a, b)?;
                *expr = Expr::binary(*op, a, b);
            }
            ExprKind::Distance(a, b, _) => *expr = self.distance(a, b)?.cast(expr.ty),
            ExprKind::Binary(BinaryOp::Sub, a, b) if self.is_address(b) => {
                *expr = self.distance(a, b)?.cast(expr.ty)
            }
            ExprKind::Cast(pointer) if expr.ty == Scalar::Bool && pointer.ty == Scalar::Pointer => {
                return Err("a test for a null pointer");
            }
            _ if expr.ty == Scalar::Pointer => return Err("a pointer used as a value"),
            ExprKind::Load(place) => {
                *place = self.cell(place)?;
                if let Some(value) = constant_cell(self.program, place, expr.ty) {
                    *expr = value;
                }
            }
            _ => {
                let mut outcome = Ok(());
                expr.for_each_operand_mut(&mut |operand| {
                    outcome = outcome.and_then(|()| self.value(operand))
                });
                outcome?;
            }
        }
        Ok(())
    }

    /// The array cell or scalar that a place of arithmetic type is.
    pub(super) fn cell(&self, place: &Place) -> Rewritten<Place> {
        if place.as_var().is_some_and(|var| self.targets.contains_key(&var)) {
            return Err("an address used as a number");
        }
        let cursor = self.locate(place)?;
        match self.type_at(&cursor)? {
            Type::Scalar(_) => self.part_of(cursor, place.span),
            _ => Err("a pointer that is stored in memory"),
        }
    }

    /// Rewrites an argument of a function that is not inlined.
    pub(super) fn argument(&self, expr: &mut Expr, span: Span) -> Rewritten<()> {
        if expr.ty != Scalar::Pointer {
            return self.value(expr);
        }
        *expr = match self.target(expr)? {
            Target::Handle(handle) => handle,
            Target::Cell(mut cursor) => {
                let ty = self.type_at(&cursor)?;
                if !matches!(ty.innermost(), Type::Scalar(_)) {
                    return Err("passing structs or row pointers to a function without a body");
                }
                cursor.path.extend(ty.extents().iter().map(|_| Step::Index(zero())));
                Expr { kind: ExprKind::Address(self.part_of(cursor, span)?), ty: Scalar::Pointer }
            }
            Target::Lost => return Err(UNKNOWN_TARGET),
        };
        Ok(())
    }

    /// Is it a pointer, or one that GCC keeps in a 64-bit integer?
    pub(super) fn is_address(&self, expr: &Expr) -> bool {
        match &expr.kind {
            _ if expr.ty == Scalar::Pointer => true,
            _ if !matches!(expr.ty, Scalar::Int { bits: 64, .. }) => false,
            ExprKind::Load(place) => place.as_var().is_some_and(|var| self.targets.contains_key(&var)),
            ExprKind::Cast(a) => self.is_address(a),
            ExprKind::Binary(BinaryOp::Add, a, b) => self.is_address(a) || self.is_address(b),
            ExprKind::Binary(BinaryOp::Sub, a, b) => self.is_address(a) && !self.is_address(b),
            _ => false,
        }
    }

    pub(super) fn target(&self, expr: &Expr) -> Rewritten<Target> {
        let cursor = match &expr.kind {
            ExprKind::Text(_) | ExprKind::Const(Value::Pointer(_)) => {
                return Ok(Target::Handle(expr.clone()));
            }
            ExprKind::Cast(a) if self.is_address(a) => return self.target(a),
            ExprKind::Load(place) => match place.as_var() {
                Some(var) => return Ok(self.targets.get(&var).cloned().unwrap_or(Target::Lost)),
                // A stored pointer is never written, so the row that it reaches is one more dimension.
                None => {
                    let mut row = self.locate(place)?;
                    if !matches!(self.type_at(&row)?, Type::Pointer(_)) {
                        return Err(OTHER_TYPE);
                    }
                    row.path.push(Step::Index(zero()));
                    row
                }
            },
            ExprKind::Address(Place { base: Base::Pointee { pointer, element }, path, .. }) => {
                match (self.target(pointer)?, &path[..]) {
                    (Target::Cell(start), [Step::Index(bytes)])
                        if element.size(self.program) == Some(1)
                            && !self.is_same_type(self.type_at(&start)?, element) =>
                    {
                        self.moved_by_bytes(start, bytes, BinaryOp::Add)?
                    }
                    (Target::Cell(start), _) => self.follow(start, element, path)?,
                    _ => return Err(UNKNOWN_TARGET),
                }
            }
            ExprKind::Address(place) => self.locate(place)?,
            ExprKind::Binary(op @ (BinaryOp::Add | BinaryOp::Sub), a, b) => {
                let (address, bytes) = if self.is_address(a) { (a, b) } else { (b, a) };
                self.moved_by_bytes(self.cursor(address)?, bytes, *op)?
            }
            ExprKind::Select(condition, a, b) => {
                let condition = self.rewritten(condition)?;
                let choose =
                    |_, a: &Expr, b: &Expr| Expr::select(condition.clone(), long(a.clone()), long(b.clone()));
                return Ok(self
                    .cursor(a)?
                    .merge(&self.cursor(b)?, choose)
                    .map_or(Target::Lost, Target::Cell));
            }
            _ => return Err(UNKNOWN_TARGET),
        };
        Ok(Target::Cell(cursor))
    }

    fn cursor(&self, pointer: &Expr) -> Rewritten<Cursor> {
        match self.target(pointer)? {
            Target::Cell(cursor) => Ok(cursor),
            Target::Handle(Expr { kind: ExprKind::Const(_), .. }) => Err("a null pointer, or a test for one"),
            Target::Handle(_) => {
                Err("an access to a string literal, or through a pointer to an unknown type")
            }
            Target::Lost => Err(UNKNOWN_TARGET),
        }
    }

    fn locate(&self, place: &Place) -> Rewritten<Cursor> {
        match &place.base {
            Base::Var(var) if self.targets.contains_key(var) => Err("the address of a pointer"),
            Base::Var(var) => self.extended(Cursor { root: *var, path: Vec::new() }, &place.path),
            Base::Pointee { pointer, element } => {
                let cursor = self.follow(self.cursor(pointer)?, element, &place.path)?;
                Ok(if matches!(**element, Type::Scalar(_)) { self.spread_over_rows(cursor) } else { cursor })
            }
        }
    }

    /// Where `path` leads from a pointer that is read as pointing to `element`.
    fn follow(&self, mut cursor: Cursor, element: &Type, path: &[Step]) -> Rewritten<Cursor> {
        // A pointer to an array also points to its first cell.
        while !self.is_same_type(self.type_at(&cursor)?, element) {
            if !self.type_at(&cursor)?.is_array() {
                return Err(OTHER_TYPE);
            }
            cursor.path.push(Step::Index(zero()));
        }
        let Some((Step::Index(offset), rest)) = path.split_first() else { return Err(UNKNOWN_TARGET) };
        self.extended(cursor.moved(self.rewritten(offset)?, BinaryOp::Add)?, rest)
    }

    /// Programs walk a whole matrix from `&a[0][0]`. Calling that out of bounds would make their
    /// proofs vacuous, so the offset is spread over the rows.
    fn spread_over_rows(&self, mut cell: Cursor) -> Cursor {
        let Some(shape) = self.layout.shape(cell.root) else { return cell };
        let extents = shape.extents();
        let is_zero = |step: &Step| matches!(step, Step::Index(index) if index.as_integer() == Some(0));
        let rank = extents.len();
        if rank < 2 || cell.path.len() != rank || !cell.path[..rank - 1].iter().all(is_zero) {
            return cell;
        }
        let (Some(inner), Some(Step::Index(offset))) =
            (extents[1..].iter().copied().collect::<Option<Vec<_>>>(), cell.path.last())
        else {
            return cell;
        };
        let mut rest = long(offset.clone());
        for (step, extent) in cell.path[1..].iter_mut().zip(inner).rev() {
            *step = Step::Index(Expr::binary(BinaryOp::Rem, rest.clone(), long(extent.clone())));
            rest = Expr::binary(BinaryOp::Div, rest, long(extent.clone()));
        }
        cell.path[0] = Step::Index(rest);
        cell
    }

    fn moved_by_bytes(&self, cursor: Cursor, bytes: &Expr, op: BinaryOp) -> Rewritten<Cursor> {
        let size =
            self.type_at(&cursor)?.size(self.program).filter(|&size| self.integers.is_multiple(bytes, size));
        let size = Expr::integer(size.ok_or("an address that may lie inside a cell")?.into(), Scalar::LONG);
        let bytes = long(self.rewritten(bytes)?);
        let cells = match (bytes.as_integer(), size.as_integer()) {
            (Some(bytes), Some(size)) => Expr::integer(bytes / size, Scalar::LONG),
            _ => Expr::binary(BinaryOp::Div, bytes, size),
        };
        cursor.moved(cells, op)
    }

    /// Numbers that compare as the two pointers do, and the type that they point to.
    fn positions(&self, a: &Expr, b: &Expr) -> Rewritten<(Expr, Expr, &Type)> {
        let (a, b) = (self.cursor(a)?, self.cursor(b)?);
        let ty = self.type_at(&a)?;
        let unrelated = "a comparison of pointers that may lie in different arrays";
        a.merge(&b, |_, a, _| a.clone()).ok_or(unrelated)?;
        match (a.path.split_last(), b.path.split_last()) {
            (Some((Step::Index(i), row_of_a)), Some((Step::Index(j), row_of_b))) if row_of_a == row_of_b => {
                Ok((long(i.clone()), long(j.clone()), ty))
            }
            _ => Ok((self.flat_position(&a).ok_or(unrelated)?, self.flat_position(&b).ok_or(unrelated)?, ty)),
        }
    }

    /// The row-major position of a cursor in an array of arrays.
    fn flat_position(&self, cursor: &Cursor) -> Option<Expr> {
        let extents = self.layout.shape(cursor.root)?.extents();
        let mut indices = cursor.path.iter().map(|step| match step {
            Step::Index(index) => Some(long(index.clone())),
            Step::Field(_) => None,
        });
        let first = indices.next()??;
        indices.enumerate().try_fold(first, |rows, (level, index)| {
            let extent = long((*extents.get(level + 1)?)?.clone());
            Some(Expr::binary(BinaryOp::Add, Expr::binary(BinaryOp::Mul, rows, extent), index?))
        })
    }

    fn distance(&self, a: &Expr, b: &Expr) -> Rewritten<Expr> {
        let (a, b, ty) = self.positions(a, b)?;
        let size = ty.size(self.program).ok_or("the distance between rows of a variable length")?;
        Ok(Expr::binary(
            BinaryOp::Mul,
            Expr::binary(BinaryOp::Sub, a, b),
            Expr::integer(size.into(), Scalar::LONG),
        ))
    }

    fn extended(&self, mut cursor: Cursor, path: &[Step]) -> Rewritten<Cursor> {
        for step in path {
            cursor.path.push(match step {
                Step::Index(index) => Step::Index(self.rewritten(index)?),
                Step::Field(_) => step.clone(),
            });
        }
        Ok(cursor)
    }

    fn rewritten(&self, expr: &Expr) -> Rewritten<Expr> {
        let mut copy = expr.clone();
        self.value(&mut copy).map(|()| copy)
    }

    fn type_at(&self, cursor: &Cursor) -> Rewritten<&Type> {
        let shape = self.layout.shape(cursor.root).ok_or("a variable of this type")?;
        cursor.path.iter().try_fold(shape, |ty, step| match (ty, step) {
            (Type::Array { element, .. } | Type::Pointer(element), Step::Index(_)) => Ok(&**element),
            (Type::Struct(id), Step::Field(field)) => self.program.structs[id.index()]
                .fields
                .get(*field as usize)
                .map(|field| &field.ty)
                .ok_or(OTHER_TYPE),
            _ => Err(OTHER_TYPE),
        })
    }

    fn is_same_type(&self, a: &Type, b: &Type) -> bool {
        match (a, b) {
            (Type::Array { element: a, extent: Some(m) }, Type::Array { element: b, extent: Some(n) }) => {
                self.integers.are_equal(m, n) && self.is_same_type(a, b)
            }
            (Type::Pointer(a), Type::Pointer(b)) => self.is_same_type(a, b),
            _ => a == b,
        }
    }

    fn part_of(&self, cursor: Cursor, span: Span) -> Rewritten<Place> {
        let mut fields = Vec::new();
        let mut path = cursor.path;
        path.retain(|step| match step {
            Step::Field(field) => {
                fields.push(*field);
                false
            }
            Step::Index(_) => true,
        });
        let var = self
            .layout
            .part(cursor.root, &fields)
            .ok_or("a union, a linked structure or a pointer in a local")?;
        Ok(Place { base: Base::Var(var), path, span })
    }
}

impl Cursor {
    /// The cursor that is either of two with the same variable and fields. `join` gives a subscript
    /// where theirs differ, from its position and the two.
    pub(super) fn merge(
        &self,
        other: &Cursor,
        mut join: impl FnMut(usize, &Expr, &Expr) -> Expr,
    ) -> Option<Cursor> {
        if self.root != other.root || self.path.len() != other.path.len() {
            return None;
        }
        let path = self.path.iter().zip(&other.path).enumerate().map(|(position, steps)| match steps {
            (a, b) if a == b => Some(a.clone()),
            (Step::Index(a), Step::Index(b)) => Some(Step::Index(join(position, a, b))),
            _ => None,
        });
        Some(Cursor { root: self.root, path: path.collect::<Option<_>>()? })
    }

    fn moved(mut self, cells: Expr, op: BinaryOp) -> Rewritten<Cursor> {
        match self.path.last_mut() {
            _ if cells.as_integer() == Some(0) => {}
            Some(Step::Index(index)) if index.as_integer() == Some(0) && op == BinaryOp::Add => {
                *index = cells
            }
            Some(Step::Index(index)) => *index = Expr::binary(op, long(index.clone()), long(cells)),
            _ => return Err("arithmetic on a pointer to a single variable"),
        }
        Ok(self)
    }
}

pub(super) fn zero() -> Expr {
    Expr::integer(0, Scalar::LONG)
}

pub(super) fn long(expr: Expr) -> Expr {
    expr.cast(Scalar::LONG)
}
