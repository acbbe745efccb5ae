//! Work and span.
