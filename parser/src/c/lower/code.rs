//! The blocks of the function that is being lowered.
//!
//! [`Code::finish`] puts them in source order, drops those that cannot be reached, and makes sure
//! that no jump crosses a marker.

use presv_ir::{
    Block, BlockId, Body, Expr, FunctionId, Instr, InstrKind, Marker, Place, Span, Terminator, Unsupported,
    VarId,
};
use rustc_hash::FxHashMap;

use super::effects::Event;
use super::lifetimes::Lifetimes;
use super::statement::{Label, Switch};
use crate::c::syntax::ast::Tokens;
use crate::c::token::Symbol;

pub(super) struct Code {
    /// The function and its tokens.
    pub owner: Option<(FunctionId, Tokens)>,
    pub body: Body,
    pub current: BlockId,
    /// The blocks that have been started.
    pub order: Vec<BlockId>,
    pub labels: FxHashMap<Symbol, Label>,
    pub targets: Targets,
    pub switches: Vec<Switch>,
    /// Variables before this one are shared by the threads of the innermost `parallel`.
    pub first_private: VarId,
    /// How many objects without a name it has had.
    pub literals: usize,
    /// The parameter through which it returns a struct.
    pub result: Option<VarId>,
    /// The parameter through which it takes variable arguments.
    pub slots: Option<VarId>,
    /// How many calls it has had that may write memory of their caller.
    pub writing_calls: usize,
    pub lifetimes: Lifetimes,
    /// What the current full expression has done so far.
    pub events: Vec<Event>,
    /// For each block, the stretch between markers in which it starts and that in which it ends.
    stretches: Vec<(u32, u32)>,
    /// The stretches that are open, innermost last. The function's own is 0.
    open: Vec<u32>,
    last_stretch: u32,
}

/// Where `break` and `continue` go.
#[derive(Clone, Copy, Default)]
pub(super) struct Targets {
    pub exit: Option<BlockId>,
    pub next: Option<BlockId>,
    /// Does anything jump to `next`?
    pub continued: bool,
}

/// A point in the code. It stays the same as long as nothing is emitted.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Position {
    pub block: BlockId,
    pub instrs: usize,
}

/// What it takes to undo everything that is emitted after a point.
pub(super) struct Checkpoint {
    pub position: Position,
    targets: Targets,
    first_private: VarId,
    /// The lengths of the lists that grow.
    lengths: [usize; 6],
}

impl Code {
    pub fn new(owner: Option<(FunctionId, Tokens)>) -> Code {
        let mut code = Code {
            owner,
            body: Body::default(),
            current: Body::ENTRY,
            order: vec![Body::ENTRY],
            labels: FxHashMap::default(),
            targets: Targets::default(),
            switches: Vec::new(),
            first_private: VarId(0),
            literals: 0,
            result: None,
            slots: None,
            writing_calls: 0,
            lifetimes: Lifetimes::default(),
            events: Vec::new(),
            stretches: Vec::new(),
            open: Vec::new(),
            last_stretch: 0,
        };
        code.new_block();
        code
    }

    pub fn new_block(&mut self) -> BlockId {
        self.stretches.push((0, 0));
        self.body.add_block(Block {
            instrs: Vec::new(),
            terminator: Terminator::Halt,
            terminator_span: Span::default(),
        })
    }

    /// Goes on in a new block. The current one is left as it is.
    pub fn start(&mut self, block: BlockId) {
        self.stretches[block.index()].0 = self.stretch();
        self.lifetimes.note_start(block);
        self.order.push(block);
        self.current = block;
    }

    /// Starts a block that [`Code::abandon`] can take back.
    pub fn start_new(&mut self) -> BlockId {
        let block = self.new_block();
        self.start(block);
        block
    }

    /// Is `block` the current one, and still empty?
    pub fn is_untouched(&self, block: BlockId) -> bool {
        self.position() == Position { block, instrs: 0 }
    }

    /// Takes back the current block, which is empty and which nothing jumps to, and goes on in `before`.
    pub fn abandon(&mut self, before: BlockId) {
        if self.order.pop().is_some_and(|last| last.index() + 1 == self.body.blocks.len()) {
            self.body.blocks.pop();
            self.stretches.pop();
        }
        self.current = before;
    }

    pub fn emit(&mut self, kind: InstrKind, span: Span) {
        if let InstrKind::Call { callee, arguments, .. } = &kind {
            self.events.push(Event::call(callee, arguments));
        }
        self.body[self.current].instrs.push(Instr { kind, span });
    }

    pub fn assign(&mut self, place: Place, value: Expr, span: Span) {
        self.emit(InstrKind::Assign { place, value }, span);
    }

    pub fn mark(&mut self, marker: Marker, span: Span) {
        match marker {
            Marker::Enter(_) | Marker::Begin(..) => {
                self.last_stretch += 1;
                self.open.push(self.last_stretch);
            }
            Marker::End(..) | Marker::Leave(_) => _ = self.open.pop(),
            Marker::Barrier => {}
        }
        self.emit(InstrKind::Marker(marker), span);
    }

    /// Ends the current block. Another must be started before more is emitted.
    pub fn end(&mut self, terminator: Terminator, span: Span) {
        self.stretches[self.current.index()].1 = self.stretch();
        self.lifetimes.note_end(self.current);
        let block = &mut self.body[self.current];
        (block.terminator, block.terminator_span) = (terminator, span);
    }

    /// Ends the current block, and starts one for whatever follows in the source.
    pub fn leave(&mut self, terminator: Terminator, span: Span) {
        self.end(terminator, span);
        self.start_new();
    }

    pub fn goto(&mut self, target: BlockId, span: Span) {
        self.end(Terminator::Goto(target), span);
    }

    pub fn fall_into(&mut self, block: BlockId, span: Span) {
        self.goto(block, span);
        self.start(block);
    }

    pub fn branch(&mut self, condition: Expr, then: BlockId, otherwise: BlockId, span: Span) {
        match condition.as_const() {
            Some(value) => self.goto(if value.is_true() { then } else { otherwise }, span),
            None => self.end(Terminator::Branch { condition, then, otherwise }, span),
        }
    }

    pub fn position(&self) -> Position {
        Position { block: self.current, instrs: self.body[self.current].instrs.len() }
    }

    pub fn checkpoint(&self) -> Checkpoint {
        let Body { locals, constructs, loops, .. } = &self.body;
        let lengths = [
            self.order.len(),
            locals.len(),
            constructs.len(),
            loops.len(),
            self.open.len(),
            self.switches.len(),
        ];
        Checkpoint {
            position: self.position(),
            targets: self.targets,
            first_private: self.first_private,
            lengths,
        }
    }

    pub fn roll_back(&mut self, to: Checkpoint) {
        let [started, locals, constructs, loops, open, switches] = to.lengths;
        for block in self.order.drain(started..) {
            self.body[block].instrs.clear();
            self.body[block].terminator = Terminator::Halt;
        }
        self.body.locals.truncate(locals);
        self.body.constructs.truncate(constructs);
        self.body.loops.truncate(loops);
        self.open.truncate(open);
        self.switches.truncate(switches);
        (self.current, self.targets, self.first_private) = (to.position.block, to.targets, to.first_private);
        self.body[self.current].instrs.truncate(to.position.instrs);
    }

    pub fn finish(mut self) -> Body {
        self.cut_crossing_jumps();
        std::mem::take(&mut self.lifetimes).settle(&mut self.body);
        let kept = self.reachable();
        self.order.retain(|block| kept[block.index()]);
        let mut renumbered = vec![None; kept.len()];
        for (position, block) in self.order.iter().enumerate() {
            renumbered[block.index()] = Some(BlockId::new(position));
        }
        let mut blocks: Vec<_> = self.body.blocks.into_iter().map(Some).collect();
        self.body.blocks = self.order.iter().filter_map(|block| blocks[block.index()].take()).collect();
        for target in self.body.blocks.iter_mut().flat_map(|block| block.terminator.successors_mut()) {
            *target = renumbered[target.index()].unwrap_or(*target);
        }
        self.body
            .loops
            .retain_mut(|each| renumbered[each.header.index()].map(|header| each.header = header).is_some());
        self.body
    }

    fn stretch(&self) -> u32 {
        self.open.last().copied().unwrap_or(0)
    }

    /// Sends each jump that crosses a marker, or that leads to code that was rolled back, to an `Unsupported`.
    fn cut_crossing_jumps(&mut self) {
        let mut started = vec![false; self.body.blocks.len()];
        self.order.iter().for_each(|block| started[block.index()] = true);
        for block in self.order.clone() {
            let (from, span) = (self.stretches[block.index()].1, self.body[block].terminator_span);
            let mut terminator = std::mem::replace(&mut self.body[block].terminator, Terminator::Halt);
            if matches!(terminator, Terminator::Return(_)) && from != 0 {
                terminator = Terminator::Goto(self.dead_end(span));
            } else {
                for target in terminator.successors_mut() {
                    if self.stretches[target.index()].0 != from || !started[target.index()] {
                        *target = self.dead_end(span);
                    }
                }
            }
            self.body[block].terminator = terminator;
        }
    }

    fn dead_end(&mut self, span: Span) -> BlockId {
        let block = self.start_new();
        let what = "a jump into or out of a parallel construct".to_owned();
        let (tokens, variables, functions) = Default::default();
        self.emit(
            InstrKind::Unsupported(Box::new(Unsupported {
                what,
                tokens,
                variables,
                functions,
                parallel: true,
            })),
            span,
        );
        self.end(Terminator::Halt, span);
        block
    }

    /// The blocks that the entry or a marker leads to. Markers stay, so that they stay in pairs.
    fn reachable(&self) -> Vec<bool> {
        let has_marker =
            |block: &BlockId| self.body[*block].instrs.iter().any(|i| matches!(i.kind, InstrKind::Marker(_)));
        let mut pending: Vec<_> =
            self.order.iter().copied().filter(has_marker).chain([Body::ENTRY]).collect();
        let mut reached = vec![false; self.body.blocks.len()];
        while let Some(block) = pending.pop() {
            if !std::mem::replace(&mut reached[block.index()], true) {
                pending.extend(self.body[block].terminator.successors());
            }
        }
        reached
    }
}
