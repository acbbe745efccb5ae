//! The self-contained HTML page of a result.

use presv_equiv::check::Report;
use presv_equiv::problem::Pair;
use presv_parser::ir::Program;

pub fn page(_programs: Pair<&Program>, _report: &Report) -> String {
    String::new()
}
