//! Spells out the loops that a program only implies: a function's last call of itself, the
//! `memset` or `memcpy` of whole cells, and the states of a machine.
//!
//! The result does what the source does wherever that is defined, and traps wherever the source
//! does, but for signed overflow that cancels. Whatever does not plainly fit is left as it is.

mod bytes;
mod states;
mod tail_calls;

use presv_ir::{FunctionId, Program};
pub use tail_calls::is_unbounded;

/// The program with the implied loops of `root` and its callees spelled out, if there are any.
pub fn spell_out_loops(source: &Program, root: FunctionId) -> Option<Program> {
    let names = |caller: FunctionId| source[caller].body.iter().flat_map(|body| body.named_functions());
    let mut recursive = source.reachable_from([root]);
    recursive.retain(|&function| names(function).any(|callee| callee == function));
    let machine = states::into_jumps(source, root);
    if recursive.is_empty()
        && machine.is_none()
        && !names(root).any(|callee| bytes::is_block_operation(&source[callee]))
    {
        return None;
    }
    let mut program = source.clone();
    let mut changed = machine.map(|body| program[root].body = Some(body)).is_some();
    changed |= bytes::into_loops(&mut program, root);
    for function in recursive {
        changed |= tail_calls::into_jumps(&mut program, function).is_some();
    }
    changed.then_some(program)
}
