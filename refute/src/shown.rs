//! Puts an input into words, as far as the runs used it.

use itertools::Itertools;
use presv_ir::{Pointer, Scalar, Value};

use super::findings::{Number, Shown, bindings};
use super::input::{Destination, Upset};
use super::interface::Kind;
use super::records::Visited;
use super::script::Made;
use super::world::World;

/// How many cells and delivered values the evidence lists, and how many a message does.
const MOST_LISTED: usize = 256;
const MOST_IN_WORDS: usize = 9;

/// The input, as far as these runs used it.
pub(super) fn shown(worlds: &[&World]) -> Shown {
    let (interface, input) = (worlds[0].interface, worlds[0].input);
    let number = |(root, ty): (usize, Scalar)| {
        (interface.roots[root].name().to_owned(), Number(input.scalars[root], ty))
    };
    let reads = worlds
        .iter()
        .flat_map(|&world| world.read.iter().map(move |read| (world, &world.blocks[read.block], read)));
    let reads =
        reads.filter(|(_, block, _)| block.root.is_none_or(|root| interface.roots[root].number().is_none()));
    let reads: Vec<_> = reads.unique_by(|(_, block, read)| (block.key, read.offset)).collect();
    let is_read =
        |world: &World, root| world.read.iter().any(|read| world.blocks[read.block].root == Some(root));
    let is_used = |root: usize| {
        interface.roots[root].kind != Kind::Local || worlds.iter().any(|world| is_read(world, root))
    };
    let listed = reads
        .iter()
        .take(MOST_LISTED)
        .sorted_by_key(|(_, block, read)| (block.root, read.block, read.offset));
    let delivered = worlds.iter().map(|world| &world.calls.delivered).max_by_key(|delivered| delivered.len());
    Shown {
        scalars: interface.numbers().filter(|&(root, _)| is_used(root)).map(number).collect(),
        cells: listed
            .map(|(world, block, read)| {
                (world.layout.cell(block, read.offset).path.text, Number(read.value, read.ty))
            })
            .collect(),
        cells_read: reads.len() + worlds.iter().map(|world| world.unlisted).max().unwrap_or(0),
        pointers: pointers(worlds[0]),
        events: events(worlds[0], &worlds[0].calls.made),
        overlaps: worlds[0].overlaps()
            && input.aims.iter().any(|aim| matches!(aim.to, Destination::Into { .. })),
        delivered: delivered
            .into_iter()
            .flatten()
            .take(MOST_LISTED)
            .map(|&(value, ty)| Number(value, ty))
            .collect(),
    }
}

fn pointers(world: &World) -> Vec<(String, String)> {
    let aliases = world.aliases.iter().map(|alias| {
        let to = alias.to.map_or(Pointer::NULL, |(block, offset)| world.blocks[block].at(offset));
        (alias.name.clone(), world.show(Value::Pointer(to), Scalar::Pointer))
    });
    let skewed = world.blocks.iter().filter(|block| block.start.offset % 64 != 0);
    aliases
        .chain(skewed.map(|block| (block.path.text.clone(), format!("64k + {}", block.start.offset % 64))))
        .collect()
}

/// The other calls into the file, and what went wrong outside it.
pub(super) fn events(world: &World, calls: &[Made]) -> Vec<String> {
    let shown = |visited: &Visited| {
        format!(
            "{}({})",
            visited.name,
            visited.arguments.iter().map(|&(value, ty)| world.show(value, ty)).format(", ")
        )
    };
    let earlier = world.visits.iter().filter(|visited| visited.during.is_none()).map(shown).join(", then ");
    let mut events = Vec::from_iter((!earlier.is_empty()).then(|| format!("the call comes after {earlier}")));
    let callback = world.visits.iter().find_map(|visited| Some((calls.get(visited.during?)?, visited)));
    events.extend(callback.map(|(call, visited)| format!("{} calls back {}", call.show(), shown(visited))));
    events.extend(
        world
            .calls
            .failed
            .and_then(|position| calls.get(position))
            .map(|call| format!("{} fails", call.show())),
    );
    events.extend(
        calls.last().filter(|call| !call.returns).map(|call| format!("{} does not return", call.show())),
    );
    if let Some(Upset::Allocation(number)) = world.input.upset {
        events.extend(
            world
                .allocations
                .get(number)
                .map(|size| format!("allocation {}, of {size} bytes, fails", number + 1)),
        );
    }
    events
}

/// Notes on the part of an input that the message leaves out.
pub(super) fn in_words(shown: &Shown) -> Vec<String> {
    let cells = match shown.cells_read {
        0 => None,
        1..=MOST_IN_WORDS => Some(format!("the input has {}", bindings(&shown.cells))),
        count => Some(format!(
            "the input has {}, and {} more cells that are read",
            bindings(&shown.cells[..2]),
            count - 2
        )),
    };
    cells.into_iter().chain(delivered_in_words(shown)).collect()
}

pub(super) fn delivered_in_words(shown: &Shown) -> Option<String> {
    let more = if shown.delivered.len() > MOST_IN_WORDS { ", ..." } else { "" };
    let values = shown.delivered.iter().take(MOST_IN_WORDS).join(", ");
    (!values.is_empty()).then(|| format!("functions without a body deliver {values}{more}"))
}
