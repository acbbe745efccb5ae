//! What the flags of the user's compiler change in the meaning of C.
//!
//! A flag that changes meaning and has no field here is refused, so none is ignored.

/// The default is GCC's, with `-fopenmp`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Dialect {
    pub signed_overflow: SignedOverflow,
    /// `-fno-strict-aliasing`: accesses of any two types may overlap.
    pub any_types_alias: bool,
    /// `-funsigned-char`
    pub unsigned_char: bool,
    /// `-fshort-enums`: an enumeration has the narrowest type that holds its values.
    pub short_enums: bool,
    /// `-fgnu89-inline`, or C89: every inline function has the attribute `gnu_inline`.
    pub gnu_inline: bool,
    /// `-fno-openmp`: the compiler skips `omp` pragmas, so the program has none.
    pub skips_openmp: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum SignedOverflow {
    #[default]
    Undefined,
    /// `-fwrapv`, `-fno-strict-overflow`
    Wraps,
    /// `-ftrapv`
    Traps,
}
