//! Recognises the loops that step from tile to tile. It is for people to read: no proof rests on it.

use itertools::Itertools;
use presv_logic::affine::{Affine, Atom, Term};

use super::tree::{Loop, Node};

impl Loop {
    /// How many points one pass covers, if a loop inside it runs from where this pass starts to where
    /// the next one does. A tile of tiles counts the points of them all.
    pub fn tile_size(&self) -> Option<i128> {
        let mut inside = Vec::new();
        for node in &self.body {
            node.walk(&mut |node| {
                if let Node::Loop(inner) = node {
                    inside.push(inner);
                }
            });
        }
        // PLuTo splits the loop over a tile's points, so one piece may start it and another end it.
        let pieces = inside.into_iter().into_group_map_by(|inner| inner.counter);
        let sizes = pieces.values().filter_map(|pieces| {
            let limits = pieces.iter().flat_map(|inner| forms(&inner.range.limit)).unique().collect_vec();
            pieces.iter().filter_map(|inner| self.tile_of(inner, &limits)).max()
        });
        sizes.max()
    }

    fn tile_of(&self, inner: &Loop, limits: &[&Affine]) -> Option<i128> {
        let (counter, step) = (Atom::Counter(self.depth), i128::from(inner.range.step));
        let starts = forms(&inner.range.start).into_iter().filter(|start| start.mentions(&counter));
        let filled = starts.cartesian_product(limits).filter_map(|(first, &last)| {
            let stride = (i128::from(first.coefficient(&counter)) * i128::from(self.range.step)).abs();
            let passes = (last - first).as_constant()?.checked_div(step)?.checked_add(1)?;
            (passes > 1 && passes.checked_mul(step.abs())? == stride).then_some(passes)
        });
        Some(filled.max()?.saturating_mul(inner.tile_size().unwrap_or(step.abs())))
    }
}

/// The forms that a bound chooses among.
fn forms(term: &Term) -> Vec<&Affine> {
    match term {
        Term::Affine(form) => vec![form],
        Term::Min(parts) | Term::Max(parts) => parts.iter().flat_map(forms).collect(),
        Term::Select(parts) => [forms(&parts.1), forms(&parts.2)].concat(),
        Term::Exit(_) => Vec::new(),
    }
}
