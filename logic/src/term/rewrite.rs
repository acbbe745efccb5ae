//! Walks over terms. None recurses, since a term is as deep as its program is long.

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Args, Term, Terms};

/// Terms and their replacements. Applying it also remembers each result in it.
pub type Substitution = FxHashMap<Term, Term>;

impl Terms {
    /// The terms under `roots` that are not `seen`, each after its operands. They are then seen.
    pub fn unseen(&self, roots: &[Term], seen: &mut FxHashSet<Term>) -> Vec<Term> {
        let mut found = Vec::new();
        let mut pending = roots.to_vec();
        while let Some(term) = pending.pop() {
            if seen.insert(term) {
                found.push(term);
                pending.extend(self.args(term));
            }
        }
        found.sort_unstable();
        found
    }

    /// The roots and all terms under them, each after its operands.
    pub fn subterms(&self, roots: &[Term]) -> Vec<Term> {
        self.unseen(roots, &mut FxHashSet::default())
    }

    pub fn symbols(&self, roots: &[Term]) -> Vec<Term> {
        self.subterms(roots).into_iter().filter(|&term| self.is_symbol(term)).collect()
    }

    /// Replaces all at once: a replacement is not searched again.
    pub fn substitute(&mut self, root: Term, substitution: &mut Substitution) -> Term {
        self.rewrite(root, substitution, |_, _| false, |_, term| term)
    }

    /// Like [`Terms::substitute`], but leaves alone what `keep` accepts, and passes each rebuilt
    /// term through `finish`.
    pub fn rewrite(
        &mut self,
        root: Term,
        done: &mut Substitution,
        keep: impl Fn(&Terms, Term) -> bool,
        mut finish: impl FnMut(&mut Terms, Term) -> Term,
    ) -> Term {
        let mut pending = vec![root];
        while let Some(&term) = pending.last() {
            if done.contains_key(&term) {
                pending.pop();
                continue;
            }
            if keep(self, term) {
                done.insert(term, term);
                continue;
            }
            let waiting = pending.len();
            pending.extend(self.args(term).iter().rev().filter(|arg| !done.contains_key(arg)));
            if pending.len() == waiting {
                let args: Args = self.args(term).iter().map(|arg| done[arg]).collect();
                let rebuilt = if args[..] == *self.args(term) {
                    term
                } else {
                    self.apply(self.op(term).clone(), &args)
                };
                let finished = finish(self, rebuilt);
                done.insert(term, finished);
            }
        }
        done[&root]
    }
}
