//! Rewrites one side over the arrays of its alias classes.
//!
//! Addresses and the conditions on them go into statements of their own, so that no expression is
//! repeated. Under `&&`, `||` and `?:` those statements are guarded.

use std::collections::{BTreeMap, BTreeSet};

use presv_ir::cfg::Cfg;
use presv_ir::{
    Base, BinaryOp, Body, Expr, ExprKind, Instr, InstrKind, Place, Pointer, Program, Scalar, Side, Span,
    Step, Storage, Type, UnaryOp, Value, VarId, Variable,
};

use super::classes::{Access, Classes};
use super::objects::{ObjectId, Objects};
use super::owners::Owners;
use super::points_to::PointsTo;
use super::{Code, cells};
use crate::kernel::edit::{assign, constant_cell};
use crate::kernel::{Obstacle, preconditions};

/// The distance between objects whose place the program cannot tell.
const SPACING: i64 = 1 << 44;

pub(super) type Rewritten<T> = Result<T, &'static str>;

pub(super) struct Rewriter<'a> {
    pub side: Side,
    pub code: &'a Code<'a>,
    pub objects: &'a Objects,
    pub points_to: &'a PointsTo<'a>,
    pub classes: &'a Classes,
    pub program: Program,
    /// The variable of each class.
    pub arrays: Vec<VarId>,
    /// Changes whenever memory may have been freed.
    pub epoch: VarId,
    /// Of the transformed side's objects that can end before the function does.
    pub is_alive: BTreeMap<ObjectId, VarId>,
    pub owners: Owners,
    pub span: Span,
    locals: Vec<VarId>,
    instrs: Vec<Instr>,
    guard: Option<Expr>,
}

/// Where a place lies.
pub(super) struct Located {
    pub address: Expr,
    /// The address of the struct that it is a member of, and that struct's size.
    pub member_of: Option<(Expr, u64)>,
    /// Do its subscripts keep it within a variable?
    pub is_in_variable: bool,
}

/// The program with the new body, and the variables of the classes and then of the epoch.
pub(super) fn rewrite(
    side: Side,
    code: &Code,
    objects: &Objects,
    points_to: &PointsTo,
    classes: &Classes,
) -> Result<(Program, Vec<VarId>), Obstacle> {
    let (mut program, span) = (code.program.clone(), code.program[code.function].span);
    let mut add = |name: String, ty, storage| program.add_variable(Variable::new(name, ty, storage, span));
    let array = |(number, class): (usize, &super::classes::Class)| {
        let cell = Type::Scalar(class.cell);
        let ty = if class.is_scalar { cell } else { Type::Array { element: Box::new(cell), extent: None } };
        let mut names = class
            .objects
            .iter()
            .filter_map(|&id| objects.variable(side, id))
            .map(|var| &*code.program[var].name);
        add(
            names
                .next()
                .filter(|_| class.objects.len() == 1)
                .map_or_else(|| format!("memory{number}"), str::to_owned),
            ty,
            class.storage,
        )
    };
    let arrays: Vec<_> = classes.iter().enumerate().map(array).collect();
    let epoch = add("epoch".into(), Type::Scalar(Scalar::Pointer), Storage::Global { exported: true });
    arrays.iter().zip(classes.iter()).for_each(|(&var, class)| program[var].constant = class.is_constant);
    let (is_alive, locals, instrs) = Default::default();
    let owners = Owners::new(side, code)?;
    let mut rewriter = Rewriter {
        side,
        code,
        objects,
        points_to,
        classes,
        program,
        arrays,
        epoch,
        is_alive,
        owners,
        span,
        locals,
        instrs,
        guard: None,
    };
    let body = rewriter.body()?;
    rewriter.retype();
    rewriter.program[code.function].body = Some(body);
    rewriter.arrays.push(epoch);
    Ok((rewriter.program, rewriter.arrays))
}

impl Rewriter<'_> {
    fn body(&mut self) -> Result<Body, Obstacle> {
        let mut body = self.code.body.clone();
        let cfg = Cfg::new(&body);
        let in_loops: BTreeSet<_> = cfg.loops().into_iter().flat_map(|found| found.blocks).collect();
        // Conditions on the parameters alone stay first, where a prover looks for them.
        let count = preconditions(&body).take_while(|condition| self.reads_no_memory(condition)).count();
        let stated: Vec<_> = body[Body::ENTRY].instrs.drain(..count).collect();
        stated
            .iter()
            .try_for_each(|instr| self.instr(instr, false))
            .and_then(|()| self.enter())
            .map_err(|what| Obstacle::new(self.span, what))?;
        for id in body.block_ids() {
            let (block, repeats) = (&mut body[id], in_loops.contains(&id) || !cfg.is_reducible());
            self.owners.start_block(id);
            for instr in std::mem::take(&mut block.instrs) {
                self.span = instr.span;
                self.instr(&instr, repeats).map_err(|what| Obstacle::new(instr.span, what))?;
            }
            self.span = block.terminator_span;
            if let Some(operand) = block.terminator.operand_mut() {
                *operand = self.value(operand).map_err(|what| Obstacle::new(self.span, what))?;
            }
            block.instrs = std::mem::take(&mut self.instrs);
        }
        body.locals.retain(|&var| self.objects.of_variable(self.side, var).is_none());
        body.locals.append(&mut self.locals);
        body.constructs.clear();
        Ok(body)
    }

    fn reads_no_memory(&self, expr: &Expr) -> bool {
        let mut reads_none = true;
        expr.for_each_load(&mut |place| reads_none &= self.points_to.register(self.side, place).is_some());
        reads_none
    }

    fn enter(&mut self) -> Rewritten<()> {
        for var in self.arrays.clone() {
            if self.program[var].storage == Storage::Local {
                self.locals.push(var);
                self.emit(InstrKind::Declare(var));
            }
        }
        let (code, side) = (self.code, self.side);
        for instr in code.body.instrs().filter(|_| side == Side::Transformed) {
            if let InstrKind::Retire(var) = instr.kind
                && let Some(object) = self.objects.of_variable(self.side, var)
                && !self.is_alive.contains_key(&object)
            {
                let flag = self.temporary(Expr::boolean(true));
                self.is_alive.insert(object, flag);
            }
        }
        self.start_owners();
        self.describe_arguments()
    }

    /// Makes the pointers that stay out of memory numbers.
    fn retype(&mut self) {
        fn as_number(ty: &mut Type) {
            match ty {
                Type::Pointer(_) => *ty = Type::Scalar(Scalar::Pointer),
                Type::Array { element, .. } => as_number(element),
                _ => {}
            }
        }
        as_number(&mut self.program[self.code.function].result);
        for var in self.program.var_ids() {
            let mut initialiser = std::mem::take(&mut self.program[var].initialiser);
            for (_, value) in &mut initialiser {
                if let Some(object) = self
                    .objects
                    .of_constant(self.side, value)
                    .filter(|id| !self.points_to.numbered.contains(id))
                {
                    *value = fixed_address(object);
                }
            }
            let variable = &mut self.program[var];
            as_number(&mut variable.ty);
            (variable.initialiser, variable.declared_extent) = (initialiser, None);
        }
    }

    fn instr(&mut self, instr: &Instr, repeats: bool) -> Rewritten<()> {
        match &instr.kind {
            InstrKind::Assign { place, value } => {
                let value = self.value(value)?;
                self.store(place, value)
            }
            InstrKind::Call { result, callee, arguments } => self.call(*result, callee, arguments),
            &InstrKind::Declare(var) => self.declare(var, repeats),
            &InstrKind::Retire(var) => self.retire(var),
            &InstrKind::Marker(marker) => self.pass(marker),
            InstrKind::Unsupported(_) => Err("this statement"),
        }
    }

    pub(super) fn value(&mut self, expr: &Expr) -> Rewritten<Expr> {
        Ok(match &expr.kind {
            ExprKind::Load(place) => return self.load(place, expr.ty),
            ExprKind::Address(place) => self.locate(place, false)?.address,
            ExprKind::Text(_) | ExprKind::Function(_) => {
                self.base(self.objects.of_constant(self.side, expr).ok_or("this constant")?)?
            }
            ExprKind::Const(Value::Pointer(Pointer { offset, .. })) if *offset < 0 => {
                exact(Expr::integer((*offset).into(), Scalar::UNSIGNED_LONG))
            }
            ExprKind::Cast(number) if expr.ty == Scalar::Pointer && number.ty != Scalar::Pointer => {
                exact(self.value(number)?.cast(Scalar::UNSIGNED_LONG))
            }
            ExprKind::Distance(a, b) => self.distance(a, b)?.cast(expr.ty),
            ExprKind::Binary(op @ (BinaryOp::And | BinaryOp::Or), first, second)
                if !self.reads_no_memory(second) || measures(second) =>
            {
                let first = self.named(first)?;
                let second = self.under(&first, *op == BinaryOp::And, second)?;
                Expr { kind: ExprKind::Binary(*op, Box::new(first), Box::new(second)), ty: expr.ty }
            }
            ExprKind::Select(condition, then, otherwise)
                if [then, otherwise].iter().any(|arm| !self.reads_no_memory(arm) || measures(arm)) =>
            {
                let condition = self.named(condition)?;
                let (then, otherwise) =
                    (self.under(&condition, true, then)?, self.under(&condition, false, otherwise)?);
                Expr::select(condition, then, otherwise)
            }
            _ => {
                let (mut copy, mut outcome) = (expr.clone(), Ok(()));
                copy.for_each_operand_mut(&mut |operand| {
                    outcome = outcome.and_then(|()| self.value(operand).map(|new| *operand = new))
                });
                outcome.map(|()| if self.classes.show_bits() { cells::bit_for_bit(copy) } else { copy })?
            }
        })
    }

    /// The value of an expression, in a form that is cheap to repeat.
    pub(super) fn named(&mut self, expr: &Expr) -> Rewritten<Expr> {
        let value = self.value(expr)?;
        Ok(self.hold(value))
    }

    pub(super) fn hold(&mut self, value: Expr) -> Expr {
        if value.as_const().is_some() || value.as_var().is_some_and(|var| !self.arrays.contains(&var)) {
            return value;
        }
        let ty = value.ty;
        let nothing = Expr { kind: ExprKind::Const(Value::zero(ty)), ty };
        let var = self.temporary(match &self.guard {
            Some(guard) => Expr::select(guard.clone(), value, nothing),
            None => value,
        });
        self.read(var)
    }

    fn under(&mut self, condition: &Expr, holds: bool, expr: &Expr) -> Rewritten<Expr> {
        let condition = condition.clone().cast(Scalar::Bool);
        let condition = if holds { condition } else { Expr::unary(UnaryOp::Not, condition) };
        let inner =
            self.guard.iter().cloned().fold(condition, |own, outer| Expr::binary(BinaryOp::And, outer, own));
        let outer = self.guard.replace(inner);
        let value = self.value(expr);
        self.guard = outer;
        value
    }

    fn load(&mut self, place: &Place, ty: Scalar) -> Rewritten<Expr> {
        if self.points_to.register(self.side, place).is_some() {
            let place = self.in_register(place)?;
            let constant = constant_cell(&self.program, &place, ty).filter(|_| ty != Scalar::Pointer);
            return Ok(constant.unwrap_or_else(|| Expr::load(place, ty)));
        }
        let (cells, cell) = self.cells(place, ty, false)?;
        let value = cells::join(cells.into_iter().map(|place| Expr::load(place, cell)).collect(), ty);
        Ok(value)
    }

    pub(super) fn store(&mut self, place: &Place, value: Expr) -> Rewritten<()> {
        if let Some(var) = self.points_to.register(self.side, place) {
            if self.program[var].constant && self.program[var].is_static() {
                return Err("a write to a constant");
            }
            let place = self.in_register(place)?;
            self.emit(InstrKind::Assign { place, value });
            return Ok(());
        }
        let value = self.hold(value);
        let (cells, cell) = self.cells(place, value.ty, true)?;
        if value.ty == Scalar::Pointer && cell != Scalar::Pointer {
            self.know_to_be_address(&value);
        }
        for (position, place) in cells.into_iter().enumerate() {
            self.emit(InstrKind::Assign { place, value: cells::split(&value, cell, position as u64) });
        }
        // A parameter of an inlined callee has no declaration.
        place.as_var().into_iter().for_each(|var| self.set_alive(var, true));
        Ok(())
    }

    fn in_register(&mut self, place: &Place) -> Rewritten<Place> {
        let subscripts = place.subscripts().map(|subscript| self.value(subscript).map(Step::Index));
        Ok(Place { path: subscripts.collect::<Rewritten<_>>()?, ..place.clone() })
    }

    /// The cells that an access takes and their type, once it is known to be valid.
    fn cells(&mut self, place: &Place, ty: Scalar, writes: bool) -> Rewritten<(Vec<Place>, Scalar)> {
        let access = Access::new(self.side, self.code, self.points_to, place, ty);
        let (index, class) = self.classes.of(&access).ok_or("this access")?;
        if writes && class.is_constant {
            return Err("a write to a constant");
        }
        let count = cells::count(ty, class.cell).ok_or("the bytes of a `long double`")?;
        let mut located = self.locate(place, true)?;
        located.address = self.hold(located.address);
        let addresses: Vec<_> =
            (0..count).map(|position| offset(&located.address, position * class.cell.size())).collect();
        self.check_access(&access, &located, (ty.size(), class.cell.size()), writes)?;
        self.check_owner(&access, &addresses, writes)?;
        let cell =
            |address| Place::cell(self.arrays[index], (!class.is_scalar).then_some(address), place.span);
        Ok((addresses.into_iter().map(cell).collect(), class.cell))
    }

    /// If the place `is_accessed`, each subscript must also stay within its array.
    fn locate(&mut self, place: &Place, is_accessed: bool) -> Rewritten<Located> {
        let program = &self.code.program;
        let (mut address, mut ty, path) = match (&place.base, &place.path[..]) {
            (&Base::Var(var), path) => (
                self.base(self.objects.of_variable(self.side, var).ok_or("this address")?)?,
                &program[var].ty,
                path,
            ),
            (Base::Pointee { pointer, element }, [Step::Index(first), path @ ..]) => {
                let (pointer, first) = (self.value(pointer)?, self.value(first)?);
                (self.advanced(pointer, first, element)?, &**element, path)
            }
            _ => return Err("this address"),
        };
        let (mut member_of, mut is_in_variable) = (None, place.root().is_some());
        if let (Type::Struct(_), Some(size), true) = (ty, ty.size(program), is_accessed) {
            address = self.hold(address);
            member_of = Some((address.clone(), size));
        }
        for step in path {
            match (ty, step) {
                (Type::Array { element, extent }, Step::Index(subscript)) => {
                    let subscript = self.named(subscript)?;
                    match extent {
                        Some(extent) if is_accessed => self.check_subscript(&subscript, extent)?,
                        _ => (member_of, is_in_variable) = (None, false),
                    }
                    (address, ty) = (self.advanced(address, subscript, element)?, element);
                }
                (Type::Struct(id), &Step::Field(field)) => {
                    let (definition, field) = (&program.structs[id.index()], field as usize);
                    definition.size.ok_or("a struct with this layout")?;
                    (address, ty) =
                        (offset(&address, definition.fields[field].offset), &definition.fields[field].ty);
                }
                _ => return Err("this address"),
            }
        }
        Ok(Located { address, member_of, is_in_variable })
    }

    fn advanced(&mut self, address: Expr, subscript: Expr, element: &Type) -> Rewritten<Expr> {
        if subscript.as_integer() == Some(0) {
            return Ok(address);
        }
        // GCC's dumps step backwards by adding a huge unsigned number.
        let wraps =
            subscript.ty == Scalar::UNSIGNED_LONG && (!self.program.is_c || subscript.as_const().is_some());
        let subscript = if wraps { subscript.cast(Scalar::LONG) } else { subscript };
        Ok(Expr::binary(
            BinaryOp::Add,
            address,
            Expr::binary(BinaryOp::Mul, exact(subscript), self.size_of(element)?),
        ))
    }

    pub(super) fn size_of(&mut self, ty: &Type) -> Rewritten<Expr> {
        match (ty.size(&self.program), ty) {
            (Some(size), _) => Ok(number(size as i64)),
            (None, Type::Array { element, extent: Some(extent) }) => {
                Ok(Expr::binary(BinaryOp::Mul, exact(self.value(extent)?), self.size_of(element)?))
            }
            _ => Err("an object of an unknown size"),
        }
    }

    /// The address of an object that has one. Where the program cannot tell, any will do.
    pub(super) fn base(&mut self, object: ObjectId) -> Rewritten<Expr> {
        let ty = self.objects.variable(self.side, object).map(|var| &self.code.program[var].ty);
        // Two arrays of different lengths must not pass for one.
        let length = ty.filter(|ty| ty.size(&self.program).is_none()).and_then(|ty| self.size_of(ty).ok());
        if length.is_none() && !self.points_to.numbered.contains(&object) {
            return Ok(fixed_address(object));
        }
        let alignment = ty.and_then(|ty| ty.innermost().scalar()).map_or(1, Scalar::size);
        let slot = exact(unknown(
            &format!("address of {object}"),
            length.into_iter().collect(),
            Scalar::UNSIGNED_LONG,
        ));
        Ok(Expr::binary(BinaryOp::Mul, offset(&slot, 1), number(alignment as i64)))
    }

    /// The claim holds wherever the present expression is evaluated.
    pub(super) fn assume(&mut self, claim: Expr) {
        let guarded = self
            .guard
            .iter()
            .fold(claim, |claim, guard| Expr::select(guard.clone(), claim, Expr::boolean(true)));
        self.temporary(Expr::unary(UnaryOp::Assume, guarded));
    }

    pub(super) fn temporary(&mut self, value: Expr) -> VarId {
        let var = self.variable(value.ty);
        self.set(var, value);
        var
    }

    pub(super) fn variable(&mut self, ty: Scalar) -> VarId {
        let name = format!("_m{}", self.locals.len());
        let var =
            self.program.add_variable(Variable::new(name, Type::Scalar(ty), Storage::Temporary, self.span));
        self.locals.push(var);
        var
    }

    pub(super) fn read(&self, var: VarId) -> Expr {
        Expr::load(Place::var(var, self.span), self.program[var].cell_type().unwrap_or(Scalar::Pointer))
    }

    pub(super) fn set(&mut self, var: VarId, value: Expr) {
        self.instrs.push(assign(var, value, self.span));
    }

    pub(super) fn emit(&mut self, kind: InstrKind) {
        self.instrs.push(Instr { kind, span: self.span });
    }
}

/// Does it compute an address or a distance, which may take statements of their own?
fn measures(expr: &Expr) -> bool {
    let mut found = false;
    expr.walk(&mut |part| found |= matches!(part.kind, ExprKind::Address(_) | ExprKind::Distance(..)));
    found
}

fn fixed_address(object: ObjectId) -> Expr {
    number(object as i64 * SPACING)
}

pub(super) fn number(offset: i64) -> Expr {
    Expr { kind: ExprKind::Const(Value::Pointer(Pointer { offset, ..Pointer::NULL })), ty: Scalar::Pointer }
}

/// An integer as a number with exact arithmetic.
pub(super) fn exact(integer: Expr) -> Expr {
    Expr { kind: ExprKind::Cast(Box::new(integer)), ty: Scalar::Pointer }
}

pub(super) fn offset(address: &Expr, bytes: u64) -> Expr {
    if bytes == 0 {
        address.clone()
    } else {
        Expr::binary(BinaryOp::Add, address.clone(), number(bytes as i64))
    }
}

/// An uninterpreted function that both sides share.
pub(super) fn unknown(name: &str, operands: Vec<Expr>, ty: Scalar) -> Expr {
    Expr { kind: ExprKind::Math(name.into(), operands), ty }
}
