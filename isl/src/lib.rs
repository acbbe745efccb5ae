//! A safe wrapper of libisl.
