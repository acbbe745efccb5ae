//! The rule for a statement: each time it runs, it is the instance that its origin names.

use presv_flow::nest::Statement;
use presv_ir::Side;
use presv_logic::affine::{Affine, Atom, Cond};
use presv_logic::sets::{Constraint, Family, Polyhedron};

use super::{Order, Origin, Summary};
use crate::affine::{AccessEvent, Checked, Fault, align};

impl Order<'_> {
    pub(super) fn statement(&self, copy: &Statement, within: &Polyhedron) -> Checked<Summary> {
        let subject = ("the statement is an instance of the original's", Side::Transformed, copy.span);
        let fault = || {
            Fault::Stray(AccessEvent {
                span: copy.span,
                ..AccessEvent::new(&self.copies[copy.id].0, &copy.target, true, None)
            })
        };
        let origins = self.origins.get(copy.id).map_or(&[][..], Vec::as_slice);
        let (mut summary, mut left) = (Summary::new(), Cond::TRUE);
        for (position, origin) in origins.iter().enumerate() {
            let Some((fits, instance)) = self.instance(copy, origin) else { continue };
            let piece = Summary::from([(origin.statement, vec![instance])]);
            let last = |within: &Polyhedron| {
                self.prover.require(&fits, &[within], subject, fault).map(|()| piece.clone())
            };
            if origins.len() == 1 {
                return last(within);
            }
            if position + 1 == origins.len() {
                self.by_cases(&left, within, &mut summary, last)?;
                return Ok(summary);
            }
            let applies = Cond::all([origin.guard.clone(), fits.clone()]);
            self.by_cases(&Cond::all([left.clone(), applies.clone()]), within, &mut summary, last)?;
            left = Cond::all([left, applies.negated()]);
        }
        self.prover.forbid_cases(&left, &[within], subject, fault).map(|()| summary)
    }

    /// The condition under which a copy is the instance that its origin names, and that instance.
    fn instance(&self, copy: &Statement, origin: &Origin) -> Option<(Cond, Polyhedron)> {
        let (space, statement) = self.dependences.statements.get(origin.statement)?;
        let depth = self.copies[copy.id].0.loops.len() as u32;
        let mut is_foreign = |atom: &Atom| {
            matches!(atom, Atom::Free(_))
                || matches!(atom, Atom::Counter(own) if *own >= depth)
                || matches!(atom, Atom::Product(pair) if pair.0.has_counter())
        };
        let is_well_formed = origin.instance.len() == space.loops.len()
            && origin
                .instance
                .iter()
                .all(|(form, denominator)| *denominator > 0 && !form.has(&mut is_foreign))
            && !origin.guard.has(&mut is_foreign);
        if !is_well_formed {
            return None;
        }
        let values: Vec<_> =
            origin.instance.iter().map(|(form, denominator)| form.floor(*denominator)).collect();
        let at_copy = |atom: &Atom| {
            if let Atom::Counter(depth) = atom { values.get(*depth as usize).cloned() } else { None }
        };
        let equations = match align(self.prover.sides, statement, copy, false) {
            Some(equations) => {
                equations.into_iter().map(|(own, other)| (own.substitute(&at_copy), other)).collect()
            }
            // Constant counters fold some of the arithmetic away.
            None => {
                let mut folded = (*statement).clone();
                folded.target.for_each_term_mut(&mut |term| *term = term.substitute(&at_copy));
                for formula in folded.formulas_mut() {
                    formula.for_each_term_mut(&mut |term| *term = term.substitute(&at_copy));
                    formula.refold();
                }
                align(self.prover.sides, &folded, copy, false)?
            }
        };
        let same = equations
            .iter()
            .filter(|(own, other)| own != other || own.has(&mut |atom| *atom == Atom::TooLarge));
        let whole = origin.instance.iter().map(|(form, denominator)| Cond::zero(form.modulo(*denominator)));
        let fits = Cond::all(
            whole
                .chain([space.domain().substitute(&at_copy)])
                .chain(same.map(|(own, other)| Cond::equal(own, other))),
        );
        let fixes = |(position, (form, denominator)): (usize, &(Affine, i64))| {
            Constraint::zero(form.plus_scaled(&Family::First.form(position), (-denominator).into()))
        };
        Some((fits, Polyhedron::new(origin.instance.iter().enumerate().map(fixes))))
    }
}
