//! Writes a kernel as three-address code that reads back as an equivalent program.
//!
//! Each operator gets a statement of its own, with an undeclared temporary that the reader folds
//! away again. An operand that might not be evaluated stays in place, in parentheses.

use std::collections::BTreeMap;

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

use super::syntax::{is_reserved, unversioned};
use presv_ir::{
    Base, BinaryOp, BlockId, Callee, ConstructId, ConstructKind, Expr, ExprKind, InstrKind, Marker, Place,
    Program, Scalar, Step, Storage, Terminator, Type, UnaryOp, Value, VarId,
};
use presv_ir::{Body, FunctionId, named_variables};

/// The kernel as three-address code, with the globals and the prototypes that it needs.
pub fn print(program: &Program, kernel: FunctionId) -> String {
    let (function, no_body) = (&program[kernel], Body::default());
    let body = function.body.as_ref().unwrap_or(&no_body);
    let callees = body.instrs().filter_map(|instr| match instr.kind {
        InstrKind::Call { callee: Callee::Function(id), .. } if id != kernel => Some(&program[id]),
        _ => None,
    });
    let callees: Vec<_> = callees.unique_by(|callee| &callee.name).collect();
    let clauses = body.constructs.iter().flat_map(|construct| {
        let copies = construct.last_private.iter().flat_map(|&(copy, original)| [copy, original]);
        copies
            .chain(construct.reductions.iter().map(|reduction| reduction.var))
            .chain(construct.counters.iter().copied())
    });
    let mut variables: Vec<_> = function
        .parameters
        .iter()
        .copied()
        .chain(named_variables(program, body))
        .chain(clauses)
        .unique()
        .collect();
    // Globals are paired by name, so they choose theirs first.
    variables.sort_by_key(|&var| !matches!(program[var].storage, Storage::Global { .. } | Storage::Size));

    let mut printer =
        Printer { body, program, names: FxHashMap::default(), temporaries: 0, lines: Vec::new() };
    printer.choose_names(
        &variables,
        callees.iter().map(|callee| callee.name.clone()).chain([function.name.clone()]).collect(),
    );
    let (globals, others): (Vec<_>, Vec<_>) = variables
        .iter()
        .partition(|&&var| matches!(program[var].storage, Storage::Global { .. } | Storage::Size));
    let locals = others.into_iter().filter(|var| !function.parameters.contains(var));

    let mut text: Vec<_> = globals.into_iter().map(|var| format!("{};", printer.declaration(var))).collect();
    text.extend(callees.iter().map(|callee| format!("{} {} ();", base_type(&callee.result), callee.name)));
    text.extend((!text.is_empty()).then(String::new));
    let parameters = function.parameters.iter().map(|&var| printer.declaration(var)).join(", ");
    let linkage = if function.exported { "" } else { "static " };
    text.push(format!("{linkage}{} {} ({parameters})\n{{", base_type(&function.result), function.name));
    text.extend(locals.map(|var| format!("  {};", printer.declaration(var))));
    body.block_ids().for_each(|block| printer.block(block));
    text.append(&mut printer.lines);
    text.join("\n") + "\n}\n"
}

struct Printer<'a> {
    body: &'a Body,
    program: &'a Program,
    names: FxHashMap<VarId, String>,
    temporaries: usize,
    lines: Vec<String>,
}

/// How an operand that is no variable or constant is written.
#[derive(Clone, Copy, PartialEq)]
enum Operands {
    AsTemporaries,
    InPlace,
}

use Operands::{AsTemporaries, InPlace};

impl Printer<'_> {
    fn choose_names(&mut self, variables: &[VarId], mut taken: FxHashSet<String>) {
        let mut copies = FxHashMap::<String, usize>::default();
        for &var in variables {
            let variable = &self.program[var];
            let plain: String =
                variable.name.chars().map(|c| if c.is_ascii_alphanumeric() { c } else { '_' }).collect();
            let is_version = unversioned(&plain).is_some_and(|base| !base.is_empty());
            let name =
                if variable.storage == Storage::Temporary && variable.ty.scalar().is_some() && !is_version {
                    self.temporary()
                } else {
                    let needs_prefix = is_reserved(&plain)
                        || unversioned(&plain) == Some("")
                        || !plain.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_');
                    let plain = if needs_prefix { format!("${plain}") } else { plain };
                    let copy = copies.entry(plain.clone()).or_default();
                    *copy += 1;
                    if taken.insert(plain.clone()) { plain } else { format!("{plain}.{copy}") }
                };
            self.names.insert(var, name);
        }
    }

    fn temporary(&mut self) -> String {
        self.temporaries += 1;
        format!("_{}", self.temporaries)
    }

    fn name(&self, var: VarId) -> String {
        self.names.get(&var).unwrap_or(&self.program[var].name).clone()
    }

    fn declaration(&mut self, var: VarId) -> String {
        let variable = &self.program[var];
        let storage = match variable.storage {
            Storage::Global { exported: false } | Storage::Static(_) => "static ",
            Storage::Size => "symbolic ",
            _ => "",
        };
        let constant = if variable.constant && variable.is_static() { "const " } else { "" };
        let mut text = format!("{storage}{constant}{} {}", base_type(&variable.ty), self.name(var));
        for extent in variable.ty.extents() {
            text += &format!("[{}]", extent.map(|extent| self.value(extent, InPlace)).unwrap_or_default());
        }
        let cells: Vec<_> = variable.initialiser.iter().map(|(path, value)| (&path[..], value)).collect();
        if !cells.is_empty() && variable.cell_type().is_some_and(|ty| ty != Scalar::Pointer) {
            text += &format!(" = {}", self.initialiser(&cells));
        }
        text
    }

    fn initialiser(&mut self, cells: &[(&[Step], &Expr)]) -> String {
        let mut rows = BTreeMap::<i128, Vec<_>>::new();
        for &(path, value) in cells.iter().rev() {
            let [Step::Index(first), rest @ ..] = path else { return self.value(value, InPlace) };
            rows.entry(first.as_integer().unwrap_or(0)).or_default().insert(0, (rest, value));
        }
        let empty = if cells.iter().any(|(path, _)| path.len() > 1) { "{}" } else { "0" };
        let row = |at| rows.get(&at).map_or_else(|| empty.to_owned(), |cells| self.initialiser(cells));
        format!("{{{}}}", (0..=rows.keys().last().copied().unwrap_or(-1)).map(row).join(", "))
    }

    fn block(&mut self, id: BlockId) {
        let block = &self.body[id];
        let label = |block: BlockId| format!("<bb{}>", block.index() + 2);
        self.lines.push(format!("\n{}:", label(id)));
        for instr in &block.instrs {
            let line = self.instruction(&instr.kind);
            self.lines.push(format!("  {line}"));
        }
        let line = match &block.terminator {
            Terminator::Goto(next) if next.index() == id.index() + 1 => return,
            Terminator::Goto(next) => format!("goto {};", label(*next)),
            Terminator::Branch { condition, then, otherwise } => {
                format!(
                    "if ({}) goto {}; else goto {};",
                    self.value(condition, AsTemporaries),
                    label(*then),
                    label(*otherwise)
                )
            }
            Terminator::Return(Some(value)) => format!("return {};", self.operand(value, AsTemporaries)),
            Terminator::Return(None) => "return;".to_owned(),
            Terminator::Halt => "#pragma halt".to_owned(),
        };
        self.lines.push(format!("  {line}"));
    }

    fn instruction(&mut self, kind: &InstrKind) -> String {
        match kind {
            InstrKind::Assign { place, value } if place.as_var().is_some() => {
                format!("{} = {};", self.place(place, AsTemporaries), self.value(value, AsTemporaries))
            }
            InstrKind::Assign { place, value } => {
                format!("{} = {};", self.place(place, AsTemporaries), self.operand(value, AsTemporaries))
            }
            InstrKind::Call { result, callee: Callee::Function(id), arguments } => {
                let arguments =
                    arguments.iter().map(|argument| self.operand(argument, AsTemporaries)).join(", ");
                let kept = result.map(|var| format!("{} = ", self.name(var))).unwrap_or_default();
                format!("{kept}{} ({arguments});", self.program[*id].name)
            }
            InstrKind::Declare(var) => format!("#pragma declare({})", self.name(*var)),
            InstrKind::Retire(var) => format!("#pragma retire({})", self.name(*var)),
            InstrKind::Marker(Marker::Enter(id)) => {
                format!("#pragma enter(c{}) {}", id.0, self.construct(*id))
            }
            InstrKind::Marker(Marker::Begin(id, unit)) => format!("#pragma begin(c{}, {unit})", id.0),
            InstrKind::Marker(Marker::End(id, unit)) => format!("#pragma end(c{}, {unit})", id.0),
            InstrKind::Marker(Marker::Leave(id)) => format!("#pragma leave(c{})", id.0),
            InstrKind::Marker(Marker::Barrier) => "#pragma barrier".to_owned(),
            // A kernel has neither. The reader finds no model for this line, so nothing could be proved.
            InstrKind::Call { .. } | InstrKind::Unsupported(_) => "#pragma unsupported".to_owned(),
        }
    }

    fn construct(&self, id: ConstructId) -> String {
        let construct = &self.body[id];
        let with = |word: &str, argument: Option<String>| {
            argument.map_or(word.to_owned(), |argument| format!("{word}({argument})"))
        };
        let (kind, nowait) = match &construct.kind {
            ConstructKind::Parallel { threads } => {
                (with("parallel", threads.map(|count| count.to_string())), false)
            }
            ConstructKind::For { nowait, schedule } => {
                (with("for", schedule.as_ref().map(|text| quoted(text.as_bytes()))), *nowait)
            }
            ConstructKind::Sections { nowait } => (with("sections", None), *nowait),
            ConstructKind::Single { nowait } => (with("single", None), *nowait),
            ConstructKind::Master => (with("master", None), false),
            ConstructKind::Simd { safelen } => (with("simd", safelen.map(|count| count.to_string())), false),
            ConstructKind::Ivdep => (with("ivdep", None), false),
            ConstructKind::Critical { name } => (with("critical", Some(quoted(name.as_bytes()))), false),
            ConstructKind::Atomic => (with("atomic", None), false),
            ConstructKind::Ordered => (with("ordered", None), false),
        };
        let list = |word: &str, variables: &[VarId]| {
            let names = variables.iter().filter_map(|var| self.names.get(var)).join(", ");
            (!names.is_empty()).then(|| format!("{word}({names})"))
        };
        let last = construct
            .last_private
            .iter()
            .filter_map(|&(copy, original)| list("lastprivate", &[copy, original]));
        let reductions = construct
            .reductions
            .iter()
            .map(|one| format!("reduction(\"{}\", {})", one.op.symbol(), self.name(one.var)));
        let clauses = [
            Some(kind),
            nowait.then(|| "nowait".to_owned()),
            construct.ordered.then(|| "ordered".to_owned()),
            list("counters", &construct.counters),
            list("private", &construct.private),
        ];
        clauses.into_iter().flatten().chain(last).chain(reductions).join(" ")
    }

    /// One operator on its operands.
    fn value(&mut self, expr: &Expr, how: Operands) -> String {
        let text = match &expr.kind {
            ExprKind::Const(value) => return constant(*value, expr.ty),
            ExprKind::Load(place) => return self.place(place, how),
            ExprKind::Address(place) => return format!("&{}", self.place(place, how)),
            ExprKind::Text(bytes) => return quoted(bytes),
            ExprKind::Cast(operand) => return format!("({}) {}", expr.ty, self.operand(operand, how)),
            ExprKind::Math(name, operands) => {
                return format!(
                    "{name} ({})",
                    operands.iter().map(|operand| self.operand(operand, how)).join(", ")
                );
            }
            ExprKind::Unary(UnaryOp::Not, operand) => return format!("!{}", self.operand(operand, how)),
            ExprKind::Unary(UnaryOp::BitNot, operand) if expr.ty == Scalar::Bool => {
                return format!("!{}", self.operand(operand, how));
            }
            ExprKind::Binary(op @ (BinaryOp::And | BinaryOp::Or), a, b) => {
                return format!("{} {} {}", self.operand(a, how), op.symbol(), self.operand(b, InPlace));
            }
            ExprKind::Binary(op, a, b) if op.is_comparison() => {
                return format!("{} {} {}", self.operand(a, how), op.symbol(), self.operand(b, how));
            }
            ExprKind::Unary(UnaryOp::Abs, operand) => format!("ABS_EXPR <{}>", self.operand(operand, how)),
            ExprKind::Unary(UnaryOp::Assume, operand) => {
                format!("ASSUME_EXPR <{}>", self.operand(operand, how))
            }
            ExprKind::Unary(UnaryOp::BitNot, operand) => format!("~{}", self.operand(operand, how)),
            // A sign straight before digits would become part of the number.
            ExprKind::Unary(UnaryOp::Neg, operand) if operand.as_const().is_some() => {
                format!("-({}) {}", expr.ty, self.operand(operand, how))
            }
            ExprKind::Unary(UnaryOp::Neg, operand) => format!("-{}", self.operand(operand, how)),
            ExprKind::Binary(op, a, b) => {
                let (a, b) = (self.operand(a, how), self.operand(b, how));
                match op {
                    BinaryOp::Min => format!("MIN_EXPR <{a}, {b}>"),
                    BinaryOp::Max => format!("MAX_EXPR <{a}, {b}>"),
                    BinaryOp::FloorDiv => format!("FLOOR_DIV_EXPR <{a}, {b}>"),
                    BinaryOp::CeilDiv => format!("CEIL_DIV_EXPR <{a}, {b}>"),
                    _ => format!("{a} {} {b}", op.symbol()),
                }
            }
            ExprKind::Select(condition, then, otherwise) => {
                format!(
                    "{} ? {} : {}",
                    self.operand(condition, how),
                    self.operand(then, InPlace),
                    self.operand(otherwise, InPlace)
                )
            }
            ExprKind::Distance(..) | ExprKind::Function(_) => "ADDR_EXPR <0>".to_owned(),
        };
        // The reader promotes narrow operands, as C does.
        if expr.ty.size() < 4 { format!("({}) ({text})", expr.ty) } else { text }
    }

    fn operand(&mut self, expr: &Expr, how: Operands) -> String {
        let text = self.value(expr, how);
        let is_load = matches!(expr.kind, ExprKind::Load(_));
        if expr.as_var().is_some()
            || expr.as_const().is_some()
            || expr.ty == Scalar::Pointer
            || (is_load && how == InPlace)
        {
            return text;
        }
        if how == InPlace {
            return format!("({text})");
        }
        let temporary = self.temporary();
        self.lines.push(format!("  {temporary} = {text};"));
        temporary
    }

    fn place(&mut self, place: &Place, how: Operands) -> String {
        let base = match &place.base {
            Base::Var(var) => self.name(*var),
            Base::Pointee { pointer, .. } => self.operand(pointer, InPlace),
        };
        place.subscripts().fold(base, |text, subscript| match how {
            AsTemporaries => format!("{text}[{}]", self.operand(subscript, how)),
            InPlace => format!("{text}[{}]", self.value(subscript, how)),
        })
    }
}

fn base_type(ty: &Type) -> String {
    ty.innermost().scalar().map_or("void".to_owned(), |scalar| scalar.to_string())
}

fn constant(value: Value, ty: Scalar) -> String {
    let digits = match value {
        Value::Pointer(pointer) => return format!("{}B", pointer.offset),
        Value::Float(real) if real.is_nan() => return format!("({ty}) Nan"),
        Value::Float(real) if real.is_infinite() => {
            return format!("({ty}) {}Inf", if real < 0.0 { "-" } else { "" });
        }
        _ => value.show(ty),
    };
    match ty {
        Scalar::INT | Scalar::Double => digits,
        Scalar::UNSIGNED => digits + "u",
        Scalar::LONG => digits + "l",
        Scalar::UNSIGNED_LONG => digits + "ul",
        Scalar::Float => digits + "f",
        _ => format!("({ty}) {digits}"),
    }
}

fn quoted(bytes: &[u8]) -> String {
    format!("\"{}\"", bytes.escape_ascii())
}
