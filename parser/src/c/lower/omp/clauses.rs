//! Data-sharing clauses, as explicit copies of variables.

use itertools::Itertools;
use presv_ir::{ConstructId, Place, Reduction, Span, Storage, VarId};

use crate::c::lower::object::{Object, Rvalue};
use crate::c::lower::scope::Binding;
use crate::c::lower::{Gap, Lowered, Lowerer, Stop, invalid, unmodelled};
use crate::c::syntax::ast::StmtId;
use crate::c::syntax::directive::{Clause, Omp};
use crate::c::token::Token;

/// A private copy and the variable that gets its last value.
pub(super) type LastValue = (VarId, VarId);

impl Lowerer<'_> {
    /// Declares the copies that the clauses ask for, and notes the clauses in each of the constructs.
    /// `counters` have their copies already.
    pub(super) fn privatise(
        &mut self,
        omp: &Omp,
        constructs: &[ConstructId],
        counters: &[Token],
    ) -> Lowered<Vec<LastValue>> {
        let is_in = |list: &[Token], name: &Token| list.iter().any(|listed| listed.text == name.text);
        for name in &omp.shared {
            self.listed_variable(*name)?;
        }
        let mut reductions = Vec::new();
        for &(op, name) in &omp.reductions {
            let var = self.listed_variable(name)?;
            if self.variables[var.index()].ty.innermost().as_number().is_none() || is_in(counters, &name) {
                return unmodelled(format!("a reduction on `{}`", self.text(name.text)));
            }
            reductions.push(Reduction { var, op });
        }
        let mut last_values = Vec::new();
        let listed = omp.private.iter().chain(&omp.first_private).chain(&omp.last_private);
        for name in listed.filter(|name| !is_in(counters, name)).unique_by(|name| name.text) {
            if omp
                .shared
                .iter()
                .chain(omp.reductions.iter().map(|(_, name)| name))
                .any(|other| other.text == name.text)
            {
                return invalid(
                    name.span,
                    format!("`{}` is in two data-sharing clauses", self.text(name.text)),
                );
            }
            let (copy, original) = self.private_copy(*name)?;
            if is_in(&omp.first_private, name) {
                self.copy_variable(copy, original, name.span)?;
            }
            if is_in(&omp.last_private, name) {
                // Fails now, before the body, if the copy back has no model.
                let checkpoint = self.code.checkpoint();
                self.copy_variable(original, copy, name.span)?;
                self.code.roll_back(checkpoint);
                last_values.push((copy, original));
            }
        }
        for &id in constructs {
            let construct = &mut self.code.body[id];
            construct.reductions.clone_from(&reductions);
            construct.last_private.extend(&last_values);
        }
        Ok(last_values)
    }

    /// Under `default(none)`, the statement just lowered may name only listed variables from outside.
    pub(super) fn require_listed(&mut self, omp: &Omp, first_inside: VarId, body: StmtId) -> Lowered<()> {
        let tokens = self.ast.stmt_tokens(body);
        let text = self.span(tokens);
        let listed = omp.shared.iter().chain(omp.reductions.iter().map(|(_, name)| name));
        let listed =
            listed.chain(&omp.first_private).chain(&omp.last_private).map(|name| self.text(name.text));
        let (listed, mut missing) = (listed.collect_vec(), None);
        let mut note = |place: &Place| {
            let Some(var) = place.root().filter(|&var| var < first_inside && text.contains(place.span))
            else {
                return;
            };
            let variable = &self.program[var];
            // An extent reads a variable that the text does not name, and a constant is folded.
            let is_named = self.unit.tokens[tokens.range()].iter().any(|token| {
                token.span.start == place.span.start && self.unit.names.spelling(token) == variable.name
            });
            if is_named
                && !variable.constant
                && variable.storage != Storage::Size
                && !listed.contains(&&*variable.name)
            {
                missing.get_or_insert((variable.name.clone(), place.span));
            }
        };
        for block in &self.code.body.blocks {
            block.for_each_operand(&mut |operand| operand.for_each_load(&mut note));
        }
        let Some((name, span)) = missing else { return Ok(()) };
        Ok(self.emit_gap(
            Gap::parallel(format!("`{name}`, which `default(none)` needs in a clause,")),
            tokens,
            span,
        )?)
    }

    /// Hides a variable behind a new one. Gives the new one and the old one.
    pub(super) fn private_copy(&mut self, name: Token) -> Lowered<(VarId, VarId)> {
        let original = self.listed_variable(name)?;
        let copy = self.declare_local(name, self.variables[original.index()].ty.clone());
        // The directive's constructs are the latest, and they all end together.
        if let Some(construct) = self.code.body.constructs.last_mut()
            && self.program[original].is_static()
        {
            construct.hidden_statics.push((copy, original));
        }
        Ok((copy, original))
    }

    pub(super) fn copy_out(&mut self, last_values: &[LastValue], span: Span) -> Lowered<()> {
        last_values.iter().try_for_each(|&(copy, original)| self.copy_variable(original, copy, span))
    }

    /// Evaluates the expression of a clause, if the directive has that clause.
    pub(super) fn clause_value(&mut self, omp: &Omp, clause: Clause) -> Lowered<Option<Rvalue>> {
        let Some(expr) = omp.argument(clause) else { return Ok(None) };
        let value = self.value(expr)?;
        self.keep_traps(value.clone(), self.expr_span(expr));
        Ok(Some(value))
    }

    pub(super) fn positive_constant(&mut self, omp: &Omp, clause: Clause) -> Lowered<Option<u64>> {
        let Some(expr) = omp.argument(clause) else { return Ok(None) };
        match u64::try_from(self.integer_constant(expr)?) {
            Ok(value @ 1..) => Ok(Some(value)),
            _ => invalid(self.expr_span(expr), "this must be positive"),
        }
    }

    fn copy_variable(&mut self, to: VarId, from: VarId, span: Span) -> Lowered<()> {
        let (to, from): (Object, Object) = (self.variable(to, span), self.variable(from, span));
        self.copy(to, from, span)
    }

    fn listed_variable(&mut self, name: Token) -> Lowered<VarId> {
        match self.resolve(name.text) {
            Some(Binding::Variable(var)) if self.program[var].by_value => {
                unmodelled("a struct parameter that holds a pointer, in an OpenMP clause")
            }
            Some(Binding::Variable(var)) if self.program[var].storage != Storage::Size => self.variables
                [var.index()]
            .gap
            .as_ref()
            .map_or(Ok(var), |gap| Err(Stop::Unmodelled(gap.0.clone()))),
            Some(Binding::Unmodelled(what, _)) => unmodelled(what),
            None => invalid(name.span, format!("`{}` is not declared", self.text(name.text))),
            _ => invalid(name.span, format!("`{}` is not a variable", self.text(name.text))),
        }
    }
}
