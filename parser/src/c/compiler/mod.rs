//! The user's compiler.

mod flags;

pub use self::flags::Flags;
