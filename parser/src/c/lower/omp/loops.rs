//! `omp for` and `omp simd`.
//!
//! OpenMP evaluates the bounds and the step of such a loop once, on the variables that are visible
//! before the directive. They stay in the loop's header all the same, where provers look for them,
//! unless the body may change them. If one of those variables is private, OpenMP leaves open whether
//! the copy is read, so only an unchanged `firstprivate` one has a model.

use presv_ir::idioms::take;
use presv_ir::{
    BinaryOp, BlockId, Callee, ConstructKind, Expr, ExprKind, Instr, InstrKind, Place, Scalar, SourceLoop,
    Span, VarId,
};
use rustc_hash::FxHashSet;

use super::clauses::LastValue;
use crate::c::lower::assign::Yield;
use crate::c::lower::declarator::Extents;
use crate::c::lower::loops::{Canonical, can_count};
use crate::c::lower::object::{Operand, Rvalue};
use crate::c::lower::scope::Binding;
use crate::c::lower::{Gap, Lowered, Lowerer, invalid, unmodelled};
use crate::c::syntax::ast::{Head, Stmt, StmtId};
use crate::c::syntax::directive::{Clause, DirectiveKind, Omp, Work};
use crate::c::token::{Kind, Token};

/// One of the loops that a directive applies to.
struct Level<'a> {
    form: Canonical<'a>,
    span: Span,
    counter: VarId,
    /// The first value, the bound and the step.
    parts: [Rvalue; 3],
    header: BlockId,
    inside: BlockId,
}

/// The loops that a directive applies to, each with its span, and the body of the innermost.
struct Nest<'a> {
    forms: Vec<(Canonical<'a>, Span)>,
    body: StmtId,
    ivdep: Option<Span>,
}

/// What the body of a loop may store to.
#[derive(Default)]
struct Stores {
    variables: FxHashSet<VarId>,
    through_pointers: FxHashSet<Scalar>,
    calls: bool,
}

impl<'a> Lowerer<'a> {
    pub(super) fn omp_loop(&mut self, omp: &Omp, body: StmtId, span: Span) -> Lowered<()> {
        let depth = self.positive_constant(omp, Clause::Collapse)?.unwrap_or(1);
        let nest = self.nest(body, depth)?;
        let chunk = self.clause_value(omp, Clause::Chunk)?.map(|size| self.as_integer(size, span));
        let (chunk, mut kinds) = (chunk.transpose()?, Vec::new());
        if omp.work == Some(Work::For) {
            let schedule = schedule(omp, chunk.as_ref());
            kinds.push((ConstructKind::For { nowait: omp.nowait, schedule }, span));
        }
        if omp.simd {
            kinds.push((
                ConstructKind::Simd { safelen: self.positive_constant(omp, Clause::SafeLength)? },
                span,
            ));
        }
        kinds.extend(nest.ivdep.map(|span| (ConstructKind::Ivdep, span)));
        let open: Vec<_> = kinds.into_iter().map(|(kind, span)| self.enter(kind, span)).collect();
        let ids: Vec<_> = open.iter().map(|open| open.id).collect();
        if let Some(&id) = ids.first() {
            self.code.body[id].counts.extend(chunk);
            self.code.body[id].ordered = omp.ordered;
        }

        let (mut levels, mut last_counters) = (Vec::new(), Vec::new());
        for (form, loop_span) in nest.forms {
            levels.push(self.level(omp, form, loop_span, &mut last_counters)?);
        }
        for &id in &ids {
            self.code.body[id].counters = levels.iter().map(|level| level.counter).collect();
            self.code.body[id].last_private.clone_from(&last_counters);
        }
        let names: Vec<_> = levels.iter().map(|level| level.form.counter).collect();
        let listed_in_heads = self.listed_in_heads(omp, &levels);
        let last_values = self.privatise(omp, &ids, &names)?;
        // A lone `simd` loop is run by one thread, and leaves its counter as the plain loop would.
        let may_lose_counters = !last_counters.is_empty() && (omp.work.is_some() || depth > 1);
        let counters: Vec<_> = levels.iter().map(|level| level.counter).collect();
        if may_lose_counters
            && levels.iter().flat_map(|level| &level.parts).any(|part| reads_any(&part.expr, &counters))
        {
            return unmodelled(
                "the last value of a counter in collapsed loops that read each other's counters",
            );
        }
        let prologue = self.linear_values(omp, &mut levels, &last_values)?;

        let (before, first_block) = (self.code.current, self.code.order.len());
        for level in &levels {
            self.code.body.loops.push(SourceLoop {
                header: level.header,
                span: level.span,
                counter: Some(level.counter),
            });
            self.code.start(level.header);
            self.code.start(level.inside);
        }
        let exit = self.code.new_block();
        self.iteration(prologue, nest.body, exit, &ids, span)?;
        let end = std::mem::replace(&mut self.code.current, before);
        let stores = self.stores_since(first_block);
        let gap = if let Some(name) = listed_in_heads.iter().find(|name| !self.is_kept(omp, name, &stores)) {
            Some(format!(
                "an OpenMP loop whose start, bound or step reads the private `{}`",
                self.text(name.text)
            ))
        } else {
            let is_possible = self.hoist_changing_parts(&mut levels, &stores, may_lose_counters)
                && !counters.iter().any(|counter| stores.variables.contains(counter));
            (!is_possible).then(|| "an OpenMP loop whose body changes its counter or its bounds".to_owned())
        };
        if let Some(what) = gap {
            self.emit_gap(Gap::parallel(what), self.ast.stmt_tokens(body), span)?;
        }
        self.close_loops(&levels, end, exit)?;

        // Without an iteration, the last values are undefined; GCC does store garbage then.
        if may_lose_counters {
            let ran = self.any_iteration(&levels)?;
            self.only_if(self.negation(ran), span, |this| {
                last_counters.iter().for_each(|&(copy, _)| this.code.emit(InstrKind::Declare(copy), span));
                Ok(())
            })?;
        }
        self.copy_out(&[last_counters, last_values].concat(), span)?;
        Ok(open.into_iter().rev().try_for_each(|open| self.leave(open))?)
    }

    fn nest(&self, mut body: StmtId, depth: u64) -> Lowered<Nest<'a>> {
        let (mut forms, mut ivdep) = (Vec::new(), None);
        while (forms.len() as u64) < depth {
            let span = self.span(self.ast.stmt_tokens(body));
            body = match self.ast[body] {
                Stmt::Headed(Head::For(head), inner) => {
                    let Some(form) = self.canonical(head) else {
                        return unmodelled("an OpenMP loop that is not in canonical form");
                    };
                    forms.push((form, span));
                    inner
                }
                Stmt::Headed(Head::Directive(at), inner)
                    if depth == 1
                        && matches!(self.ast.directives[at as usize].kind, DirectiveKind::Ivdep) =>
                {
                    ivdep = Some(self.span(self.ast.directives[at as usize].tokens));
                    inner
                }
                Stmt::Block(ref statements) if statements.len() == 1 && !forms.is_empty() => statements[0],
                _ if forms.is_empty() => return unmodelled("an OpenMP loop directive that no `for` follows"),
                _ => return unmodelled("`collapse` on loops that are not perfectly nested"),
            };
        }
        Ok(Nest { forms, body, ivdep })
    }

    /// The names in the data-sharing clauses that the loops' heads use, other than their counters.
    fn listed_in_heads(&self, omp: &Omp, levels: &[Level]) -> Vec<Token> {
        let parts = levels
            .iter()
            .flat_map(|level| [level.form.first, level.form.bound].into_iter().chain(level.form.step));
        let is_used = |name: &Token| {
            parts.clone().any(|part| {
                let tokens = &self.unit.tokens[self.ast.expr_tokens(part).range()];
                let is_member = |at: usize| at > 0 && matches!(tokens[at - 1].kind, Kind::Dot | Kind::Arrow);
                (0..tokens.len())
                    .any(|at| tokens[at].kind == Kind::Name && tokens[at].text == name.text && !is_member(at))
            })
        };
        let reduced = omp.reductions.iter().map(|(_, name)| name);
        let listed = omp.private.iter().chain(&omp.first_private).chain(&omp.last_private).chain(reduced);
        let is_counter = |name: &Token| levels.iter().any(|level| level.form.counter.text == name.text);
        listed.filter(|name| !is_counter(name) && is_used(name)).copied().collect()
    }

    /// Does the copy of a listed variable hold the original's value all through the loop?
    fn is_kept(&self, omp: &Omp, name: &Token, stores: &Stores) -> bool {
        let Some(&Binding::Variable(copy)) = self.scopes.get(name.text) else { return false };
        omp.first_private.iter().any(|listed| listed.text == name.text)
            && !stores.variables.contains(&copy)
            && !(self.escapes(copy) && (stores.calls || !stores.through_pointers.is_empty()))
    }

    /// Evaluates the parts of a loop's head, and declares its private counter.
    fn level(
        &mut self,
        omp: &Omp,
        form: Canonical<'a>,
        span: Span,
        last_counters: &mut Vec<LastValue>,
    ) -> Lowered<Level<'a>> {
        let start = self.code.position();
        let step = form.step.map_or(Ok(Expr::integer(1, Scalar::INT)), |step| self.integer(step))?;
        let mut parts = [self.value(form.first)?, self.value(form.bound)?, Rvalue::number(step)];
        if self.code.position() != start && omp.argument(Clause::Collapse).is_some() {
            return unmodelled("a collapsed loop whose bounds have effects");
        }
        let counter = match form.declaration {
            Some(declaration) => {
                let base = self.specifiers(&declaration.specifiers, declaration.tokens)?.ty;
                let ty = self.derive(base, &declaration.declarators[0].derived, Extents::Variable, span)?;
                self.declare_local(form.counter, ty)
            }
            None => {
                let (copy, original) = self.private_copy(form.counter)?;
                let is_in = |list: &[Token]| list.iter().any(|name| name.text == form.counter.text);
                if is_in(&omp.last_private) || (omp.simd && !is_in(&omp.private)) {
                    last_counters.push((copy, original));
                }
                copy
            }
        };
        let object = self.variable(counter, span);
        self.accessible(&object, span)?;
        if object.ty.is_enum {
            return unmodelled("an OpenMP loop whose counter is an `enum`, which GCC refuses,");
        } else if !can_count(&object.ty) {
            return invalid(
                form.counter.span,
                "the counter of an OpenMP loop must be an integer or a pointer",
            );
        }
        if parts[1].expr.ty.is_floating() {
            return unmodelled("an OpenMP loop whose bound is no integer");
        }
        // Unlike the plain loop, this one compares in the counter's type.
        if object.ty.is_integer() && parts[1].ty.is_integer() {
            let ty = object.ty.unqualified();
            parts[1] = Rvalue::new(self.convert(parts[1].clone(), &ty, span)?, ty);
        }
        let [header, inside] = [(); 2].map(|()| self.code.new_block());
        Ok(Level { form, span, counter, parts, header, inside })
    }

    /// The assignments that give each `linear` variable its value at the start of an iteration.
    fn linear_values(
        &mut self,
        omp: &Omp,
        levels: &mut [Level],
        copies: &[LastValue],
    ) -> Lowered<Vec<Instr>> {
        let mut assignments = Vec::new();
        for &(name, stride) in &omp.linear {
            let pair = copies.iter().find(|(copy, _)| self.program[*copy].name == self.text(name.text));
            let is_integer = |var: VarId| self.variables[var.index()].ty.is_integer();
            let (level, &(copy, original)) = match (&mut *levels, pair) {
                ([level], _) if level.form.counter.text == name.text => continue,
                ([level], Some(pair))
                    if is_integer(level.counter) && is_integer(pair.0) && level.form.step.is_none() =>
                {
                    (level, pair)
                }
                _ => return unmodelled("`linear` on anything but an integer in a loop that steps by one"),
            };
            let (span, [first, ..]) = (name.span, &mut level.parts);
            let counter = self.load(Operand::Object(self.variable(level.counter, span)), span)?.expr;
            let start = self.load(Operand::Object(self.variable(original, span)), span)?;
            let (ty, start) = (start.expr.ty, self.spill(start.expr, &start.ty, span));
            if first.expr.as_const().is_none() {
                first.expr = self.spill(take(&mut first.expr), &first.ty, span);
            }
            let first = first.expr.clone().cast(counter.ty).cast(Scalar::LONG);
            let distance = Expr::binary(BinaryOp::Sub, counter.cast(Scalar::LONG), first);
            let offset = Expr::binary(BinaryOp::Mul, distance, Expr::integer(stride.into(), Scalar::LONG));
            let value = Expr::binary(level.form.step_op, start.cast(Scalar::LONG), offset).cast(ty);
            assignments
                .push(Instr { kind: InstrKind::Assign { place: Place::var(copy, span), value }, span });
        }
        Ok(assignments)
    }

    fn stores_since(&self, first_block: usize) -> Stores {
        let mut stores = Stores::default();
        for instr in self.code.order[first_block..].iter().flat_map(|&block| &self.code.body[block].instrs) {
            stores.variables.extend(instr.target());
            match &instr.kind {
                InstrKind::Assign { place, value } if place.root().is_none() => {
                    _ = stores.through_pointers.insert(value.ty)
                }
                InstrKind::Call { callee: Callee::Function(id), .. }
                    if self.functions[id.index()].writes_nothing => {}
                InstrKind::Call { .. } | InstrKind::Unsupported(_) => stores.calls = true,
                _ => {}
            }
        }
        stores
    }

    fn may_change(&self, expr: &Expr, stores: &Stores) -> bool {
        let mut changes = false;
        expr.walk(&mut |node| {
            let ExprKind::Load(place) = &node.kind else { return };
            let may_alias = |stored: &Scalar| {
                stored.is_floating() == node.ty.is_floating() || stored.size() == 1 || node.ty.size() == 1
            };
            let indirectly = stores.calls || stores.through_pointers.iter().any(may_alias);
            changes |= match place.root() {
                Some(var) => stores.variables.contains(&var) || (indirectly && self.escapes(var)),
                None => indirectly || stores.variables.iter().any(|&var| self.escapes(var)),
            };
        });
        changes
    }

    /// Evaluates before the loops whatever the body may change. Tells whether that was possible.
    fn hoist_changing_parts(&mut self, levels: &mut [Level], stores: &Stores, first_is_reused: bool) -> bool {
        let counters: Vec<_> = levels.iter().map(|level| level.counter).collect();
        let mut possible = true;
        let parts = levels.iter_mut().flat_map(|level| level.parts.iter_mut().zip(level.form.spans));
        for (part, span) in parts.skip(usize::from(!first_is_reused)) {
            if self.may_change(&part.expr, stores) {
                possible &= !reads_any(&part.expr, &counters);
                (part.expr, part.in_array) = (self.spill(take(&mut part.expr), &part.ty, span), false);
            }
        }
        possible
    }

    /// Adds the heads of the loops around their body, from the current block to `exit`. The body ends in `end`.
    fn close_loops(&mut self, levels: &[Level], mut end: BlockId, exit: BlockId) -> Lowered<()> {
        let exits: Vec<_> =
            (0..levels.len()).map(|depth| if depth == 0 { exit } else { self.code.new_block() }).collect();
        for (level, &after) in levels.iter().zip(&exits) {
            let ([first, bound, _], [first_span, test_span, _]) = (level.parts.clone(), level.form.spans);
            self.update(
                self.variable(level.counter, level.form.counter.span),
                None,
                first,
                Yield::Nothing,
                first_span,
            )?;
            self.code.goto(level.header, level.span);
            self.code.current = level.header;
            let counter = self.load(Operand::Object(self.variable(level.counter, test_span)), test_span)?;
            let test = self.binary(level.form.test, counter, bound, test_span)?.expr;
            self.code.branch(test, level.inside, after, test_span);
            self.code.current = level.inside;
        }
        for (level, &after) in levels.iter().zip(&exits).rev() {
            let (step, span) = (level.parts[2].clone(), level.form.spans[2]);
            self.code.current = end;
            self.update(
                self.variable(level.counter, span),
                Some(level.form.step_op),
                step,
                Yield::Nothing,
                span,
            )?;
            self.code.goto(level.header, level.span);
            self.code.start(after);
            end = after;
        }
        Ok(())
    }

    /// Whether the innermost body runs at all.
    fn any_iteration(&mut self, levels: &[Level]) -> Lowered<Expr> {
        let mut all = Expr::boolean(true);
        for level in levels {
            let ([first, bound, _], ty) =
                (level.parts.clone(), self.variables[level.counter.index()].ty.unqualified());
            let first = Rvalue::new(self.convert(first, &ty, level.span)?, ty);
            let runs = self.binary(level.form.test, first, bound, level.span)?.expr;
            all = self.simplified(Expr::binary(BinaryOp::And, all, runs));
        }
        Ok(all)
    }
}

/// As [`ConstructKind::For`] has it.
fn schedule(omp: &Omp, chunk: Option<&Expr>) -> Option<String> {
    let chunk = chunk.map(|chunk| chunk.as_integer().map_or(",?".to_owned(), |size| format!(",{size}")));
    omp.schedule.clone().map(|kind| kind + &chunk.unwrap_or_default())
}

fn reads_any(expr: &Expr, variables: &[VarId]) -> bool {
    let mut reads = false;
    expr.for_each_load(&mut |place| reads |= place.root().is_some_and(|var| variables.contains(&var)));
    reads
}
