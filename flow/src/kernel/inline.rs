//! Inlines every call of a function with a body, other than the kernel's calls to itself.
//!
//! Each inlined copy gets variables of its own, private to the constructs around the call.

use std::rc::Rc;

use presv_ir::{
    Block, BlockId, Body, Callee, ConstructId, Expr, ExprKind, FunctionId, Instr, InstrKind, Place, Program,
    Scalar, Span, Storage, Terminator, Type, UnaryOp, VarId, Variable, address_taken, statics_named,
};
use rustc_hash::{FxHashMap, FxHashSet};

use super::edit::{self, assign, is_harmless};
use super::{Obstacle, Recipe, dispatch, formula, may_do_anything};
use crate::file::File;

/// Limits on what inlining may build, since it can grow exponentially.
const MOST_INLINED_ITEMS: usize = 1_000_000;
const DEEPEST_CALL_CHAIN: usize = 200;

/// The body of `root` with its callees inlined. New variables are added to `program`. There, a static
/// variable that never changes becomes a constant, and one that a remaining call can reach is exported.
pub(super) fn flatten(
    file: &File,
    program: &mut Program,
    root: FunctionId,
    recipe: &Recipe,
) -> Result<Body, Obstacle> {
    let source = file.program;
    // Under its own name, a file's `putchar` would be taken for the one in the C standard.
    recipe.opaque.iter().for_each(|&function| program[function].name.push('\''));
    let (flattened, active) = Default::default();
    let body = Inliner { source, program, root, recipe, flattened, active, items: 0 }.flatten(root)?;

    source.var_ids().filter(|&var| file.never_changes(var)).for_each(|var| program[var].constant = true);
    let leaves_file = |instr: &Instr| match instr.kind {
        InstrKind::Call { callee: Callee::Function(callee), .. } => {
            callee != root && may_do_anything(program, callee)
        }
        _ => matches!(instr.kind, InstrKind::Call { .. }),
    };
    if body.instrs().any(leaves_file) {
        for var in file.exposed().into_iter().chain(statics_named(source, recipe.opaque.iter().copied())) {
            if source[var].storage != Storage::Size {
                program[var].storage = Storage::Global { exported: true };
            }
        }
    }
    Ok(body)
}

/// The conditions that a function starts by assuming, one for each of its first instructions.
pub fn preconditions(body: &Body) -> impl Iterator<Item = &Expr> {
    body.blocks.iter().take(1).flat_map(|block| &block.instrs).map_while(|instr| match &instr.kind {
        InstrKind::Assign {
            value: Expr { kind: ExprKind::Unary(UnaryOp::Assume, condition), .. }, ..
        } => Some(&**condition),
        _ => None,
    })
}

struct Inliner<'a> {
    source: &'a Program,
    program: &'a mut Program,
    root: FunctionId,
    recipe: &'a Recipe,
    flattened: FxHashMap<FunctionId, Rc<Body>>,
    active: Vec<FunctionId>,
    items: usize,
}

/// A call that is being replaced.
struct Site {
    callee: FunctionId,
    arguments: Vec<Expr>,
    result: Option<VarId>,
    span: Span,
}

impl Inliner<'_> {
    fn flatten(&mut self, function: FunctionId) -> Result<Body, Obstacle> {
        let definition = &self.source[function];
        let no_body = || Obstacle::new(definition.span, "a function without a body");
        let mut body = definition.body.clone().filter(|body| !body.blocks.is_empty()).ok_or_else(no_body)?;
        edit::drop_unreachable(&mut body);
        if self.recipe.doubts_calls && function != self.root {
            let count = preconditions(&body).count();
            body[Body::ENTRY].instrs.drain(..count);
        }
        dispatch::spell_out(self.source, self.program, &mut body, &self.recipe.dispatched);
        self.active.push(function);
        let mut temporaries = FxHashSet::default();
        for (block, mut open) in body.block_ids().zip(edit::open_constructs(&body)) {
            let mut current = block;
            for instr in std::mem::take(&mut body[block].instrs) {
                edit::track_constructs(&mut open, &instr);
                let Some(site) = self.site(&instr)? else {
                    body[current].instrs.push(instr);
                    continue;
                };
                let known_locals = body.locals.len();
                let callee = self.flattened(&site)?;
                match self.as_formula(&site, &callee, &mut body.locals) {
                    Some(instrs) => {
                        let targets = instrs.iter().filter_map(Instr::target);
                        temporaries
                            .extend(targets.filter(|&var| self.program[var].storage == Storage::Temporary));
                        body[current].instrs.extend(instrs);
                    }
                    None => current = self.splice(site, &callee, &mut body, current)?,
                }
                for construct in &open {
                    body.constructs[construct.index()].private.extend(&body.locals[known_locals..]);
                }
            }
        }
        self.active.pop();
        formula::fold_temporaries(&mut body, &temporaries);
        edit::drop_unreachable(&mut body);
        Ok(body)
    }

    /// The call that `instr` makes, if it is to be inlined.
    fn site(&self, instr: &Instr) -> Result<Option<Site>, Obstacle> {
        let refuse = |what: String| Err(Obstacle::new(instr.span, what));
        let (callee, arguments, result) = match &instr.kind {
            InstrKind::Unsupported(code) => return refuse(code.what.clone()),
            InstrKind::Call { callee: Callee::Function(callee), arguments, result } => {
                (*callee, arguments, *result)
            }
            _ => return Ok(None),
        };
        let function = &self.source[callee];
        if function.body.is_none() || callee == self.root || self.recipe.opaque.contains(&callee) {
            return Ok(None);
        }
        let types = function.parameters.iter().map(|&parameter| self.source[parameter].ty.scalar());
        let fits = types.eq(arguments.iter().map(|argument| Some(argument.ty)))
            && result.is_none_or(|result| self.program[result].ty.scalar() == function.result.scalar());
        if !fits {
            return refuse(format!("a call of `{}` that does not match its definition", function.name));
        }
        Ok(Some(Site { callee, arguments: arguments.clone(), result, span: instr.span }))
    }

    fn flattened(&mut self, site: &Site) -> Result<Rc<Body>, Obstacle> {
        if let Some(body) = self.flattened.get(&site.callee) {
            return Ok(body.clone());
        }
        if self.active.contains(&site.callee) {
            return Err(Obstacle::new(
                site.span,
                format!("the recursion of the helper `{}`", self.source[site.callee].name),
            ));
        }
        if self.active.len() > DEEPEST_CALL_CHAIN {
            return Err(Obstacle::new(site.span, format!("a chain of over {DEEPEST_CALL_CHAIN} calls")));
        }
        let body = Rc::new(self.flatten(site.callee)?);
        self.flattened.insert(site.callee, body.clone());
        Ok(body)
    }

    /// The call as assignments, when the callee only computes an expression.
    fn as_formula(&mut self, site: &Site, callee: &Body, locals: &mut Vec<VarId>) -> Option<Vec<Instr>> {
        if self.recipe.exact_overflow || site.arguments.iter().any(|argument| argument.ty == Scalar::Pointer)
        {
            return None;
        }
        let result = site.result?;
        let mut instrs = Vec::new();
        let mut arguments = site.arguments.clone();
        // A call evaluates all its arguments, and the callee might not.
        for argument in arguments.iter_mut().filter(|argument| !is_harmless(argument)) {
            let held = self.new_variable(Type::Scalar(argument.ty), Storage::Temporary, site.span, locals);
            let load = Expr::load(Place::var(held, site.span), argument.ty);
            instrs.push(assign(held, std::mem::replace(argument, load), site.span));
        }
        let parameters = self.source[site.callee].parameters.iter().copied();
        instrs.push(assign(
            result,
            formula::apply(self.program, callee, parameters.zip(arguments))?,
            site.span,
        ));
        Some(instrs)
    }

    /// Ends `block` with a jump into a copy of the callee, and gives the block where it goes on.
    fn splice(
        &mut self,
        site: Site,
        callee: &Body,
        body: &mut Body,
        block: BlockId,
    ) -> Result<BlockId, Obstacle> {
        self.items += callee.blocks.len() + callee.instrs().count() + callee.locals.len();
        callee
            .blocks
            .iter()
            .for_each(|block| block.for_each_operand(&mut |operand| operand.walk(&mut |_| self.items += 1)));
        if self.items > MOST_INLINED_ITEMS {
            return Err(Obstacle::new(site.span, format!("inlining over {MOST_INLINED_ITEMS} operations")));
        }
        let (mut copy, parameters) = self.instance(site.callee, callee);
        let (first_block, first_construct) = (body.blocks.len(), body.constructs.len());
        let moved = |block: BlockId| BlockId::new(first_block + block.index());
        let after = moved(BlockId::new(copy.blocks.len()));
        edit::renumber_constructs(&mut copy, |id| Some(ConstructId::new(first_construct + id.index())));
        copy.loops.iter_mut().for_each(|source| source.header = moved(source.header));
        for inner in &mut copy.blocks {
            inner.terminator.successors_mut().into_iter().for_each(|next| *next = moved(*next));
            if let Terminator::Return(value) = &mut inner.terminator {
                let value = value.take();
                self.deliver(value, site.result, inner, &mut copy.locals);
                inner.terminator = Terminator::Goto(after);
            }
        }
        let mut taken = address_taken(&copy);
        taken.retain(|var| parameters.contains(var) || copy.locals.contains(var));
        let retire = |var| Instr { kind: InstrKind::Retire(var), span: site.span };
        let endings = taken.into_iter().map(retire).collect();
        let caller = &mut body[block];
        caller
            .instrs
            .extend(parameters.iter().zip(site.arguments).map(|(&var, value)| assign(var, value, site.span)));
        let rest = Block {
            instrs: endings,
            terminator: std::mem::replace(&mut caller.terminator, Terminator::Goto(moved(Body::ENTRY))),
            terminator_span: std::mem::replace(&mut caller.terminator_span, site.span),
        };
        body.blocks.extend(copy.blocks);
        body.locals.extend(parameters.into_iter().chain(copy.locals));
        body.constructs.extend(copy.constructs);
        body.loops.extend(copy.loops);
        Ok(body.add_block(rest))
    }

    /// A copy of a flattened body over new variables, and the new parameters.
    fn instance(&mut self, function: FunctionId, body: &Body) -> (Body, Vec<VarId>) {
        let parameters = &self.source[function].parameters;
        let mut copies = FxHashMap::default();
        for &var in parameters.iter().chain(&body.locals) {
            let mut copy = Variable { declared_extent: None, ..self.program[var].clone() };
            if copy.storage == Storage::Parameter {
                copy.storage = Storage::Local;
            }
            copies.insert(var, self.program.add_variable(copy));
        }
        let rename = |var| copies.get(&var).copied().unwrap_or(var);
        for &copy in copies.values() {
            self.program[copy].ty.for_each_extent_mut(&mut |extent| edit::rename_in_expr(extent, &rename));
        }
        let mut copy = body.clone();
        edit::rename_variables(&mut copy, &rename);
        (copy, parameters.iter().copied().map(rename).collect())
    }

    /// Adds to a returning block what hands its value to the caller.
    fn deliver(
        &mut self,
        value: Option<Expr>,
        result: Option<VarId>,
        block: &mut Block,
        locals: &mut Vec<VarId>,
    ) {
        let span = block.terminator_span;
        match (value, result) {
            (Some(value), Some(result)) => block.instrs.push(assign(result, value, span)),
            (Some(Expr { kind: ExprKind::Const(_), .. }), None) | (None, None) => {}
            // Nobody wants the value, but computing it may trap.
            (Some(value), None) => {
                let ty = if value.ty == Scalar::Pointer {
                    Type::Pointer(Box::new(Type::Void))
                } else {
                    Type::Scalar(value.ty)
                };
                block.instrs.push(assign(
                    self.new_variable(ty, Storage::Temporary, span, locals),
                    value,
                    span,
                ));
            }
            (None, Some(result)) => {
                let ty = self.program[result].ty.clone();
                let scalar = ty.scalar().unwrap_or(Scalar::INT);
                let undefined = self.new_variable(ty, Storage::Local, span, locals);
                block.instrs.push(Instr { kind: InstrKind::Declare(undefined), span });
                block.instrs.push(assign(result, Expr::load(Place::var(undefined, span), scalar), span));
            }
        }
    }

    fn new_variable(&mut self, ty: Type, storage: Storage, span: Span, locals: &mut Vec<VarId>) -> VarId {
        let name = format!("_v{}", self.program.variables.len());
        let var = self.program.add_variable(Variable::new(name, ty, storage, span));
        locals.push(var);
        var
    }
}
