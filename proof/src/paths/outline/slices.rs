//! Drops the parameters and results that no observation, condition or trap depends on.

use std::sync::Arc;

use presv_logic::term::{Term, Terms};
use presv_pres::Holds;
use rustc_hash::{FxHashMap, FxHashSet};

use super::{EventKind, Kind, Outline, PieceId};

impl Outline {
    /// Slices the pieces from `first` on, which lie inside `root`, for all that `root` gives.
    pub(super) fn slice(&mut self, terms: &Terms, first: usize, root: PieceId) {
        if self.pieces[first..].len() <= usize::from(root.0 >= first) {
            return;
        }
        let ids: Vec<_> =
            (first..self.pieces.len()).filter(|&index| index != root.0).chain([root.0]).collect();
        let needed = self.needed(terms, &ids, root);
        let mut kept_params = FxHashMap::<PieceId, Vec<bool>>::default();
        for &index in &ids {
            let piece = &mut self.pieces[index];
            let keeps_params = index == root.0 || matches!(piece.kind, Kind::Region(_));
            let params: Vec<_> =
                piece.params.iter().map(|it| keeps_params || needed.contains(&it.symbol)).collect();
            let results: Vec<_> =
                piece.results.iter().map(|it| index == root.0 || needed.contains(&it.symbol)).collect();
            keep(&mut piece.params, &params);
            keep(&mut piece.results, &results);
            if let Some(path) = piece.path.as_mut().map(Arc::make_mut) {
                keep(&mut path.next, &params);
                keep(&mut path.results, &results);
                path.undefined.retain(|undefined| needed.contains(&undefined.symbol));
                for event in &mut path.events {
                    if let EventKind::Run(run) = &mut event.kind {
                        keep(&mut run.args, &kept_params[&run.piece]);
                    }
                }
            }
            kept_params.insert(PieceId(index), params);
        }
    }

    fn needed(&self, terms: &Terms, ids: &[usize], root: PieceId) -> FxHashSet<Term> {
        let mut sources = FxHashMap::<Term, Vec<Term>>::default();
        let mut roots = Vec::new();
        for piece in ids.iter().map(|&index| &self.pieces[index]) {
            let is_world = |&param: &&super::Param| param.holds == Holds::Effects;
            roots
                .extend(piece.params.iter().chain(&piece.results).filter(is_world).map(|param| param.symbol));
            let Some(path) = &piece.path else {
                roots.extend(piece.params.iter().map(|param| param.symbol));
                continue;
            };
            roots.extend(path.events.iter().flat_map(|event| event.terms()).chain([path.again]));
            let links = piece.params.iter().zip(&path.next).chain(piece.results.iter().zip(&path.results));
            let args = path.runs().flat_map(|(_, run)| self[run.piece].params.iter().zip(&run.args));
            links
                .chain(args)
                .for_each(|(param, &source)| sources.entry(param.symbol).or_default().push(source));
        }
        roots.extend(self[root].results.iter().map(|result| result.symbol));
        let mut needed = FxHashSet::default();
        while !roots.is_empty() {
            let found = terms.unseen(&roots, &mut needed);
            roots = found.iter().filter_map(|term| sources.get(term)).flatten().copied().collect();
        }
        needed
    }
}

fn keep<T>(items: &mut Vec<T>, kept: &[bool]) {
    let mut kept = kept.iter();
    items.retain(|_| kept.next().is_some_and(|&kept| kept));
}
