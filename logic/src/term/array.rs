//! Arrays, as chains of stores on a base.

use indexmap::IndexSet;

use super::{Args, Op, Term, Terms};

/// How far back two arms are searched for the array that they both started from.
const NEAREST_FORK: usize = 8;
/// How many stores a read looks past.
const LONGEST_WALK: usize = 4096;

impl Terms {
    pub fn select(&mut self, array: Term, subscripts: &[Term]) -> Term {
        self.apply(Op::Select, &[&[array], subscripts].concat())
    }

    pub fn store(&mut self, array: Term, subscripts: &[Term], value: Term) -> Term {
        self.apply(Op::Store, &[&[array], subscripts, &[value]].concat())
    }

    /// The array, the subscripts and the value of a store.
    pub fn as_store(&self, term: Term) -> Option<(Term, &[Term], Term)> {
        match (self.op(term), self.args(term)) {
            (Op::Store, [array, subscripts @ .., value]) => Some((*array, subscripts, *value)),
            _ => None,
        }
    }

    pub(super) fn normal_select(&mut self, mut array: Term, subscripts: &[Term]) -> Term {
        for _ in 0..LONGEST_WALK {
            match self.as_store(array) {
                Some((_, written, value)) if written == subscripts => return value,
                Some((before, written, _))
                    if written.iter().zip(subscripts).any(|(&a, &b)| self.apart(a, b)) =>
                {
                    array = before;
                }
                _ => break,
            }
        }
        self.intern(Op::Select, &[&[array], subscripts].concat())
    }

    pub(super) fn normal_store(&mut self, args: &[Term]) -> Term {
        let (mut array, subscripts, value) = (args[0], &args[1..args.len() - 1], args[args.len() - 1]);
        if let Some((before, _, _)) = self.as_store(array).filter(|store| store.1 == subscripts) {
            array = before;
        }
        match (self.op(value), self.args(value)) {
            (Op::Select, [from, read @ ..]) if *from == array && read == subscripts => array,
            _ => self.intern(Op::Store, &[&[array], subscripts, &[value]].concat()),
        }
    }

    /// Two chains on one base are the same when they agree on each cell that either writes.
    /// A few choices between such chains are taken arm by arm.
    pub(super) fn same_cells(&mut self, a: Term, b: Term, choices: usize) -> Option<Term> {
        let Some((_, written)) = self.fork(a, b, usize::MAX) else {
            let [choice, other] = [[b, a], [a, b]].into_iter().find(|it| self.op(it[0]) == &Op::Ite)?;
            let (arms, fewer) = (self.node(choice).1, choices.checked_sub(1)?);
            let (then, otherwise) =
                (self.same_cells(arms[1], other, fewer)?, self.same_cells(arms[2], other, fewer)?);
            return Some(self.ite(arms[0], then, otherwise));
        };
        let mut agree = Vec::new();
        for cell in written {
            let (of_a, of_b) = (self.select(a, &cell), self.select(b, &cell));
            agree.push(self.same(of_a, of_b));
        }
        Some(self.all(&agree))
    }

    /// A choice between stores is a store of a choice.
    pub(super) fn array_ite(&mut self, condition: Term, then: Term, otherwise: Term) -> Option<Term> {
        let (mut array, written) = self.fork(then, otherwise, NEAREST_FORK)?;
        for cell in written.iter().rev() {
            let (a, b) = (self.select(then, cell), self.select(otherwise, cell));
            let value = self.ite(condition, a, b);
            array = self.store(array, cell, value);
        }
        Some(array)
    }

    /// The latest array that both chains hold, and the cells written since, latest first.
    fn fork(&self, mut a: Term, mut b: Term, most_stores: usize) -> Option<(Term, IndexSet<Args>)> {
        let mut written = IndexSet::new();
        for _ in 0..most_stores {
            if a == b {
                return Some((a, written));
            }
            let later = if a > b { &mut a } else { &mut b };
            let (before, cell, _) = self.as_store(*later)?;
            written.insert(Args::from_slice(cell));
            *later = before;
        }
        None
    }

    /// Do the integers differ by a constant other than zero?
    fn apart(&self, a: Term, b: Term) -> bool {
        match (self.op(a), self.op(b)) {
            _ if a == b => false,
            (Op::Int(_), Op::Int(_)) => true,
            (Op::Sum(x), Op::Sum(y)) => self.args(a) == self.args(b) && x[..x.len() - 1] == y[..y.len() - 1],
            (Op::Sum(x), _) => self.args(a) == [b] && x[0] == 1 && x[1] != 0,
            (_, Op::Sum(y)) => self.args(b) == [a] && y[0] == 1 && y[1] != 0,
            _ => false,
        }
    }
}
