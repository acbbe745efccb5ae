//! Writes a kernel as three-address code that reads back as an equivalent program.
//!
//! Each operator gets a statement of its own, with an undeclared temporary that the reader folds
//! away again. An operand that might not be evaluated stays in place, in parentheses.

mod declarations;

use std::collections::BTreeSet;

use itertools::Itertools;
use presv_ir::{
    Base, BinaryOp, BlockId, Body, Callee, ConstructId, ConstructKind, Expr, ExprKind, FunctionId, InstrKind,
    Marker, MemoryOrder, Place, Program, Scalar, Span, Step, Storage, Terminator, Type, UnaryOp, Value,
    VarId, named_in_expr, named_in_extents, named_variables, statics_named, with_extents,
};
use rustc_hash::FxHashMap;

use self::declarations::{Namer, has_plain_initialiser};
use super::syntax::escaped;

/// The kernel of a function of `source` as three-address code, with the file's globals and the types and
/// prototypes that it needs. `root` gives the variable of the source that one of the kernel is a part of.
///
/// It fails with a variable that it needs and whose initial value cannot be written.
pub fn print(
    source: &Program,
    program: &Program,
    kernel: FunctionId,
    root: &dyn Fn(VarId) -> VarId,
) -> Result<String, VarId> {
    let (Header { mut declarations, signature, .. }, body) = parts(source, program, kernel, root)?;
    declarations.extend((!declarations.is_empty()).then(String::new));
    Ok(declarations.into_iter().chain([signature + "\n{"]).chain(body).join("\n") + "\n}\n")
}

/// What [`print`] writes before the body.
pub struct Header {
    pub declarations: Vec<String>,
    pub signature: String,
    /// How it spells the parameters and the static variables of the source.
    pub names: FxHashMap<VarId, String>,
}

pub fn header(
    source: &Program,
    program: &Program,
    kernel: FunctionId,
    root: &dyn Fn(VarId) -> VarId,
) -> Result<Header, VarId> {
    parts(source, program, kernel, root).map(|parts| parts.0)
}

fn parts(
    source: &Program,
    program: &Program,
    kernel: FunctionId,
    root: &dyn Fn(VarId) -> VarId,
) -> Result<(Header, Vec<String>), VarId> {
    let (function, no_body) = (&source[kernel], Body::default());
    let body = program[kernel].body.as_ref().unwrap_or(&no_body);
    let clauses = body.constructs.iter().flat_map(|construct| {
        let copies = construct.last_private.iter().flat_map(|&(copy, original)| [copy, original]);
        copies
            .chain(construct.reductions.iter().map(|reduction| reduction.var))
            .chain(construct.counters.iter().copied())
    });
    let is_outside = |var: VarId| program[root(var)].is_static() || function.parameters.contains(&root(var));
    let (outside, locals): (Vec<_>, Vec<_>) =
        named_variables(program, body).into_iter().chain(clauses).unique().partition(|&var| is_outside(var));
    let roots = outside.iter().map(|&var| (var, root(var))).collect();
    let (names, namer, types, lines) = Default::default();
    let mut printer =
        Printer { source, program, body, roots, names, namer, types, temporaries: 0, lines, scop: None };
    let used = with_extents(
        source,
        outside.into_iter().map(root).chain(function.parameters.iter().copied()).collect(),
    );
    printer.name_statics(&used, &body.named_functions());
    function.parameters.iter().for_each(|&var| printer.name_local(var));
    let names = printer.names.clone();
    locals.iter().for_each(|&var| printer.name_local(var));

    let mut declared = Vec::new();
    for var in statics(source, kernel, used)? {
        declared.push(printer.declaration(var, &source[var]) + ";");
    }
    for callee in body.named_functions().into_iter().filter(|&callee| callee != kernel) {
        declared.push(printer.head(&source[callee]) + " ();");
    }
    let parameters = function.parameters.iter().map(|&var| printer.declaration(var, &source[var])).join(", ");
    let (signature, mut text) = (format!("{} ({parameters})", printer.head(function)), Vec::new());
    text.extend(locals.into_iter().map(|var| format!("  {};", printer.declaration(var, &program[var]))));
    body.block_ids().for_each(|block| printer.block(block, &function.scops));
    printer.mark_scop(None);
    text.append(&mut printer.lines);
    declared.splice(0..0, printer.definitions());
    Ok((Header { declarations: declared, signature, names }, text))
}

/// The variables to declare at file scope: those used, those that the file exports, and all that they name.
fn statics(source: &Program, kernel: FunctionId, used: BTreeSet<VarId>) -> Result<Vec<VarId>, VarId> {
    let is_exported = |var: VarId| source[var].storage == Storage::Global { exported: true };
    let (mut found, mut pending) = (BTreeSet::new(), Vec::from_iter(used));
    pending.extend(source.var_ids().filter(|&var| is_exported(var) && !source[var].external));
    // The kernel may have their values in their stead.
    pending.extend(
        statics_named(source, [kernel]).into_iter().filter(|&var| has_plain_initialiser(&source[var])),
    );
    while let Some(var) = pending.pop() {
        if !found.insert(var) {
            continue;
        }
        named_in_extents(source, var, &mut |read| pending.push(read));
        match has_plain_initialiser(&source[var]) {
            true => source[var]
                .initialiser
                .iter()
                .for_each(|(_, value)| named_in_expr(value, &mut |var| pending.push(var))),
            false if is_exported(var) => {}
            false => return Err(var),
        }
    }
    Ok(found.into_iter().filter(|&var| source[var].is_static()).collect())
}

struct Printer<'a> {
    source: &'a Program,
    program: &'a Program,
    body: &'a Body,
    /// For each part of a parameter or a static variable, that variable.
    roots: FxHashMap<VarId, VarId>,
    names: FxHashMap<VarId, String>,
    namer: Namer,
    /// The types that have been named and need a definition.
    types: Vec<Type>,
    temporaries: usize,
    lines: Vec<String>,
    /// The `#pragma scop` that is open.
    scop: Option<Span>,
}

/// How an operand that is no variable or constant is written.
#[derive(Clone, Copy, PartialEq)]
enum Operands {
    AsTemporaries,
    InPlace,
}

use Operands::{AsTemporaries, InPlace};

impl Printer<'_> {
    fn temporary(&mut self) -> String {
        self.temporaries += 1;
        format!("_{}", self.temporaries)
    }

    fn name(&self, var: VarId) -> String {
        self.names.get(&var).unwrap_or(&self.program[var].name).clone()
    }

    fn mark_scop(&mut self, scop: Option<Span>) {
        if self.scop != scop {
            self.lines.extend(self.scop.map(|_| "  #pragma endscop".to_owned()));
            self.lines.extend(scop.map(|_| "  #pragma scop".to_owned()));
            self.scop = scop;
        }
    }

    fn block(&mut self, id: BlockId, scops: &[Span]) {
        let around = |span| scops.iter().copied().find(|scop| scop.contains(span));
        let block = &self.body[id];
        let label = |block: BlockId| format!("<bb{}>", block.index() + 2);
        self.lines.push(format!("\n{}:", label(id)));
        for instr in &block.instrs {
            self.mark_scop(around(instr.span));
            let line = self.instruction(&instr.kind);
            self.lines.push(format!("  {line}"));
        }
        if block.terminator.operand().is_some() {
            self.mark_scop(around(block.terminator_span));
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
                format!("{kept}{} ({arguments});", escaped(&self.source[*id].name))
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
        let order = |order: MemoryOrder| order as u8;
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
            construct.is_sized_at_run_time.then(|| "sized".to_owned()),
            construct.ordering.map(|it| {
                format!("c11({}, {}, {})", order(it.order), order(it.on_failure), u8::from(it.weak))
            }),
            construct.memory_order.map(|it| format!("order({})", order(it))),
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

    /// A part of a struct is written as the member that it is, with each subscript where it belongs.
    fn place(&mut self, place: &Place, how: Operands) -> String {
        let (mut text, mut ty, mut members) = match &place.base {
            Base::Var(var) => {
                let root = self.roots.get(var).copied().unwrap_or(*var);
                let own =
                    self.source.variables.get(root.index()).filter(|_| {
                        root != *var || place.path.iter().any(|step| matches!(step, Step::Field(_)))
                    });
                let members =
                    own.and_then(|own| self.program[*var].name.strip_prefix(&own.name)).unwrap_or_default();
                (self.name(root), own.map_or(&Type::Void, |own| &own.ty), members)
            }
            Base::Pointee { pointer, .. } => (self.operand(pointer, InPlace), &Type::Void, ""),
        };
        let mut steps = place.path.iter().peekable();
        loop {
            if let Type::Struct(id) = ty {
                let position = match steps.next_if(|step| matches!(step, Step::Field(_))) {
                    Some(&Step::Field(position)) => Some(position as usize),
                    _ => member_towards(self.source, ty, members),
                };
                let Some(position) = position else { return text };
                let field = &self.source.structs[id.index()].fields[position];
                let name = if escaped(&field.name) == field.name {
                    field.name.clone()
                } else {
                    format!("${position}")
                };
                (text, ty) = (format!("{text}.{name}"), &field.ty);
                members = members.get(field.name.len() + 1..).unwrap_or_default();
                continue;
            }
            let Some(Step::Index(subscript)) = steps.next() else { return text };
            let subscript = match subscript.as_integer().filter(|&at| i32::try_from(at).is_ok()) {
                Some(at) => at.to_string(),
                None if how == InPlace => self.value(subscript, how),
                None => self.operand(subscript, how),
            };
            text += &format!("[{subscript}]");
            if let Type::Array { element, .. } | Type::Pointer(element) = ty {
                ty = element;
            }
        }
    }
}

/// The first member on a path such as `.row.length`, in which several members may have no name.
fn member_towards(program: &Program, ty: &Type, path: &str) -> Option<usize> {
    match ty {
        Type::Array { element, .. } | Type::Pointer(element) => member_towards(program, element, path),
        Type::Struct(id) => program.structs[id.index()].fields.iter().position(|field| {
            let rest = path.strip_prefix('.').and_then(|path| path.strip_prefix(&field.name));
            rest.is_some_and(|rest| rest.is_empty() || member_towards(program, &field.ty, rest).is_some())
        }),
        _ => None,
    }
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
