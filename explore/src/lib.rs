//! Searches the interleavings of threads that share variables.
