//! The relation "may reach the same memory" at one point of a function, and what moving a pointer does to it.
//!
//! It is symmetric but not transitive. A holder that is paired with itself reaches some memory by two
//! of its stored pointers.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use presv_ir::{Base, Expr, ExprKind, Instr, Place, Program, Scalar, Step, Type, VarId};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Holder {
    Var(VarId),
    /// What a parameter or a static variable held when the function was called.
    AtEntry(VarId),
    Result,
    /// The addresses that were turned into numbers.
    Numbers,
    /// All that other files can reach.
    Outside,
}

pub(super) type Holders = BTreeSet<Holder>;

#[derive(Clone, Debug, Default)]
pub struct Overlaps {
    partners: BTreeMap<Holder, Holders>,
    is_everything: bool,
}

impl Overlaps {
    /// May the file have made the two reach the same memory? For one variable: by two stored pointers?
    pub fn made(&self, a: VarId, b: VarId) -> bool {
        self.has(Holder::Var(a), Holder::Var(b))
    }

    /// May it reach memory that pointers from outside the file can reach?
    pub fn is_open(&self, var: VarId) -> bool {
        self.has(Holder::Var(var), Holder::Outside)
    }

    /// May the file have made two pointers reach the same memory?
    pub fn made_between(&self, a: &Expr, b: &Expr) -> bool {
        if are_siblings(a, b) {
            return self.made_within(a);
        }
        let [first, second] = [a, b].map(|pointer| self.leading_to(pointer));
        self.is_everything || first.iter().cartesian_product(&second).any(|(&a, &b)| a == b || self.has(a, b))
    }

    /// May the file have made two pointers that are stored behind this one reach the same memory?
    pub fn made_within(&self, pointer: &Expr) -> bool {
        self.is_everything || self.leading_to(pointer).into_iter().any(|holder| self.has(holder, holder))
    }

    /// The inputs whose memory at entry a pointer may lead to.
    pub fn origins(&self, program: &Program, pointer: &Expr) -> BTreeSet<VarId> {
        let is_storage =
            |var: VarId| program[var].is_static() && !matches!(program[var].ty, Type::Pointer(_));
        let origin = |holder| match holder {
            Holder::AtEntry(var) => Some(var),
            Holder::Var(var) => is_storage(var).then_some(var),
            _ => None,
        };
        self.around(&self.leading_to(pointer)).into_iter().filter_map(origin).collect()
    }

    pub(super) fn everything() -> Overlaps {
        Overlaps { is_everything: true, ..Overlaps::default() }
    }

    pub(super) fn len(&self) -> usize {
        self.partners.values().map(Holders::len).sum()
    }

    fn has(&self, a: Holder, b: Holder) -> bool {
        self.is_everything || self.partners.get(&a).is_some_and(|partners| partners.contains(&b))
    }

    pub(super) fn has_partner(&self, holder: Holder) -> bool {
        self.is_everything || self.partners.get(&holder).is_some_and(|partners| !partners.is_empty())
    }

    fn pairs(&self) -> impl Iterator<Item = (Holder, Holder)> {
        self.partners.iter().flat_map(|(&a, partners)| partners.iter().map(move |&b| (a, b)))
    }

    pub(super) fn join(&mut self, a: Holder, b: Holder) {
        if a != b || !a.is_crowd() {
            self.partners.entry(a).or_default().insert(b);
            self.partners.entry(b).or_default().insert(a);
        }
    }

    fn part(&mut self, a: Holder, b: Holder) {
        for (holder, partner) in [(a, b), (b, a)] {
            self.partners.entry(holder).and_modify(|partners| _ = partners.remove(&partner));
        }
    }

    pub(super) fn retain(&mut self, is_kept: impl Fn(Holder) -> bool) {
        self.partners.retain(|&holder, _| is_kept(holder));
        self.partners.values_mut().for_each(|partners| partners.retain(|&partner| is_kept(partner)));
    }

    /// Adds the pairs of `other`, and tells whether any was new.
    pub(super) fn absorb(&mut self, other: &Overlaps) -> bool {
        let before = (self.len(), self.is_everything);
        other.partners.iter().for_each(|(&a, partners)| self.partners.entry(a).or_default().extend(partners));
        self.is_everything |= other.is_everything;
        before != (self.len(), self.is_everything)
    }

    /// The holders and their partners. What else the outside reaches is no business of theirs.
    fn around(&self, holders: &Holders) -> Holders {
        let partners = holders
            .iter()
            .filter(|&&holder| holder != Holder::Outside)
            .flat_map(|holder| self.partners.get(holder));
        holders.iter().chain(partners.flatten()).copied().collect()
    }

    /// `holder` forgets what it reached, and now reaches what `sources` do.
    pub(super) fn replace(&mut self, holder: Holder, sources: &Holders) {
        let (reached, is_tangled) =
            (self.around(sources), sources.iter().any(|&source| self.has(source, source)));
        for partner in self.partners.remove(&holder).unwrap_or_default() {
            self.part(holder, partner);
        }
        reached.into_iter().filter(|&other| other != holder).for_each(|other| self.join(holder, other));
        if is_tangled {
            self.join(holder, holder);
        }
    }

    /// A pointer that leads to `sources` is stored somewhere in what `holders` reach.
    pub(super) fn store(&mut self, holders: &Holders, sources: &Holders) {
        let is_tangled = sources.iter().any(|&source| self.has(source, source));
        for (&holder, &source) in self.around(holders).iter().cartesian_product(&self.around(sources)) {
            self.join(holder, source);
            if is_tangled {
                self.join(holder, holder);
            }
        }
    }

    pub(super) fn expose(&mut self, holders: &Holders) {
        self.around(holders).into_iter().for_each(|holder| self.join(holder, Holder::Outside));
    }

    /// A call of an unknown function. Gives what its result may lead to: memory from outside, or an
    /// argument that the outside did not have before, or any argument if the function may be the file's.
    pub(super) fn escape(&mut self, program: &Program, arguments: &[Expr], may_be_ours: bool) -> Holders {
        let is_output = |argument: &&Expr| matches!(program.pointee_of(argument), Some(Type::Pointer(_)));
        let (outputs, inputs): (Vec<_>, Vec<_>) = arguments.iter().partition(is_output);
        let [outputs, mut inputs] = [outputs, inputs].map(|pointers| {
            pointers.into_iter().flat_map(|pointer| self.leading_to(pointer)).collect::<Holders>()
        });
        let all = &outputs | &inputs;
        inputs.retain(|&holder| may_be_ours || !self.has(holder, Holder::Outside));
        self.store(&outputs, &inputs);
        self.expose(&all);
        inputs.insert(Holder::Outside);
        inputs
    }

    /// A call of a function with this summary. Gives what its result may lead to.
    pub(super) fn apply(&mut self, summary: &Overlaps, parameters: &[VarId], arguments: &[Expr]) -> Holders {
        self.is_everything |= summary.is_everything;
        let here = |holder: Holder| match holder {
            Holder::AtEntry(var) => {
                match parameters.iter().zip(arguments).find(|(parameter, _)| **parameter == var) {
                    Some((_, argument)) => self.leading_to(argument),
                    None => [Holder::Var(var)].into(),
                }
            }
            other => [other].into(),
        };
        let is_new = |&(a, b): &(Holder, Holder)| {
            a <= b && !matches!((a, b), (Holder::Var(x), Holder::AtEntry(y)) if x == y)
        };
        let pairs = summary.pairs().filter(is_new).map(|(a, b)| (a, b, here(a), here(b))).collect_vec();
        self.replace(Holder::Result, &Holders::new());
        for (a, b, first, second) in pairs {
            match (a, b) {
                _ if a == b => self.around(&first).into_iter().for_each(|holder| self.join(holder, holder)),
                (_, Holder::Result) => {
                    self.around(&first).into_iter().for_each(|holder| self.join(holder, b))
                }
                (_, Holder::Outside) => self.expose(&first),
                (_, Holder::Numbers) => {
                    self.around(&first).into_iter().for_each(|holder| self.join(holder, b))
                }
                _ => self.store(&first, &second),
            }
        }
        [Holder::Result].into()
    }

    /// The overlaps among static variables after a call with this summary, given those `before` it.
    pub(super) fn after(&self, before: &Overlaps) -> Overlaps {
        let mut after = Overlaps { is_everything: self.is_everything, ..Overlaps::default() };
        for (a, b) in self.pairs() {
            match (a, b) {
                (Holder::Var(_), Holder::Var(_)) => after.join(a, b),
                (Holder::Var(_), Holder::AtEntry(old)) => {
                    before
                        .partners
                        .get(&Holder::Var(old))
                        .into_iter()
                        .flatten()
                        .filter(|&&other| other != a)
                        .for_each(|&other| after.join(a, other));
                }
                _ => {}
            }
        }
        after
    }

    pub(super) fn note_numbered(&mut self, instr: &Instr) {
        instr.for_each_operand(&mut |operand| {
            operand.walk(&mut |part| match &part.kind {
                ExprKind::Cast(pointer) if pointer.ty == Scalar::Pointer && part.ty.size() == 8 => {
                    self.around(&self.leading_to(pointer))
                        .into_iter()
                        .for_each(|holder| self.join(holder, Holder::Numbers));
                }
                _ => {}
            });
        });
    }

    /// The holders that a pointer, or an address kept in a number, points into or through.
    pub(super) fn leading_to(&self, expr: &Expr) -> Holders {
        let mut found = Holders::new();
        match &expr.kind {
            _ if !matches!(expr.ty, Scalar::Pointer | Scalar::Int { bits: 64, .. }) => {}
            ExprKind::Address(place) | ExprKind::Load(place) if expr.ty == Scalar::Pointer => {
                found = self.holding(place)
            }
            ExprKind::Load(place) => {
                found.extend(
                    place.as_var().map(Holder::Var).filter(|&holder| self.has(holder, Holder::Numbers)),
                );
            }
            ExprKind::Distance(..) => {}
            ExprKind::Cast(number) if expr.ty == Scalar::Pointer && number.ty != Scalar::Pointer => {
                found = self.leading_to(number);
                if found.is_empty() && number.as_const().is_none() {
                    found = [Holder::Numbers, Holder::Outside].into();
                }
            }
            _ => expr.for_each_operand(&mut |operand| found.extend(self.leading_to(operand))),
        }
        found
    }

    /// The holders that a place is part of, or is reached through.
    pub(super) fn holding(&self, place: &Place) -> Holders {
        match &place.base {
            Base::Var(var) => [Holder::Var(*var)].into(),
            Base::Pointee { pointer, .. } => self.leading_to(pointer),
        }
    }
}

impl Holder {
    fn is_crowd(self) -> bool {
        matches!(self, Holder::Numbers | Holder::Outside)
    }
}

/// Can a value of this type lead to other memory? What `void` stands for can.
pub fn holds_pointers(program: &Program, ty: &Type) -> bool {
    match ty.innermost() {
        Type::Scalar(_) => false,
        Type::Struct(id) => {
            program.structs[id.index()].fields.iter().any(|field| holds_pointers(program, &field.ty))
        }
        _ => true,
    }
}

/// Are they two different members or cells of one thing, as `s->in` and `s->out` are?
fn are_siblings(a: &Expr, b: &Expr) -> bool {
    let differ = |steps: (&Step, &Step)| match steps {
        (Step::Index(i), Step::Index(j)) => i.as_integer().zip(j.as_integer()).is_some_and(|(i, j)| i != j),
        (first, second) => first != second,
    };
    match (&a.kind, &b.kind) {
        (ExprKind::Load(p), ExprKind::Load(q)) => p.base == q.base && p.path.iter().zip(&q.path).any(differ),
        _ => false,
    }
}
