//! Checks two programs, function by function.
