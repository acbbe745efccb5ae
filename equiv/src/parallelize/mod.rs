//! Adds OpenMP.
