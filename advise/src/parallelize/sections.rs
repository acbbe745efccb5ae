//! Puts sequential loops that follow each other, and do not depend on each other, into sections.
//!
//! The plain assignments between two such loops go with the second, since they usually prepare it.

use std::collections::BTreeSet;

use itertools::Itertools;
use presv_flow::access::{Access, ObjectKind, OutOfTime};
use presv_ir::{BlockId, InstrKind, Span, VarId};

use super::plan::{Candidate, Change, Subject};

struct Section<'a, 'c> {
    candidate: &'c Candidate<'c>,
    /// The loop, with the assignments before it.
    text: Span,
    exit: BlockId,
    accesses: Vec<&'a Access>,
}

impl<'a> Subject<'a> {
    /// `loops` are in source order, and hold no parallel loop.
    pub fn sections(
        &mut self,
        loops: &[Candidate],
        is_rejected: impl Fn(Span) -> bool,
    ) -> Result<Vec<Change>, OutOfTime> {
        let mut changes = Vec::<Change>::new();
        for first in loops {
            if changes.iter().any(|change| change.key.contains(first.source.span)) {
                continue;
            }
            let Some(section) = self.section(first, first.source.span) else { continue };
            let (mut group, mut private) = (vec![section], BTreeSet::new());
            while let Some(next) = group.last().and_then(|last| self.section_after(last, loops)) {
                group.push(next);
                match self.private_for(&group)? {
                    Some(vars) => private = vars,
                    None => {
                        group.pop();
                        break;
                    }
                }
            }
            let texts: Vec<_> = group
                .iter()
                .map(|section| (section.text, section.text != section.candidate.source.span))
                .collect();
            let key = texts.iter().fold(first.source.span, |all, text| all.to(text.0));
            let names = private.iter().map(|&var| &self.checker.program[var].name).join(", ");
            let directive = format!(
                "omp parallel sections{}",
                if private.is_empty() { names } else { format!(" private({names})") }
            );
            if let Some(insertions) =
                self.text.around_sections(&texts, &directive).filter(|_| group.len() > 1 && !is_rejected(key))
            {
                let loops = group.iter().map(|section| section.candidate.source.span).collect();
                changes.push(Change { function: self.function, key, loops, directive, insertions });
            }
        }
        Ok(changes)
    }

    fn section<'c>(&self, candidate: &'c Candidate<'c>, text: Span) -> Option<Section<'a, 'c>> {
        let list = self.checker.list;
        let (exit, outer) = (self.only_exit(candidate)?, &list.loops[candidate.id].outer);
        let own = self.declared_in(candidate);
        let belongs = |access: &&Access| {
            (access.loops.contains(&candidate.id) || (access.loops == *outer && text.contains(access.span)))
                && list.objects.variable(access.address.object).is_none_or(|var| !own.contains(&var))
        };
        let accesses: Vec<_> = list.accesses.iter().filter(belongs).collect();
        let has_effects =
            accesses.iter().any(|access| list.objects[access.address.object].kind == ObjectKind::World);
        (!has_effects && self.obstacle_in(candidate).is_none()).then_some(Section {
            candidate,
            text,
            exit,
            accesses,
        })
    }

    /// The section for the loop that comes next, if only plain assignments lie between.
    fn section_after<'c>(&self, last: &Section, loops: &'c [Candidate<'c>]) -> Option<Section<'a, 'c>> {
        let next = loops.iter().find(|next| next.source.span.start >= last.text.end)?;
        let start = self.text.statements_between(last.text.end, next.source.span.start)?;
        let mut block = last.exit;
        for _ in 0..8 {
            if block == next.natural.header {
                return self.section(next, Span { start, ..next.source.span });
            }
            let is_plain = self.body[block].instrs.iter().all(|instr| match instr.kind {
                InstrKind::Assign { .. } => true,
                InstrKind::Declare(_) => next.source.span.contains(instr.span),
                _ => false,
            });
            block = self.body[block]
                .terminator
                .successors()
                .into_iter()
                .exactly_one()
                .ok()
                .filter(|_| is_plain)?;
        }
        None
    }

    /// The scalars that each section needs its own copy of, if that makes them independent.
    fn private_for(&mut self, group: &[Section<'a, '_>]) -> Result<Option<BTreeSet<VarId>>, OutOfTime> {
        let loops = group.iter().map(|section| section.candidate.source.span).collect_vec();
        if self.overlaps.as_ref().is_some_and(|overlaps| overlaps.in_loops(&loops).is_some()) {
            return Ok(None);
        }
        let list = self.checker.list;
        let variable = |access: &Access| list.objects.variable(access.address.object);
        let users = |var| {
            group.iter().filter(move |section| section.accesses.iter().any(|it| variable(it) == Some(var)))
        };
        let written = group
            .iter()
            .flat_map(|section| &section.accesses)
            .filter(|access| access.writes)
            .filter_map(|it| variable(it));
        let is_own = |&var: &VarId| {
            let starts_afresh = |section: &Section| {
                let uses: Vec<_> =
                    section.accesses.iter().copied().filter(|it| variable(it) == Some(var)).collect();
                let is_set_first = uses
                    .first()
                    .is_some_and(|first| first.writes && !first.loops.contains(&section.candidate.id));
                self.can_copy(var, &uses, section.text)
                    && (is_set_first || !self.liveness.is_live_at(section.candidate.natural.header, var))
            };
            users(var).count() > 1
                && users(var).all(starts_afresh)
                && group.iter().all(|it| !self.liveness.is_live_at(it.exit, var))
        };
        let private: BTreeSet<_> = written.unique().filter(is_own).collect();
        let shared = |section: &Section<'a, '_>| -> Vec<&'a Access> {
            section
                .accesses
                .iter()
                .copied()
                .filter(|it| variable(it).is_none_or(|var| !private.contains(&var)))
                .collect()
        };
        let stamp = list.loops[group[0].candidate.id].stamp;
        for (earlier, later) in group.iter().tuple_combinations() {
            if self.checker.between(stamp, &shared(earlier), &shared(later))?.is_some() {
                return Ok(None);
            }
        }
        Ok(Some(private))
    }
}
