//! Lowers OpenMP directives and `ivdep` to markers, as [`presv_ir::Marker`] describes them.
//!
//! A directive is modelled with all its clauses or not at all. In the second case an `Unsupported`
//! that counts as parallel comes before its statement.

mod atomic;
mod clauses;
mod loops;

use presv_ir::{Construct, ConstructId, ConstructKind, Expr, Marker, MemoryOrder, Scalar, Span, VarId};

use super::scope::Binding;
use super::{Gap, Lowered, Lowerer, Stop, invalid};
use crate::c::fault::Fault;
use crate::c::syntax::ast::{Head, Stmt, StmtId, Tokens};
use crate::c::syntax::directive::{Clause, DirectiveKind, Omp, Work};

/// A construct whose `Leave` is still to come.
#[derive(Clone, Copy)]
pub(super) struct Open {
    pub id: ConstructId,
    first_local: usize,
}

impl<'a> Lowerer<'a> {
    pub(super) fn directive(&mut self, position: u32, body: StmtId, tokens: Tokens) -> Result<(), Fault> {
        let directive = &self.ast.directives[position as usize];
        let span = self.span(directive.tokens);
        self.evaluated.clear();
        // Whatever has no model is found before the statement is lowered, so that is done once.
        let lowered = self.tentatively(|this| match &directive.kind {
            DirectiveKind::Omp(omp) => this.omp(omp, body, span),
            DirectiveKind::Unmodelled { what, .. } => super::unmodelled(what),
            _ => this.ivdep(body, span),
        })?;
        let Err(gap) = lowered else { return Ok(()) };
        self.emit_gap(Gap::parallel(gap.what), tokens, span)?;
        self.statement(body)
    }

    pub(super) fn lone_directive(&mut self, position: u32) -> Result<(), Fault> {
        let directive = &self.ast.directives[position as usize];
        let span = self.span(directive.tokens);
        match &directive.kind {
            DirectiveKind::Omp(omp) if omp.work == Some(Work::Barrier) && self.code.owner.is_some() => {
                self.code.mark(Marker::Barrier, span)
            }
            DirectiveKind::Omp(omp) if omp.work == Some(Work::Flush) && self.code.owner.is_some() => {
                let fence = self.enter(ConstructKind::Atomic, span);
                self.code.body[fence.id].memory_order = Some(omp.memory_order.unwrap_or_default());
                self.leave(fence)?
            }
            DirectiveKind::Omp(_) => {
                return Err(Fault::new(span, "this directive needs a statement after it, inside a function"));
            }
            DirectiveKind::Ivdep => {}
            DirectiveKind::ThreadPrivate(names) => {
                for name in names {
                    let Some(Binding::Variable(var)) = self.scopes.get(name.text) else {
                        return Err(Fault::new(
                            name.span,
                            format!("`{}` is not a variable", self.text(name.text)),
                        ));
                    };
                    self.variables[var.index()].gap =
                        Some(Box::new((Gap::parallel("`omp threadprivate`"), directive.tokens)));
                }
            }
            DirectiveKind::Unmodelled { what, parallel } => {
                self.emit_gap(Gap { what: what.clone(), parallel: *parallel }, directive.tokens, span)?
            }
        }
        Ok(())
    }

    pub(super) fn enter(&mut self, kind: ConstructKind, span: Span) -> Open {
        let id = ConstructId::new(self.code.body.constructs.len());
        self.code.body.constructs.push(Construct::new(kind, span));
        self.code.mark(Marker::Enter(id), span);
        Open { id, first_local: self.code.body.locals.len() }
    }

    pub(super) fn leave(&mut self, open: Open) -> Result<(), Fault> {
        let private = self.code.body.locals[open.first_local..].to_vec();
        let span = self.code.body[open.id].span;
        self.charge(private.len() / 8, span)?;
        self.code.body[open.id].private = private;
        self.code.mark(Marker::Leave(open.id), span);
        Ok(())
    }

    fn omp(&mut self, omp: &Omp, body: StmtId, span: Span) -> Lowered<()> {
        let (outside, first_private) = (self.scopes.open(), self.code.first_private);
        let (mut team, first_inside) = (None, VarId::new(self.variables.len()));
        if omp.parallel {
            team = Some(self.start_team(omp, span)?);
            self.code.first_private = VarId::new(self.variables.len());
        }
        match (&omp.work, team) {
            (Some(Work::For), _) | (None, None) => self.omp_loop(omp, body, span)?,
            (Some(Work::Sections), _) => self.sections(omp, body, span)?,
            (Some(Work::Atomic(form)), _) => {
                self.omp_atomic(*form, omp.memory_order.unwrap_or(MemoryOrder::Relaxed), body, span)?
            }
            (Some(Work::Section | Work::Barrier | Work::Flush), _) => {
                return super::unmodelled("an `omp section` that is not directly inside `omp sections`");
            }
            (None, Some(team)) => {
                self.privatise(omp, &[team.id], &[])?;
                self.substatement(body)?;
            }
            (Some(Work::Single), _) => {
                self.block_construct(ConstructKind::Single { nowait: omp.nowait }, omp, body, span)?
            }
            (Some(Work::Master), _) => {
                if let Some(team) = team {
                    self.privatise(omp, &[team.id], &[])?;
                }
                self.block_construct(ConstructKind::Master, &Omp::default(), body, span)?;
            }
            (Some(Work::Critical(name)), _) => {
                self.block_construct(ConstructKind::Critical { name: name.clone() }, omp, body, span)?
            }
            (Some(Work::Ordered), _) => self.block_construct(ConstructKind::Ordered, omp, body, span)?,
        }
        if omp.lists_all {
            self.require_listed(omp, first_inside, body)?;
        }
        team.map(|team| self.leave(team)).transpose()?;
        self.code.first_private = first_private;
        self.scopes.close_to(outside);
        Ok(())
    }

    fn start_team(&mut self, omp: &Omp, span: Span) -> Lowered<Open> {
        let condition =
            self.clause_value(omp, Clause::If)?.map_or(Expr::boolean(true), |value| self.truth(value));
        let asked =
            self.clause_value(omp, Clause::Threads)?.map(|value| self.as_integer(value, span)).transpose()?;
        let fixed = asked.as_ref().and_then(Expr::as_integer).map(u32::try_from);
        let threads = match fixed {
            Some(Ok(0) | Err(_)) => return invalid(span, "the number of threads must be positive"),
            _ if condition == Expr::boolean(false) => Some(1),
            _ => fixed.and_then(Result::ok),
        };
        let counts = asked.iter().filter(|_| fixed.is_none()).cloned().collect();
        let count = |count| Expr::integer(count, Scalar::LONG);
        let size = self.simplified(Expr::select(
            condition,
            asked.map_or(count(0), |asked| asked.cast(Scalar::LONG)),
            count(1),
        ));
        let team = self.enter(ConstructKind::Parallel { threads }, span);
        let construct = &mut self.code.body[team.id];
        construct.is_sized_at_run_time = size.as_const().is_none();
        (construct.team_size, construct.counts) = (construct.is_sized_at_run_time.then_some(size), counts);
        Ok(team)
    }

    /// A construct around one statement.
    fn block_construct(&mut self, kind: ConstructKind, omp: &Omp, body: StmtId, span: Span) -> Lowered<()> {
        let has_unit = matches!(kind, ConstructKind::Single { .. } | ConstructKind::Master);
        let open = self.enter(kind, span);
        self.privatise(omp, &[open.id], &[])?;
        if has_unit {
            self.unit_of(open.id, 0, &[body], span)?
        } else {
            self.substatement(body)?
        }
        Ok(self.leave(open)?)
    }

    fn sections(&mut self, omp: &Omp, body: StmtId, span: Span) -> Lowered<()> {
        let Stmt::Block(statements) = &self.ast[body] else {
            return invalid(span, "`omp sections` needs a block");
        };
        let mut sections: Vec<(Span, Vec<StmtId>)> = Vec::new();
        for &statement in statements {
            match (self.omp_before(statement), sections.last_mut()) {
                (Some((inner, first, span)), _) if inner.work == Some(Work::Section) => {
                    sections.push((span, vec![first]))
                }
                (_, Some((_, section))) => section.push(statement),
                (_, None) => sections.push((span, vec![statement])),
            }
        }
        let open = self.enter(ConstructKind::Sections { nowait: omp.nowait }, span);
        let last_values = self.privatise(omp, &[open.id], &[])?;
        for ((span, section), number) in sections.iter().zip(0..) {
            self.unit_of(open.id, number, section, *span)?;
        }
        self.copy_out(&last_values, span)?;
        Ok(self.leave(open)?)
    }

    fn unit_of(
        &mut self,
        id: ConstructId,
        number: u32,
        statements: &[StmtId],
        span: Span,
    ) -> Result<(), Fault> {
        let outside = self.scopes.open();
        self.code.mark(Marker::Begin(id, number), span);
        statements.iter().try_for_each(|&statement| self.statement(statement))?;
        self.code.mark(Marker::End(id, number), span);
        self.scopes.close_to(outside);
        Ok(())
    }

    fn ivdep(&mut self, body: StmtId, span: Span) -> Lowered<()> {
        let (head, inner) = match self.ast[body] {
            Stmt::Headed(Head::For(head), inner) => (head, inner),
            Stmt::Headed(Head::Directive(next), _)
                if matches!(self.ast.directives[next as usize].kind, DirectiveKind::Ivdep) =>
            {
                return Ok(self.statement(body)?);
            }
            // `omp simd` claims all that `ivdep` does.
            _ if self.omp_before(body).is_some_and(|(omp, ..)| omp.simd && omp.arguments.is_empty()) => {
                return Ok(self.statement(body)?);
            }
            Stmt::Headed(Head::While(_) | Head::Directive(_), _) | Stmt::Do(..) => {
                return Err(Stop::Unmodelled(Gap::parallel("`ivdep` on anything but a plain `for`")));
            }
            _ => return Ok(self.statement(body)?),
        };
        let open = self.enter(ConstructKind::Ivdep, span);
        self.for_loop(head, inner, self.span(self.ast.stmt_tokens(body)), Some(open.id))?;
        self.leave(open)?;
        let Construct { private, counters, .. } = &mut self.code.body[open.id];
        private.extend(counters.first().filter(|counter| !private.contains(counter)));
        Ok(())
    }

    /// The OpenMP directive that a statement starts with, the statement after it, and the directive's span.
    fn omp_before(&self, statement: StmtId) -> Option<(&'a Omp, StmtId, Span)> {
        let Stmt::Headed(Head::Directive(position), body) = self.ast[statement] else { return None };
        let directive = &self.ast.directives[position as usize];
        let DirectiveKind::Omp(omp) = &directive.kind else { return None };
        Some((omp, body, self.span(directive.tokens)))
    }
}
