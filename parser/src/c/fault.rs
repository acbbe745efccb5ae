//! Why a file is refused, and the limits past which it is.

use presv_ir::{Sources, Span};

use crate::Error;

/// Brackets within brackets, macro calls within macro calls, and types within types.
pub(super) const NESTING: usize = 2_000;
/// The depth of a syntax tree. It grows by one with each operator of `a + b + ...` and each `else if`.
pub(super) const TREE_DEPTH: usize = 10_000;
/// The bytes in one name or number.
pub(super) const WORD_LENGTH: usize = 4_096;
pub(super) const INCLUDE_DEPTH: usize = 200;
/// The tokens that are read from files or made by macros.
pub(super) const TOKENS: usize = 10_000_000;
/// The bytes of text that `#` and `##` make.
pub(super) const MADE_TEXT: usize = 16 << 20;
/// The operations that come from copying: repeated macro arguments, initialisers and struct copies.
pub(super) const COPIED_OPERATIONS: usize = 2_000_000;

/// Invalid input, or input past a limit.
#[derive(Debug)]
pub(super) struct Fault {
    pub span: Span,
    pub cause: String,
}

impl Fault {
    pub fn new(span: Span, cause: impl Into<String>) -> Fault {
        Fault { span, cause: cause.into() }
    }

    pub fn past_limit(span: Span, what: &str, limit: usize, unit: &str) -> Fault {
        Fault::new(span, format!("{what} is past the limit of {limit} {unit}"))
    }

    pub fn locate(self, sources: &Sources) -> Error {
        Error::Invalid { at: sources.locate(self.span), cause: self.cause }
    }
}
