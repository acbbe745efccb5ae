//! One round of value numbering over a graph with one class of memory.
//!
//! An operator is known by its name and its operands' numbers. Only comparisons, negation, choice and the
//! order of integer operands have normal forms, so nothing here knows what an operator computes.

use std::collections::BTreeSet;
use std::sync::Arc;

use indexmap::IndexSet;
use presv_flow::graph::{
    Action, Guard, Guarded, Holds, Item, Kind, Node, OneClass, Repetition, Risk, Step, Table, ValueGraph,
};
use presv_flow::kernel::Liveness;
use presv_ir::{
    Base, BinaryOp, Body, Callee, Expr, ExprKind, FunctionId, InstrKind, Pair, Place, Program, Scalar, Side,
    Storage, StructId, Type, UnaryOp, Value, VarId,
};
use rustc_hash::{FxBuildHasher, FxHashMap};
use smallvec::SmallVec;

use super::pairing::Pairing;

pub(super) type Number = usize;

/// A function's graph, and what every round needs to know of it.
pub(super) struct Subject<'a> {
    pairing: &'a Pairing<'a>,
    side: Side,
    program: &'a Program,
    graph: &'a ValueGraph,
    class: &'a OneClass,
    /// The locals that may be read before they are written.
    read_unwritten: BTreeSet<VarId>,
}

#[derive(Default)]
pub(super) struct Numbering(IndexSet<(Operator, SmallVec<[Number; 3]>), FxBuildHasher>);

/// What a round found of one side.
#[derive(Default)]
pub(super) struct Numbered {
    pub outputs: Vec<Option<Number>>,
    /// For each value that a loop changes, its numbers at the start and at the end of a pass.
    pub heads: Vec<(Number, Number)>,
    pub hazards: Vec<Hazard>,
    /// The locals in memory, in the order in which they are met.
    pub residents: IndexSet<VarId, FxBuildHasher>,
    /// The parameters in memory and the static variables, with their partners.
    pub paired: IndexSet<Pair<VarId>, FxBuildHasher>,
    /// As the original's.
    pub callees: BTreeSet<FunctionId>,
    contexts: Vec<Context>,
}

/// An operation that may trap, with the progress that was made before it.
pub(super) struct Hazard {
    pub operation: Number,
    context: usize,
}

/// The function, an arm or a loop.
#[derive(Clone, Copy, Default)]
struct Context {
    parent: usize,
    /// Is it run only where its parent is, and as often at most?
    is_arm: bool,
    /// That of its condition until the round ends, and then its own.
    number: Number,
}

#[derive(Clone, PartialEq, Eq, Hash)]
enum Operator {
    Const(Value, Scalar),
    Text(Arc<[u8]>),
    Defined(FunctionId),
    Outside(String),
    /// A parameter, a static variable, or memory, at entry.
    Input(VarId),
    /// The two sides share what a local holds before it is written, by name and by declaration.
    Unwritten {
        name: String,
        ty: Option<Scalar>,
        declaration: usize,
        depth: usize,
    },
    /// A value that nothing reads.
    Unread,
    /// Where a selector leads.
    Target(usize),
    Unary(UnaryOp),
    Binary(BinaryOp),
    Cast(Scalar),
    Math(Arc<str>),
    Distance(u32),
    Load(Scalar),
    Address,
    // Places.
    Paired(VarId),
    Resident(usize),
    Pointee,
    Index,
    Field(u32),
    // Types.
    PointerTo,
    ArrayOf,
    Struct(StructId),
    Simple(Type),
    // Steps that change memory.
    Store,
    Declare,
    Retire,
    Call(Option<Scalar>),
    /// Of a call: 0 for memory, 1 for progress, and 2 for its value.
    Part(u8),
    Choice,
    /// In the loop that is so deep: its first value, and its numbers in the round before.
    Head(usize, Option<(Number, Number)>),
    /// Its second operand in the first pass in which the first is false.
    Exit(usize),
    Context {
        is_arm: bool,
    },
    After,
    /// The memory and the progress at entry.
    Start(u8),
}

impl<'a> Subject<'a> {
    pub fn new(
        pairing: &'a Pairing<'a>,
        side: Side,
        (graph, class): &'a (ValueGraph, OneClass),
    ) -> Option<Self> {
        let program = side.of(pairing.programs);
        let body = program[graph.function].body.as_ref()?;
        let liveness = Liveness::new(program, body, []);
        let mut read_unwritten: BTreeSet<_> =
            liveness.read_before_written().into_iter().map(|it| it.0).collect();
        read_unwritten.extend(body.locals.iter().filter(|&&var| liveness.is_live_at(Body::ENTRY, var)));
        Some(Subject { pairing, side, program, graph, class, read_unwritten })
    }

    /// A parameter or a static variable, with its partner.
    fn pair(&self, var: VarId) -> Option<Pair<VarId>> {
        let mut functions = self.pairing.partners();
        let functions = functions.find(|&pair| self.side.of(pair) == self.graph.function)?;
        let [a, b] = self.pairing.programs.zip(functions).map(|(program, id)| &program[id].parameters).both();
        let all = a.iter().zip(b).chain(&self.pairing.statics);
        all.map(|(&original, &transformed)| Pair { original, transformed })
            .find(|&pair| self.side.of(pair) == var)
    }
}

impl Numbering {
    /// `None` if the function names something that the other side lacks.
    pub fn number(&mut self, subject: &Subject, earlier_heads: &[(Number, Number)]) -> Option<Numbered> {
        let found = Numbered { contexts: vec![Context::default()], ..Numbered::default() };
        let (values, variables, targets, declarations) = Default::default();
        let mut walker = Walker {
            table: self,
            subject,
            earlier_heads,
            found,
            values,
            variables,
            targets,
            declarations,
            context: 0,
            depth: 0,
        };
        walker.function()?;
        Some(walker.found)
    }

    fn of(&mut self, operator: Operator, operands: &[Number]) -> Number {
        self.0.insert_full((operator, operands.into())).0
    }

    fn negated(&self, condition: Number) -> Option<Number> {
        let (operator, operands) = &self.0[condition];
        (*operator == Operator::Unary(UnaryOp::Not)).then(|| operands[0])
    }

    fn not(&mut self, condition: Number) -> Number {
        self.negated(condition).unwrap_or_else(|| self.of(Operator::Unary(UnaryOp::Not), &[condition]))
    }

    fn choice(&mut self, condition: Number, then: Number, otherwise: Number) -> Number {
        match self.negated(condition) {
            _ if then == otherwise => then,
            Some(opposite) => self.of(Operator::Choice, &[opposite, otherwise, then]),
            None => self.of(Operator::Choice, &[condition, then, otherwise]),
        }
    }

    fn binary(&mut self, op: BinaryOp, ty: Scalar, a: Number, b: Number) -> Number {
        use BinaryOp::*;
        let negate = |table: &mut Self, op| {
            let opposite = table.binary(op, ty, a, b);
            table.not(opposite)
        };
        match op {
            Gt => self.binary(Lt, ty, b, a),
            Le => self.binary(Ge, ty, b, a),
            Ne => negate(self, Eq),
            Ge if !ty.is_floating() => negate(self, Lt),
            Eq => self.of(Operator::Binary(op), &[a.min(b), a.max(b)]),
            Add | Mul | BitAnd | BitOr | BitXor | Min | Max if ty.is_integer() => {
                self.of(Operator::Binary(op), &[a.min(b), a.max(b)])
            }
            _ => self.of(Operator::Binary(op), &[a, b]),
        }
    }
}

impl Numbered {
    pub fn context(&self, hazard: &Hazard) -> Number {
        self.contexts[hazard.context].number
    }

    /// Its own context, and those that are sure to be run if that is.
    pub fn contexts_around(&self, hazard: &Hazard) -> impl Iterator<Item = Number> {
        let outer = |context: &Context| context.is_arm.then(|| self.contexts[context.parent]);
        std::iter::successors(Some(self.contexts[hazard.context]), outer).map(|context| context.number)
    }
}

struct Walker<'a> {
    table: &'a mut Numbering,
    subject: &'a Subject<'a>,
    earlier_heads: &'a [(Number, Number)],
    found: Numbered,
    values: FxHashMap<Node, Number>,
    /// As places.
    variables: FxHashMap<VarId, Number>,
    targets: IndexSet<Value, FxBuildHasher>,
    /// How many unwritten locals of each name were met.
    declarations: FxHashMap<&'a str, usize>,
    context: usize,
    /// How many loops are around.
    depth: usize,
}

impl Walker<'_> {
    fn function(&mut self) -> Option<()> {
        let Subject { graph, class, .. } = self.subject;
        for (holds, &definition) in &graph.inputs {
            let number = match holds.var()? {
                var if var == class.memory => self.table.of(Operator::Start(0), &[]),
                var if var == class.progress => self.table.of(Operator::Start(1), &[]),
                var if graph.program[var].storage == Storage::Parameter => {
                    self.table.of(Operator::Input(self.subject.pair(var)?.original), &[])
                }
                var => self.unwritten(var),
            };
            self.values.insert(definition, number);
        }
        self.items(&graph.items)?;
        let outputs = [Some(class.memory), Some(class.progress), graph.result, graph.halted];
        self.found.outputs = outputs.map(|var| Some(self.read(&graph.outputs, var?))).into();
        for at in 1..self.found.contexts.len() {
            let Context { parent, is_arm, number } = self.found.contexts[at];
            // 0 is the function's own.
            let operands = [number, self.found.contexts[parent].number];
            self.found.contexts[at].number = 1 + self.table.of(Operator::Context { is_arm }, &operands);
        }
        Some(())
    }

    fn read(&self, reads: &Table<Node>, var: VarId) -> Number {
        self.values[&reads[&Holds::Var(var)]]
    }

    fn unwritten(&mut self, var: VarId) -> Number {
        if !self.subject.read_unwritten.contains(&var) {
            return self.table.of(Operator::Unread, &[]);
        }
        let variable = &self.subject.program[var];
        let count = self.declarations.entry(&variable.name).or_default();
        *count += 1;
        let (name, ty) = (variable.name.clone(), variable.ty.scalar());
        self.table.of(Operator::Unwritten { name, ty, declaration: *count, depth: self.depth }, &[])
    }

    fn items(&mut self, items: &[Item]) -> Option<()> {
        for item in items {
            match &item.kind {
                Kind::Step(step) => self.step(step)?,
                Kind::Choice(choice) => {
                    let condition = self.guard(&choice.guard)?;
                    let conditions = [condition, self.table.not(condition)];
                    choice
                        .arms
                        .iter()
                        .zip(conditions)
                        .try_for_each(|(arm, taken)| self.guarded(arm, taken))?;
                    for merge in choice.merges.values() {
                        let [then, otherwise] = merge.before.map(|definition| self.values[&definition]);
                        self.values.insert(merge.after, self.table.choice(condition, then, otherwise));
                    }
                }
                Kind::Repetition(it) => self.repetition(it)?,
            }
        }
        Some(())
    }

    fn guard(&mut self, guard: &Guard) -> Option<Number> {
        self.expr(&guard.expr, &guard.reads)
    }

    fn guarded(&mut self, guarded: &Guarded, condition: Number) -> Option<()> {
        for passed in guarded.imports.values() {
            self.values.insert(passed.after, self.values[&passed.before]);
        }
        self.under(condition, |this| this.items(&guarded.items))
    }

    fn under<T>(&mut self, condition: Number, inside: impl FnOnce(&mut Self) -> T) -> T {
        let parent = std::mem::replace(&mut self.context, self.found.contexts.len());
        self.found.contexts.push(Context { parent, is_arm: true, number: condition });
        let result = inside(self);
        self.context = parent;
        result
    }

    fn repetition(&mut self, it: &Repetition) -> Option<()> {
        let (first, parent) = (self.found.heads.len(), self.context);
        (self.depth, self.context) = (self.depth + 1, self.found.contexts.len());
        self.found.contexts.push(Context { parent, is_arm: false, number: 0 });
        for head in it.heads.values() {
            let mut number = self.values[&head.entry.before];
            if !head.invariant {
                let earlier = self.earlier_heads.get(self.found.heads.len()).copied();
                number = self.table.of(Operator::Head(self.depth, earlier), &[number]);
                self.found.heads.push((number, number));
            }
            self.values.insert(head.entry.after, number);
        }
        self.items(&it.test)?;
        let stays = self.guard(&it.guard)?;
        self.found.contexts[self.context].number = stays;
        self.guarded(&it.body, stays)?;
        for (at, head) in it.heads.values().filter(|head| !head.invariant).enumerate() {
            self.found.heads[first + at].1 = self.values[&head.back];
        }
        for exit in it.exits.values() {
            let last = self.table.of(Operator::Exit(self.depth), &[stays, self.values[&exit.before]]);
            self.values.insert(exit.after, last);
        }
        (self.depth, self.context) = (self.depth - 1, parent);
        Some(())
    }

    fn step(&mut self, Step { action, reads, writes, .. }: &Step) -> Option<()> {
        let (Action::Instr(instr), class) = (action, self.subject.class) else { return None };
        let (operator, mut operands) = match &instr.kind {
            InstrKind::Assign { place, value } => match place.as_var().filter(|&var| class.is_value(var)) {
                Some(var) => {
                    let number = self.operand_beside(Some(var), value, reads)?;
                    return Some(_ = self.values.insert(writes[&Holds::Var(var)], number));
                }
                None => (Operator::Store, vec![self.place(place, reads)?, self.expr(value, reads)?]),
            },
            &InstrKind::Declare(var) if class.is_value(var) => {
                let number = self.unwritten(var);
                return Some(_ = self.values.insert(writes[&Holds::Var(var)], number));
            }
            &InstrKind::Declare(var) => (Operator::Declare, vec![self.variable(var)?]),
            &InstrKind::Retire(var) => (Operator::Retire, vec![self.variable(var)?]),
            InstrKind::Call { result, callee, arguments } => {
                let mut operands = vec![match callee {
                    Callee::Function(id) => self.callee(*id)?,
                    Callee::Pointer(pointer) => self.expr(pointer, reads)?,
                }];
                for argument in arguments {
                    operands.push(self.expr(argument, reads)?);
                }
                let stored = result.filter(|&var| !class.is_value(var));
                if let Some(var) = stored {
                    operands.push(self.variable(var)?);
                }
                (Operator::Call(stored.and_then(|var| self.subject.program[var].ty.scalar())), operands)
            }
            InstrKind::Marker(_) | InstrKind::Unsupported(_) => return None,
        };
        operands.push(self.read(reads, class.memory));
        let done = self.table.of(operator, &operands);
        let done = self.hazard(done, reads);
        for (holds, &definition) in writes {
            let (part, ty) = match holds.var()? {
                var if var == class.memory => (0, None),
                var if var == class.progress => (1, None),
                var => (2, self.subject.program[var].ty.scalar()),
            };
            let part = self.table.of(Operator::Part(part), &[done]);
            self.values.insert(definition, ty.map_or(part, |ty| self.table.of(Operator::Cast(ty), &[part])));
        }
        Some(())
    }

    /// Gives the operation together with the progress before it.
    fn hazard(&mut self, operation: Number, reads: &Table<Node>) -> Number {
        let progress = self.read(reads, self.subject.class.progress);
        let operation = self.table.of(Operator::After, &[operation, progress]);
        self.found.hazards.push(Hazard { operation, context: self.context });
        operation
    }

    /// A constant beside a selector is the id of a block, which the two sides need not share.
    fn operand_beside(&mut self, var: Option<VarId>, expr: &Expr, reads: &Table<Node>) -> Option<Number> {
        match expr.as_const().filter(|_| var.is_some_and(|var| self.subject.graph.selectors.contains(&var))) {
            Some(block) => Some(self.table.of(Operator::Target(self.targets.insert_full(block).0), &[])),
            None => self.expr(expr, reads),
        }
    }

    fn expr(&mut self, expr: &Expr, reads: &Table<Node>) -> Option<Number> {
        let (operator, operands): (_, &[&Expr]) = match &expr.kind {
            &ExprKind::Const(value) => (Operator::Const(value, expr.ty), &[]),
            ExprKind::Text(text) => (Operator::Text(text.clone()), &[]),
            &ExprKind::Function(id) => return self.callee(id),
            ExprKind::Load(place) => match place.as_var().filter(|&var| self.subject.class.is_value(var)) {
                Some(var) => return Some(self.read(reads, var)),
                None => {
                    let operands = [self.place(place, reads)?, self.read(reads, self.subject.class.memory)];
                    let number = self.table.of(Operator::Load(expr.ty), &operands);
                    return Some(self.performed(expr, number, reads));
                }
            },
            ExprKind::Address(place) => {
                let place = self.place(place, reads)?;
                let number = self.table.of(Operator::Address, &[place]);
                return Some(self.performed(expr, number, reads));
            }
            ExprKind::Unary(UnaryOp::Not, operand) => {
                return self.expr(operand, reads).map(|it| self.table.not(it));
            }
            ExprKind::Binary(BinaryOp::And, a, b) => {
                return self.select([a, b, &Expr::boolean(false)], reads);
            }
            ExprKind::Binary(BinaryOp::Or, a, b) => return self.select([a, &Expr::boolean(true), b], reads),
            ExprKind::Select(condition, a, b) => return self.select([condition, a, b], reads),
            ExprKind::Binary(op, a, b) => {
                let (left, right) = (self.expr(a, reads)?, self.operand_beside(a.as_var(), b, reads)?);
                let number = self.table.binary(*op, a.ty, left, right);
                return Some(self.performed(expr, number, reads));
            }
            ExprKind::Unary(op, operand) => (Operator::Unary(*op), &[operand]),
            ExprKind::Cast(operand) => (Operator::Cast(expr.ty), &[operand]),
            ExprKind::Distance(a, b, unit) => (Operator::Distance(*unit), &[a, b]),
            ExprKind::Math(name, operands) => (Operator::Math(name.clone()), &Vec::from_iter(operands)),
        };
        let operands =
            operands.iter().map(|operand| self.expr(operand, reads)).collect::<Option<Vec<_>>>()?;
        let number = self.table.of(operator, &operands);
        Some(self.performed(expr, number, reads))
    }

    fn performed(&mut self, expr: &Expr, number: Number, reads: &Table<Node>) -> Number {
        if Risk::of_operator(expr) > Risk::None {
            self.hazard(number, reads);
        }
        number
    }

    fn select(&mut self, [condition, a, b]: [&Expr; 3], reads: &Table<Node>) -> Option<Number> {
        let condition = self.expr(condition, reads)?;
        let opposite = self.table.not(condition);
        let then = self.under(condition, |this| this.expr(a, reads))?;
        let otherwise = self.under(opposite, |this| this.expr(b, reads))?;
        Some(self.table.choice(condition, then, otherwise))
    }

    fn place(&mut self, place: &Place, reads: &Table<Node>) -> Option<Number> {
        let mut number = match &place.base {
            Base::Var(var) => self.variable(*var)?,
            Base::Pointee { pointer, element } => {
                let operands = [self.expr(pointer, reads)?, self.ty(element, reads)?];
                self.table.of(Operator::Pointee, &operands)
            }
        };
        for step in &place.path {
            number = match step {
                presv_ir::Step::Field(field) => self.table.of(Operator::Field(*field), &[number]),
                presv_ir::Step::Index(subscript) => {
                    let subscript = self.expr(subscript, reads)?;
                    self.table.of(Operator::Index, &[number, subscript])
                }
            };
        }
        Some(number)
    }

    fn variable(&mut self, var: VarId) -> Option<Number> {
        if let Some(&known) = self.variables.get(&var) {
            return Some(known);
        }
        let operator = match self.subject.program[var].storage {
            Storage::Local | Storage::Temporary => {
                Operator::Resident(self.found.residents.insert_full(var).0)
            }
            _ => {
                let pair = self.subject.pair(var)?;
                self.found.paired.insert(pair);
                Operator::Paired(pair.original)
            }
        };
        Some(*self.variables.entry(var).or_insert(self.table.of(operator, &[])))
    }

    fn callee(&mut self, id: FunctionId) -> Option<Number> {
        let Subject { pairing, side, program, .. } = self.subject;
        if program[id].body.is_none() {
            return Some(self.table.of(Operator::Outside(program[id].name.clone()), &[]));
        }
        let original = pairing.partners().find(|&pair| side.of(pair) == id)?.original;
        self.found.callees.insert(original);
        Some(self.table.of(Operator::Defined(original), &[]))
    }

    fn ty(&mut self, ty: &Type, reads: &Table<Node>) -> Option<Number> {
        let (operator, operands) = match ty {
            Type::Pointer(pointee) => (Operator::PointerTo, vec![self.ty(pointee, reads)?]),
            Type::Array { element, extent } => {
                let extent =
                    extent.iter().map(|extent| self.expr(extent, reads)).collect::<Option<Vec<_>>>()?;
                (Operator::ArrayOf, [vec![self.ty(element, reads)?], extent].concat())
            }
            &Type::Struct(id) if self.subject.side == Side::Original => (Operator::Struct(id), Vec::new()),
            &Type::Struct(id) => {
                (Operator::Struct(self.subject.pairing.layouts.original_of(id)?), Vec::new())
            }
            _ => (Operator::Simple(ty.clone()), Vec::new()),
        };
        Some(self.table.of(operator, &operands))
    }
}
