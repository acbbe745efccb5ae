//! Tests of the C reader, through the crate's public interface.

mod declarations;
mod errors;
mod fuzz;
mod headers;
mod idioms;
mod limits;
mod listing;
mod native;
mod openmp;
mod options;
mod order;
mod shapes;
mod unsupported;
