//! Statements, labels and jumps.

use itertools::Itertools;
use presv_ir::library::Role;
use presv_ir::{
    self as ir, BinaryOp, Block, BlockId, Callee, InstrKind, Place, Scalar, Span, Storage, Terminator, Type,
    Variable,
};

use super::declare::storage_type;
use super::expr::{common_type, convert};
use super::fork::Fork;
use super::phi::without_phis;
use super::{Label, Lowerer};
use crate::tac::Fault;
use crate::tac::syntax::{Case, Expr, Kind, Op, Statement};

impl Lowerer<'_> {
    pub fn lower(&mut self, statements: &[Statement]) -> Result<(), Fault> {
        let has_phis = statements.iter().any(|statement| matches!(statement.kind, Kind::Phi(..)));
        let copies = has_phis.then(|| without_phis(statements.to_vec())).transpose()?;
        let mut rest = copies.as_deref().unwrap_or(statements);
        self.protect_extents(rest)?;
        let mut follows_if = false;
        while let [statement, after @ ..] = rest {
            let gotos = rest.iter().map_while(|next| match &next.kind {
                Kind::Goto(target) if !follows_if && !self.unit.is_dump => Some((target, next.span)),
                _ => None,
            });
            match gotos.collect_vec() {
                gotos if gotos.len() > 1 => {
                    self.fork(&gotos);
                    rest = &rest[gotos.len()..];
                }
                _ => {
                    self.statement(statement)?;
                    rest = after;
                }
            }
            follows_if = matches!(statement.kind, Kind::If(..));
        }
        match self.labels.iter().find(|(_, label)| !label.is_defined) {
            Some((name, label)) => {
                Err(Fault::invalid(label.first_use, format!("the label {name} is not defined")))
            }
            None => Ok(()),
        }
    }

    /// Gives a function without a stated result the type that holds all that it returns.
    pub fn settle_result(&mut self) {
        let mut returned: Vec<_> = (self.body.blocks.iter_mut())
            .filter_map(|block| {
                if let Terminator::Return(value) = &mut block.terminator { value.as_mut() } else { None }
            })
            .collect();
        let result = &mut self.unit.program[self.function].result;
        if *result == Type::Void && !returned.is_empty() {
            let ty = returned.iter().map(|value| value.ty).fold(Scalar::INT, common_type);
            returned.iter_mut().for_each(|value| **value = value.clone().cast(ty));
            *result = Type::Scalar(ty);
        }
    }

    fn statement(&mut self, &Statement { ref kind, span }: &Statement) -> Result<(), Fault> {
        match kind {
            Kind::Label(name) => {
                let block = self.label(name, span);
                if std::mem::replace(&mut self.labels[name].is_defined, true) {
                    return Err(Fault::invalid(span, format!("the label {name} is defined twice")));
                }
                self.close(Terminator::Goto(block), block, span);
            }
            Kind::Assign(target, Expr { op: Op::Call(name), operands, .. }) if !self.is_pure(name) => {
                self.call(Some(target), name, operands, span)?;
            }
            Kind::Assign(target, value) => {
                let known = self.is_declared(target);
                let wanted = if known { self.place(target)?.1.scalar() } else { None };
                let value = self.value(value, wanted)?;
                self.assign(target, value, span)?;
            }
            Kind::Evaluate(call) => match &call.op {
                Op::Call(name) if !self.is_pure(name) => self.call(None, name, &call.operands, span)?,
                _ => drop(self.value(call, None)?),
            },
            Kind::If(condition, target) => {
                let span = condition.span;
                let (condition, then) = (self.condition(condition)?, self.label(target, span));
                self.branch(condition, then, span);
            }
            Kind::Goto(target) | Kind::Else(target) => {
                let target = self.label(target, span);
                self.end(Terminator::Goto(target), span);
            }
            Kind::Switch(value, cases) => self.switch(value, cases, span)?,
            Kind::Return(value) => {
                let result = self.unit.program[self.function].result.scalar();
                let value = match (value, result) {
                    (Some(value), Some(ty)) => Some(self.converted(value, ty)?),
                    (Some(value), None) if self.unit.is_headerless => {
                        let value = self.value(value, None)?;
                        let ty = if value.ty == Scalar::Pointer { Scalar::INT } else { value.ty };
                        Some(convert(value, ty, span)?)
                    }
                    (Some(_), None) => return Err(Fault::invalid(span, "the function has no result")),
                    (None, _) => None,
                };
                self.end(Terminator::Return(value), span);
            }
            Kind::Halt => self.end(Terminator::Halt, span),
            Kind::Directive(clauses) => self.directive(clauses, span)?,
            Kind::Phi(..) => return Err(Fault::invalid(span, "a PHI node must follow a label")),
        }
        Ok(())
    }

    fn is_declared(&mut self, target: &Expr) -> bool {
        target
            .as_name()
            .is_none_or(|name| self.lookup(name).is_some() || self.struct_and_members(name).is_some())
    }

    fn assign(&mut self, target: &Expr, value: ir::Expr, span: Span) -> Result<(), Fault> {
        if let Some(name) = target.as_name().filter(|_| !self.is_declared(target)) {
            self.undeclared(name, value.ty, target.span)?;
        }
        let (place, ty) = self.place(target)?;
        let ty =
            ty.scalar().ok_or_else(|| Fault::invalid(target.span, "only a single value can be assigned"))?;
        let root = place.root().map(|var| &self.unit.program[var]);
        if root.is_some_and(|variable| variable.constant || variable.storage == Storage::Size) {
            return Err(Fault::invalid(target.span, "a constant cannot be assigned"));
        }
        self.emit(InstrKind::Assign { place, value: convert(value, ty, span)? }, span);
        Ok(())
    }

    fn call(
        &mut self,
        target: Option<&Expr>,
        name: &str,
        arguments: &[Expr],
        span: Span,
    ) -> Result<(), Fault> {
        if self.lookup(name).is_some() {
            return Err(Fault::no_model(span, "a call through a pointer"));
        }
        let id = self.unit.function(name, span);
        let callee = &self.unit.program[id];
        let is_defined = callee.body.is_some();
        if !is_defined && Role::of(name) == Some(Role::Unmodelled) {
            return Err(Fault::no_model(span, format!("`{name}`")));
        }
        if is_defined && callee.parameters.len() != arguments.len() {
            return Err(Fault::invalid(
                span,
                format!("`{name}` takes {} arguments", callee.parameters.len()),
            ));
        }
        let types: Vec<_> = match is_defined {
            true => callee.parameters.iter().map_while(|&var| self.unit.program[var].ty.scalar()).collect(),
            false => self.unit.argument_types.get(&id).cloned().unwrap_or_default(),
        };
        let typed = arguments.iter().enumerate().map(|(position, argument)| match types.get(position) {
            // In a dump, only a constant lacks a type, and the hint may be from another call of `printf`.
            Some(&ty) if self.unit.is_dump && !is_defined => self
                .value(argument, Some(ty).filter(|_| argument.operands.is_empty()))
                .or_else(|_| self.value(argument, None)),
            Some(&ty) => self.converted(argument, ty),
            None => self.value(argument, None),
        });
        let arguments = typed.try_collect()?;
        let callee = Callee::Function(id);
        let Some(target) = target else {
            self.emit(InstrKind::Call { result: None, callee, arguments }, span);
            if Role::of(name) == Some(Role::Stops) && !is_defined {
                self.end(Terminator::Halt, span);
            }
            return Ok(());
        };
        let direct = target.as_name().and_then(|name| self.lookup(name));
        if self.unit.program[id].result == Type::Void && !is_defined {
            let known = self.is_declared(target);
            self.unit.program[id].result =
                if known { self.place(target)?.1 } else { Type::Scalar(Scalar::INT) };
        }
        let ty = self.unit.program[id]
            .result
            .scalar()
            .ok_or_else(|| Fault::invalid(span, format!("`{name}` has no result")))?;
        let direct = direct.filter(|&var| {
            self.unit.program[var].ty.scalar() == Some(ty) && !self.unit.program[var].is_static()
        });
        let result = direct.unwrap_or_else(|| {
            self.add_variable(Variable::new(name, storage_type(ty), Storage::Temporary, span))
        });
        self.emit(InstrKind::Call { result: Some(result), callee, arguments }, span);
        match direct {
            Some(_) => Ok(()),
            None => self.assign(target, ir::Expr::load(Place::var(result, span), ty), span),
        }
    }

    fn switch(&mut self, value: &Expr, cases: &[Case], span: Span) -> Result<(), Fault> {
        let value =
            Some(self.integer(value)?).filter(|value| value.as_var().is_some() || value.as_const().is_some());
        let value = value.ok_or_else(|| Fault::invalid(span, "a switch tests a variable"))?;
        let value = if value.ty.size() < 4 { value.cast(Scalar::INT) } else { value };
        for Case { range, target } in cases {
            let Some((low, high)) = range else { continue };
            let span = low.span.to(high.span);
            let (low, high) = (self.converted(low, value.ty)?, self.converted(high, value.ty)?);
            let compare = |op, bound| ir::Expr::binary(op, value.clone(), bound);
            let condition = match low == high {
                true => compare(BinaryOp::Eq, low),
                false => {
                    ir::Expr::binary(BinaryOp::And, compare(BinaryOp::Ge, low), compare(BinaryOp::Le, high))
                }
            };
            let then = self.label(target, span);
            self.branch(condition, then, span);
        }
        if let Some(default) = cases.iter().find(|case| case.range.is_none()) {
            let target = self.label(&default.target, span);
            self.end(Terminator::Goto(target), span);
        }
        Ok(())
    }

    /// Until it is expanded, a fork is a chain of branches, so that the graph has its edges.
    fn fork(&mut self, gotos: &[(&String, Span)]) {
        let span = gotos.iter().fold(gotos[0].1, |span, (_, next)| span.to(*next));
        let branches: Vec<_> = gotos.iter().map(|(target, span)| self.label(target, *span)).collect();
        let start = self.block(span);
        self.close(Terminator::Goto(start), start, span);
        for (position, &branch) in branches.iter().enumerate() {
            match position + 1 < branches.len() {
                true => self.branch(ir::Expr::boolean(true), branch, span),
                false => self.end(Terminator::Goto(branch), span),
            }
        }
        self.forks.insert(start, Fork { branches, span });
    }

    fn label(&mut self, name: &str, span: Span) -> BlockId {
        if !self.labels.contains_key(name) {
            let block = self.block(span);
            self.labels.insert(name.to_owned(), Label { block, first_use: span, is_defined: false });
        }
        self.labels[name].block
    }

    fn block(&mut self, span: Span) -> BlockId {
        self.body.add_block(Block {
            instrs: Vec::new(),
            terminator: Terminator::Return(None),
            terminator_span: span,
        })
    }

    fn branch(&mut self, condition: ir::Expr, then: BlockId, span: Span) {
        let otherwise = self.block(span);
        self.close(Terminator::Branch { condition, then, otherwise }, otherwise, span);
    }

    /// Ends the open block with a terminator that does not lead to the next statement.
    pub(super) fn end(&mut self, terminator: Terminator, span: Span) {
        let unreachable = self.block(span);
        self.close(terminator, unreachable, span);
    }

    fn close(&mut self, terminator: Terminator, next: BlockId, span: Span) {
        let block = &mut self.body[std::mem::replace(&mut self.open, next)];
        (block.terminator, block.terminator_span) = (terminator, span);
    }
}
