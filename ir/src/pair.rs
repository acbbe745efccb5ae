//! The two sides of a comparison.

/// One thing for each of the two programs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Pair<T> {
    pub original: T,
    pub transformed: T,
}

impl<T> Pair<T> {
    pub fn as_ref(&self) -> Pair<&T> {
        Pair { original: &self.original, transformed: &self.transformed }
    }

    pub fn of(&self, side: Side) -> &T {
        side.of(self.as_ref())
    }

    pub fn map<U>(self, mut apply: impl FnMut(T) -> U) -> Pair<U> {
        Pair { original: apply(self.original), transformed: apply(self.transformed) }
    }

    pub fn zip<U>(self, other: Pair<U>) -> Pair<(T, U)> {
        Pair { original: (self.original, other.original), transformed: (self.transformed, other.transformed) }
    }

    pub fn both(self) -> [T; 2] {
        [self.original, self.transformed]
    }
}

impl<T> Pair<Option<T>> {
    /// Both things, if both are there.
    pub fn transpose(self) -> Option<Pair<T>> {
        Some(Pair { original: self.original?, transformed: self.transformed? })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Side {
    Original,
    Transformed,
}

impl Side {
    pub const BOTH: [Side; 2] = [Side::Original, Side::Transformed];
    pub const PAIR: Pair<Side> = Pair { original: Side::Original, transformed: Side::Transformed };

    pub fn of<T>(self, pair: Pair<T>) -> T {
        match self {
            Side::Original => pair.original,
            Side::Transformed => pair.transformed,
        }
    }

    pub fn name(self) -> &'static str {
        self.of(Pair { original: "original", transformed: "transformed" })
    }

    /// What follows "the" in a sentence.
    pub fn noun(self) -> &'static str {
        self.of(Pair { original: "original", transformed: "transformed side" })
    }
}
