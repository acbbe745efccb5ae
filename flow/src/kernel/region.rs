//! Makes a part of a body into a function of its own.

use std::collections::BTreeSet;

use presv_ir::{
    Block, BlockId, Body, Function, FunctionId, Program, Storage, Terminator, Type, named_in_block,
    named_variables,
};

use super::Liveness;
use super::edit::drop_unreachable;

/// A part of a body that is entered only at `entry` and left only for `exit`.
#[derive(Clone, Debug)]
pub struct Region {
    pub entry: BlockId,
    /// The block after the region, not part of it. `None` when the region is left by returning.
    pub exit: Option<BlockId>,
    pub blocks: Vec<BlockId>,
}

/// The program with one more function, which runs `region` of `body`, a body of `function`.
///
/// Its parameters are the variables, other than globals, that the region uses and that live outside
/// it; arrays among them are passed by reference. `function` itself is left as it was.
pub fn outline(
    program: &Program,
    function: FunctionId,
    body: &Body,
    region: &Region,
) -> (Program, FunctionId) {
    let mut outlined = program.clone();
    let id = add_outlined(&mut outlined, &program[function], body, region);
    (outlined, id)
}

pub(super) fn add_outlined(
    program: &mut Program,
    function: &Function,
    body: &Body,
    region: &Region,
) -> FunctionId {
    let inside: BTreeSet<_> = region.blocks.iter().copied().collect();
    let mut part = copy_blocks(body, region, &inside);

    let mut used_outside = BTreeSet::from_iter(function.parameters.iter().copied());
    for block in body.block_ids().filter(|block| !inside.contains(block)) {
        named_in_block(&body[block], &mut |var| _ = used_outside.insert(var));
    }
    // A value may also come round a loop that encloses the region.
    let liveness = Liveness::new(program, &part, []);
    let own = named_variables(program, &part).into_iter().filter(|&var| !program[var].is_static());
    let (parameters, locals): (Vec<_>, _) =
        own.partition(|&var| used_outside.contains(&var) || liveness.is_live_at(Body::ENTRY, var));
    part.locals = locals;
    for &var in &parameters {
        program[var].storage = Storage::Parameter;
        // A pointer that may have moved no longer reaches the cells that it was declared with.
        if !program[var].ty.is_array() && body.instrs().any(|instr| instr.target() == Some(var)) {
            program[var].declared_extent = None;
        }
    }

    program.functions.push(Function {
        parameters,
        result: if region.exit.is_some() { Type::Void } else { function.result.clone() },
        exported: false,
        body: Some(part),
        ..function.declaration()
    });
    FunctionId::new(program.functions.len() - 1)
}

/// The region's blocks, between a new entry and a new exit.
fn copy_blocks(body: &Body, region: &Region, inside: &BTreeSet<BlockId>) -> Body {
    let order: Vec<_> = inside.iter().copied().collect();
    let exit = BlockId::new(order.len() + 1);
    let new_id =
        |block: BlockId| order.binary_search(&block).map_or(exit, |position| BlockId::new(position + 1));
    let start = &body[region.entry];
    let terminator_span = start.instrs.first().map_or(start.terminator_span, |instr| instr.span);
    let empty = |terminator| Block { instrs: Vec::new(), terminator, terminator_span };

    let mut part = Body { constructs: body.constructs.clone(), ..Body::default() };
    part.add_block(empty(Terminator::Goto(new_id(region.entry))));
    for &block in &order {
        let mut copy = body[block].clone();
        copy.terminator.successors_mut().into_iter().for_each(|next| *next = new_id(*next));
        part.add_block(copy);
    }
    part.add_block(empty(Terminator::Return(None)));
    part.loops = body.loops.iter().filter(|source| inside.contains(&source.header)).cloned().collect();
    part.loops.iter_mut().for_each(|source| source.header = new_id(source.header));
    drop_unreachable(&mut part);
    part
}
