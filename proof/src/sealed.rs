//! What a search may read but not change.

/// A part of a claim. Only this crate can make one or change what it holds.
pub struct Sealed<T>(pub(crate) T);

impl<T> std::ops::Deref for Sealed<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}
