//! Turns any reducible flow graph into nested conditionals and loops, copying no block.
//!
//! A block is placed inside the branch that leads to it, if only one does; otherwise after the code
//! of its immediate dominator, or after the loop that it leaves. Each other edge is a jump, which
//! sets the selector `next` and falls to the end of its sequence. A block that is not the only
//! possible target at its position runs under `if next == block`. Structured source needs no such
//! test, and jumps that no test reads are dropped.

use std::collections::BTreeMap;
use std::mem;

use presv_ir::cfg::{Cfg, NaturalLoop};
use presv_ir::{BlockId, Body, Expr, ExprKind, Span, Terminator, UnaryOp, VarId};
use rustc_hash::FxHashMap;

use super::ending::Progress;
use super::footprints::Footprints;
use super::shape::{Shape, Work, select, selects};

/// Each early `return` nests the rest of its function one level deeper.
const DEEPEST: usize = 20_000;

pub(super) struct TooLarge;

pub(super) enum Stmt {
    Do(Work, Option<BlockId>),
    If(Box<If>),
    Loop(Box<Loop>),
    /// Gone from the finished tree.
    Jump(BlockId, Span),
}

pub(super) struct Condition {
    pub expr: Expr,
    pub span: Span,
    /// `None` for a test of the selector.
    pub block: Option<BlockId>,
}

pub(super) struct If {
    pub condition: Condition,
    pub arms: [Vec<Stmt>; 2],
}

pub(super) struct Loop {
    pub test: Vec<Stmt>,
    pub stay: Condition,
    pub body: Vec<Stmt>,
    pub header: BlockId,
    /// Does it make finitely many passes?
    pub bounded: bool,
}

pub(super) fn structure(shape: &mut Shape, footprints: &dyn Footprints) -> Result<Vec<Stmt>, TooLarge> {
    let selector = shape.selector("next");
    let cfg = Cfg::new(&shape.graph);
    let loops = cfg.loops();
    let layout = Layout::new(&cfg, &loops, shape.work.len());
    let progress = Progress { shape, footprints, cfg: &cfg, innermost: &layout.innermost };
    let bounded = loops.iter().enumerate().map(|(id, it)| (it.header, progress.is_bounded(id, it))).collect();
    let mut builder = Builder { shape, footprints, layout, bounded, selector, depth: 0 };
    let (mut tree, _) = builder.sequence(Body::ENTRY, true)?;
    lower_jumps(&mut tree, selector, false);
    Ok(tree)
}

/// The opposite of a condition, without stacking negations.
fn negated(condition: Expr) -> Expr {
    match condition.kind {
        ExprKind::Unary(UnaryOp::Not, operand) => *operand,
        _ => Expr::unary(UnaryOp::Not, condition),
    }
}

/// Where each block goes. The lists are in reverse postorder.
struct Layout {
    /// Is it placed at the one edge that leads to it?
    inline: Vec<bool>,
    after_block: Vec<Vec<BlockId>>,
    /// By header.
    after_loop: Vec<Vec<BlockId>>,
    innermost: Vec<Option<usize>>,
}

impl Layout {
    fn new(cfg: &Cfg, loops: &[NaturalLoop], blocks: usize) -> Layout {
        let (mut innermost, mut parents) = (vec![None; blocks], Vec::new());
        for (id, it) in loops.iter().enumerate() {
            parents.push(innermost[it.header.index()]);
            it.blocks.iter().for_each(|block| innermost[block.index()] = Some(id));
        }
        let lists = vec![Vec::new(); blocks];
        let mut layout =
            Layout { inline: vec![false; blocks], after_block: lists.clone(), after_loop: lists, innermost };
        for &block in cfg.order() {
            let Some(dominator) = cfg.immediate_dominator(block) else { continue };
            let around = std::iter::successors(layout.innermost[dominator.index()], |&id| parents[id]);
            let forward = cfg.predecessors(block).iter().filter(|&&from| !cfg.dominates(block, from));
            match around.take_while(|&id| !loops[id].contains(block)).last() {
                Some(left) => layout.after_loop[loops[left].header.index()].push(block),
                None if forward.count() == 1 => layout.inline[block.index()] = true,
                None => layout.after_block[dominator.index()].push(block),
            }
        }
        layout
    }
}

/// The targets that control may be heading for, each with its number of jumps.
type Pending = BTreeMap<BlockId, usize>;

struct Builder<'a> {
    shape: &'a mut Shape,
    footprints: &'a dyn Footprints,
    layout: Layout,
    /// By header.
    bounded: FxHashMap<BlockId, bool>,
    selector: VarId,
    depth: usize,
}

impl Builder<'_> {
    /// The code of `first` and of all blocks placed after it. `as_loop` is false inside its own loop.
    fn sequence(&mut self, first: BlockId, as_loop: bool) -> Result<(Vec<Stmt>, Pending), TooLarge> {
        self.depth += 1;
        if self.depth > DEEPEST {
            return Err(TooLarge);
        }
        let (mut code, mut waiting) = (Vec::new(), Vec::new());
        let mut pending = self.block(first, as_loop, &mut code, &mut waiting)?;
        while let Some(next) = waiting.pop() {
            pending.remove(&next);
            if pending.is_empty() {
                pending = self.block(next, true, &mut code, &mut waiting)?;
            } else {
                let condition = self.heading_for(next);
                let (arm, more) = self.sequence(next, true)?;
                code.push(Stmt::If(Box::new(If { condition, arms: [arm, Vec::new()] })));
                pending = merged(pending, more);
            }
        }
        self.depth -= 1;
        Ok((code, pending))
    }

    /// Appends one block or loop to `code`, and what is placed after it to the stack `waiting`.
    fn block(
        &mut self,
        block: BlockId,
        as_loop: bool,
        code: &mut Vec<Stmt>,
        waiting: &mut Vec<BlockId>,
    ) -> Result<Pending, TooLarge> {
        if as_loop && self.bounded.contains_key(&block) {
            waiting.extend(self.layout.after_loop[block.index()].iter().rev());
            return self.whole_loop(block, code);
        }
        waiting.extend(self.layout.after_block[block.index()].iter().rev());
        let work = mem::take(&mut self.shape.work[block.index()]);
        code.extend(work.into_iter().map(|work| Stmt::Do(work, Some(block))));
        let span = self.shape.graph[block].terminator_span;
        match mem::replace(&mut self.shape.graph[block].terminator, Terminator::Halt) {
            Terminator::Goto(next) => {
                if self.take_inline(next) {
                    waiting.push(next);
                }
                code.push(Stmt::Jump(next, span));
                Ok(Pending::from([(next, 1)]))
            }
            Terminator::Branch { condition, then, otherwise } => {
                let (then, otherwise) = (self.arm(then, span)?, self.arm(otherwise, span)?);
                let condition = Condition { expr: condition, span, block: Some(block) };
                code.push(Stmt::If(Box::new(If { condition, arms: [then.0, otherwise.0] })));
                Ok(merged(then.1, otherwise.1))
            }
            Terminator::Return(_) | Terminator::Halt => Ok(Pending::new()),
        }
    }

    /// A header is inline at its one forward edge, which is met before its back edges.
    fn take_inline(&mut self, block: BlockId) -> bool {
        mem::take(&mut self.layout.inline[block.index()])
    }

    fn arm(&mut self, target: BlockId, span: Span) -> Result<(Vec<Stmt>, Pending), TooLarge> {
        if self.take_inline(target) {
            self.sequence(target, true)
        } else {
            Ok((vec![Stmt::Jump(target, span)], Pending::from([(target, 1)])))
        }
    }

    fn whole_loop(&mut self, header: BlockId, code: &mut Vec<Stmt>) -> Result<Pending, TooLarge> {
        let (mut test, mut exits) = self.sequence(header, false)?;
        exits.remove(&header);
        let only_exit = exits.first_key_value().filter(|&(_, &jumps)| exits.len() == 1 && jumps == 1);
        let leaves = |arm: &Vec<Stmt>| matches!((&arm[..], only_exit), ([Stmt::Jump(to, _)], Some((exit, _))) if to == exit);
        let (stay, body, after) = match test.pop() {
            Some(Stmt::If(last)) if last.arms.iter().any(leaves) => {
                let If { condition, arms: [then, otherwise] } = *last;
                if leaves(&otherwise) {
                    (condition, then, otherwise)
                } else {
                    (Condition { expr: negated(condition.expr), ..condition }, otherwise, then)
                }
            }
            last => {
                test.extend(last);
                let mut stay = self.heading_for(header);
                if exits.is_empty() {
                    stay.expr = Expr::boolean(true);
                }
                (stay, Vec::new(), Vec::new())
            }
        };
        let bounded = self.bounded[&header];
        if let Some(mark) = self.footprints.mark_of_endless_loop(stay.span).filter(|_| !bounded) {
            test.insert(0, Stmt::Do(Work::of(mark), None));
        }
        code.push(Stmt::Loop(Box::new(Loop { test, stay, body, header, bounded })));
        code.extend(after);
        Ok(exits)
    }

    fn heading_for(&self, target: BlockId) -> Condition {
        let span = self.shape.graph[target].terminator_span;
        Condition { expr: selects(self.selector, target, span), span, block: None }
    }
}

fn merged(a: Pending, b: Pending) -> Pending {
    let (small, mut large) = if a.len() < b.len() { (a, b) } else { (b, a) };
    small.into_iter().for_each(|(target, jumps)| *large.entry(target).or_default() += jumps);
    large
}

/// Makes an assignment of each jump that a test may read, and drops the others. Given whether the
/// selector is read after `code`, says whether it is read before being set.
fn lower_jumps(code: &mut Vec<Stmt>, selector: VarId, mut read: bool) -> bool {
    let tests_selector =
        |condition: &Condition| condition.block.is_none() && condition.expr.as_const().is_none();
    for stmt in code.iter_mut().rev() {
        match stmt {
            Stmt::Do(..) => {}
            &mut Stmt::Jump(target, span) => {
                if mem::take(&mut read) {
                    *stmt = Stmt::Do(Work::of(select(selector, target, span)), None);
                }
            }
            Stmt::If(it) => {
                let arms = it.arms.each_mut().map(|arm| lower_jumps(arm, selector, read));
                read = arms.contains(&true) || tests_selector(&it.condition);
            }
            Stmt::Loop(it) => {
                // Every way out of a loop, and every way round it, passes a jump.
                lower_jumps(&mut it.body, selector, false);
                lower_jumps(&mut it.test, selector, tests_selector(&it.stay));
                read = false;
            }
        }
    }
    code.retain(|stmt| !matches!(stmt, Stmt::Jump(..)));
    read
}
