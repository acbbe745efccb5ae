//! One round of value numbering over a graph with one class of memory.

use indexmap::IndexSet;
use presv_flow::graph::{Action, Guard, Guarded, Holds, Item, Kind, Node, Repetition, Risk, Step, Table};
use presv_ir::{
    Base, BinaryOp, Callee, Expr, ExprKind, FunctionId, InstrKind, Place, Side, Storage, Type, UnaryOp,
    Value, VarId,
};
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::side::{Context, Hazard, Numbered, Subject};
use super::table::{Number, Numbering, Operator};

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
            ExprKind::Math(name, operands) => {
                (Operator::Math(name.clone(), expr.ty), &Vec::from_iter(operands))
            }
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
