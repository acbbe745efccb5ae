//! The listing of a control flow graph.

use std::fmt;

use itertools::Itertools;
use presv_ir::cfg::Cfg;
use presv_ir::{FunctionId, Location, Program};
use rustc_hash::FxHashMap;
use serde::Serialize;

use super::{Arrow, Code, Labels, Listing, Node, Picture, Shape};

/// The reachable blocks of a function as it was read, the entry first.
#[derive(Clone, Debug, Serialize)]
pub struct BlocksListing {
    function: String,
    blocks: Vec<ListedBlock>,
}

#[derive(Clone, Debug, Serialize)]
struct ListedBlock {
    id: u32,
    statements: Vec<Code>,
    /// After a condition: where it holds, then where it does not.
    successors: Vec<u32>,
    #[serde(skip)]
    at: Location,
}

impl BlocksListing {
    pub fn new(program: &Program, function: FunctionId) -> BlocksListing {
        let (labels, mut blocks) = (Labels::new(program, function), Vec::new());
        if let Some(body) = &program[function].body {
            for &id in Cfg::new(body).order() {
                let block = &body[id];
                let last = labels.terminator(&block.terminator, block.terminator_span);
                blocks.push(ListedBlock {
                    id: id.0,
                    at: labels.locate(block.instrs.first().map_or(block.terminator_span, |instr| instr.span)),
                    statements: block.instrs.iter().map(|instr| labels.instr(instr)).chain(last).collect(),
                    successors: block.terminator.successors().iter().map(|next| next.0).collect(),
                });
            }
        }
        BlocksListing { function: program[function].name.clone(), blocks }
    }
}

impl Listing for BlocksListing {
    fn picture(&self) -> Picture {
        let mut picture = Picture::new(&self.function);
        let nodes: FxHashMap<_, _> =
            self.blocks.iter().enumerate().map(|(node, block)| (block.id, node)).collect();
        for (from, block) in self.blocks.iter().enumerate() {
            picture.node(Node {
                label: block.statements.iter().map(|code| format!("  {}", code.text)).collect(),
                code: block.statements.iter().map(|code| code.at.clone()).collect(),
                ..Node::new(Shape::Box, format!("bb{}", block.id), &block.at)
            });
            for (next, outcome) in block.successors.iter().zip(["true", "false"]) {
                let label = if block.successors.len() == 2 { vec![outcome.to_owned()] } else { Vec::new() };
                let to = nodes[next];
                picture.arrow(Arrow { from, to, label, drop: -isize::from(to < from), ..Arrow::default() });
            }
        }
        picture
    }
}

impl fmt::Display for BlocksListing {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(out, "cfg {}: {} blocks", self.function, self.blocks.len())?;
        for block in &self.blocks {
            let successors = block.successors.iter().map(|next| format!("bb{next}")).join(" else ");
            writeln!(
                out,
                "  bb{} -> {}",
                block.id,
                if successors.is_empty() { "exit" } else { &successors }
            )?;
            block.statements.iter().try_for_each(|code| writeln!(out, "      {}", code.text))?;
        }
        Ok(())
    }
}
