//! Forms over opaque symbols. Their products are multiplied out, so equal polynomials are equal forms.

use smallvec::SmallVec;

use crate::affine::{Affine, Atom, Symbol};

/// The sorted factors of a term; none for the constant.
pub type Monomial = SmallVec<[Atom; 2]>;

impl Affine {
    pub fn as_symbol(&self) -> Option<Symbol> {
        match (self.terms(), self.offset()) {
            ([(Atom::Symbol(symbol), 1)], 0) => Some(*symbol),
            _ => None,
        }
    }

    /// At any depth, and with repeats.
    pub fn symbols(&self) -> impl Iterator<Item = Symbol> + use<> {
        let mut symbols = Vec::new();
        self.has(&mut |atom| atom.add_symbol_to(&mut symbols));
        symbols.into_iter()
    }

    pub fn has_product(&self) -> bool {
        self.has(&mut |atom| matches!(atom, Atom::Product(_)))
    }

    /// Is it past the size at which a value is better treated as unknown? A few that are not can be
    /// added without becoming [`Atom::TooLarge`].
    pub fn is_large(&self) -> bool {
        let is_large = |(atom, coefficient): &(Atom, i64)| {
            coefficient.abs() > 1 << 60 || (matches!(atom, Atom::Product(_)) && atom.factors().len() > 6)
        };
        self.is_too_large()
            || self.terms().len() > 40
            || self.offset().unsigned_abs() > 1 << 70
            || self.terms().iter().any(is_large)
    }

    /// The coefficient and the rest, unless the symbol also stands in a floor or a product.
    pub fn linear_in(&self, symbol: Symbol) -> Option<(i128, Affine)> {
        let (atom, rest) = (symbol.into(), self.without(&symbol.into()));
        (!rest.mentions(&atom)).then(|| (self.coefficient(&atom).into(), rest))
    }

    /// The quotient by a constant, if it divides each term.
    pub fn divided_exactly(&self, divisor: i128) -> Option<Affine> {
        let magnitude = i64::try_from(divisor.unsigned_abs()).ok().filter(|&magnitude| magnitude > 0)?;
        (self.content() % magnitude == 0 && self.offset() % divisor == 0)
            .then(|| self.floor(magnitude).scaled(divisor.signum()))
    }

    /// The terms that hold all of `factors`, divided by them, and the other terms.
    pub fn divided_by(&self, factors: &[Atom]) -> (Affine, Affine) {
        let (mut quotient, mut rest) = (Affine::default(), Affine::default());
        for (monomial, coefficient) in self.monomials() {
            let reduced = factors.iter().try_fold(monomial.clone(), |mut left, factor| {
                left.remove(left.iter().position(|other| other == factor)?);
                Some(left)
            });
            match reduced {
                Some(reduced) => quotient = quotient.plus_scaled(&product_of(&reduced), coefficient),
                None => rest = rest.plus_scaled(&product_of(&monomial), coefficient),
            }
        }
        (quotient, rest)
    }

    /// Its terms and its constant, none of them zero.
    pub fn monomials(&self) -> impl Iterator<Item = (Monomial, i128)> {
        let constant = (self.offset() != 0).then(|| (Monomial::new(), self.offset()));
        constant
            .into_iter()
            .chain(self.terms().iter().map(|(atom, weight)| (atom.factors(), (*weight).into())))
    }

    pub(super) fn multiplied_out(&self, other: &Affine) -> Affine {
        let mut sum = Affine::default();
        for (left, a) in self.monomials() {
            for (right, b) in other.monomials() {
                let Some(coefficient) = a.checked_mul(b) else { return Atom::TooLarge.into() };
                let mut factors: Monomial = left.iter().cloned().chain(right).collect();
                factors.sort_unstable();
                sum = sum.plus_scaled(&product_of(&factors), coefficient);
            }
        }
        sum
    }
}

impl Atom {
    /// Itself, unless it is a product of atoms.
    pub fn factors(&self) -> Monomial {
        let is_atom = |form: &Affine| matches!((form.terms(), form.offset()), ([(_, 1)], 0));
        match self {
            Atom::Product(pair) if is_atom(&pair.0) && is_atom(&pair.1) => {
                [&pair.0, &pair.1].into_iter().flat_map(|form| form.terms()[0].0.factors()).collect()
            }
            _ => [self.clone()].into_iter().collect(),
        }
    }

    /// A test for `has` that never passes, and so sees every atom.
    pub(super) fn add_symbol_to(&self, symbols: &mut Vec<Symbol>) -> bool {
        if let Atom::Symbol(symbol) = self {
            symbols.push(*symbol);
        }
        false
    }
}

pub(super) fn product_of(sorted: &[Atom]) -> Affine {
    match sorted {
        [] => 1.into(),
        [only] => only.clone().into(),
        [first, others @ ..] => Atom::Product((first.clone().into(), product_of(others)).into()).into(),
    }
}

impl From<Symbol> for Atom {
    fn from(symbol: Symbol) -> Atom {
        Atom::Symbol(symbol)
    }
}

impl From<Symbol> for Affine {
    fn from(symbol: Symbol) -> Affine {
        Atom::Symbol(symbol).into()
    }
}
