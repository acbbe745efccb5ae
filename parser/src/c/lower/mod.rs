//! Lowers the syntax tree to typed basic blocks.
//!
//! An expression without effects stays one tree; effects become instructions before it. What has no
//! model stops the lowering of its full expression, which then becomes an `Unsupported` instruction,
//! so the control flow around it stays exact.

mod assign;
mod atomic;
mod attributes;
mod bit_fields;
mod bits;
mod builtin;
mod by_value;
mod call;
mod code;
mod declaration;
mod declarator;
mod effects;
mod expr;
mod function;
mod initialiser;
mod integer_builtins;
mod layout;
mod lazy;
mod library;
mod lifetimes;
mod linkage;
mod loops;
mod members;
mod object;
mod omp;
mod operator;
mod order;
mod overflow;
mod pragmas;
mod precondition;
mod record;
mod scope;
mod specifier;
mod statement;
mod types;
mod unsupported;
mod variadic;
mod volatile;
mod wide;
mod wide_operator;

use presv_ir::idioms::{self, Overflow};
use presv_ir::{Expr, ExprKind, FunctionId, Program, Scalar, Span, Storage, StructId, Unsupported};
use rustc_hash::{FxHashMap, FxHashSet};

use self::code::Code;
use self::linkage::{FunctionInfo, VariableInfo};
use self::members::Record;
use self::object::Operand;
use self::order::Order;
use self::pragmas::Pragmas;
use self::scope::{Binding, Scopes};
use self::types::CType;
use super::fault::{self, Fault};
use super::preprocess::Unit;
use super::syntax::ast::{Ast, ExprId, Item, Tokens};
use super::token::Symbol;
use crate::Options;

/// The program, without its sources.
pub(super) fn program(unit: &Unit, ast: &Ast, options: &Options) -> Result<Program, Fault> {
    let mut lowerer = Lowerer::new(unit, ast);
    lowerer.plain_volatile = options.plain_volatile;
    if options.exact_overflow {
        lowerer.overflow = Overflow::Kept;
    }
    for name in options.size_macros.iter().filter_map(|name| unit.names.find(name)) {
        if lowerer.scopes.get(name).is_none() {
            let first_use = unit.tokens.iter().find(|token| token.text == name).map(|token| token.span);
            let size = lowerer.add_variable(
                name,
                CType::number(Scalar::INT),
                Storage::Size,
                first_use.unwrap_or_default(),
            );

            lowerer.scopes.bind(name, Binding::Variable(size));
        }
    }
    for item in &ast.items {
        if let Item::Function(definition) = item {
            let name = definition.head.declarators.first().and_then(|declarator| declarator.name);
            lowerer.defined.extend(name.map(|at| unit.tokens[at as usize].text));
        }
    }
    for item in &ast.items {
        match item {
            Item::Stmt(stmt) => lowerer.statement(*stmt)?,
            Item::Function(definition) => lowerer.define_function(definition)?,
        }
    }
    Ok(lowerer.finish())
}

/// The truth of `expr`, over the parameters of a function of `program` and its globals.
pub(super) fn condition(
    unit: &Unit,
    ast: &Ast,
    expr: ExprId,
    program: &Program,
    function: FunctionId,
) -> Result<Expr, Fault> {
    let mut lowerer = Lowerer::new(unit, ast);
    lowerer.adopt(program, function);
    let (span, start) = (lowerer.expr_span(expr), lowerer.code.position());
    let mut condition = lowerer.truth_of(expr).map_err(|stop| stop.into_fault(span))?;
    if lowerer.code.position() != start {
        return Err(Fault::new(span, "a condition may not assign, or call anything but `math.h`"));
    }
    // Its own text is not among the program's sources.
    condition.walk_mut(&mut |node| {
        if let ExprKind::Load(place) | ExprKind::Address(place) = &mut node.kind {
            place.span = program[function].span;
        }
    });
    Ok(condition)
}

struct Lowerer<'a> {
    unit: &'a Unit,
    ast: &'a Ast,
    overflow: Overflow,
    program: Program,
    /// What C knows of the program's variables, functions and structs, in the same order.
    variables: Vec<VariableInfo>,
    functions: Vec<FunctionInfo>,
    records: Vec<Record>,
    /// The structs that stand for types of the compiler's own.
    built_in: Vec<(&'static str, StructId)>,
    scopes: Scopes,
    /// The globals and functions, whether or not they are in scope.
    linked: FxHashMap<&'a str, Binding>,
    /// The names of the functions that have a body in the file.
    defined: FxHashSet<Symbol>,
    /// The function that is being lowered. Outside one, it only shows whether anything was emitted.
    code: Code,
    /// Subexpressions of the current full expression that have been evaluated already.
    evaluated: FxHashMap<ExprId, Operand>,
    /// What has no model and bears on every function.
    file_wide: Vec<(Unsupported, Span)>,
    pragmas: Pragmas<'a>,
    order: Order,
    /// How many objects without a name there are at file scope.
    global_literals: usize,
    plain_volatile: bool,
    depth: usize,
    copied: usize,
}

/// Why lowering stopped.
enum Stop {
    Invalid(Fault),
    Unmodelled(Gap),
}

/// Something valid that has no model.
#[derive(Clone)]
struct Gap {
    what: String,
    parallel: bool,
}

type Lowered<T> = Result<T, Stop>;

impl From<Fault> for Stop {
    fn from(fault: Fault) -> Stop {
        Stop::Invalid(fault)
    }
}

impl Stop {
    /// For places where nothing can stand in for what has no model.
    fn into_fault(self, span: Span) -> Fault {
        match self {
            Stop::Invalid(fault) => fault,
            Stop::Unmodelled(gap) => Fault::new(span, format!("{} is not supported here", gap.what)),
        }
    }
}

impl Gap {
    fn new(what: impl Into<String>) -> Gap {
        Gap { what: what.into(), parallel: false }
    }

    fn parallel(what: impl Into<String>) -> Gap {
        Gap { what: what.into(), parallel: true }
    }
}

fn invalid<T>(span: Span, cause: impl Into<String>) -> Lowered<T> {
    Err(Stop::Invalid(Fault::new(span, cause)))
}

fn unmodelled<T>(what: impl Into<String>) -> Lowered<T> {
    Err(Stop::Unmodelled(Gap::new(what)))
}

impl<'a> Lowerer<'a> {
    fn new(unit: &'a Unit, ast: &'a Ast) -> Lowerer<'a> {
        Lowerer {
            unit,
            ast,
            overflow: Overflow::Hidden,
            program: Program { is_c: true, is_complete: true, dialect: unit.dialect, ..Program::default() },
            variables: Vec::new(),
            functions: Vec::new(),
            records: Vec::new(),
            built_in: Vec::new(),
            scopes: Scopes::new(unit.names.count()),
            linked: FxHashMap::default(),
            defined: FxHashSet::default(),
            code: Code::new(None),
            evaluated: FxHashMap::default(),
            file_wide: Vec::new(),
            pragmas: Pragmas::of(unit),
            order: Order::default(),
            global_literals: 0,
            plain_volatile: false,
            depth: 0,
            copied: 0,
        }
    }

    fn text(&self, symbol: Symbol) -> &'a str {
        &self.unit.names[symbol]
    }

    fn span(&self, tokens: Tokens) -> Span {
        self.unit.span(tokens)
    }

    fn expr_span(&self, expr: ExprId) -> Span {
        self.span(self.ast.expr_tokens(expr))
    }

    fn simplified(&self, expr: Expr) -> Expr {
        idioms::simplified(expr, self.overflow)
    }

    /// Runs one level of a recursion over the input.
    fn deeper<T, E: From<Fault>>(
        &mut self,
        span: Span,
        step: impl FnOnce(&mut Self) -> Result<T, E>,
    ) -> Result<T, E> {
        if self.depth == fault::TREE_DEPTH {
            let what = "the nesting of operators and statements";
            return Err(Fault::past_limit(span, what, fault::TREE_DEPTH, "levels").into());
        }
        self.depth += 1;
        let result = step(self);
        self.depth -= 1;
        result
    }

    /// Accounts for work that the length of the input does not bound.
    fn charge(&mut self, operations: usize, span: Span) -> Result<(), Fault> {
        self.copied += operations;
        if self.copied > fault::COPIED_OPERATIONS {
            let what = "the code that macros, initialisers and types expand to";
            return Err(Fault::past_limit(span, what, fault::COPIED_OPERATIONS, "operations"));
        }
        Ok(())
    }
}

/// The number of nodes in an expression.
fn size_of_tree(expr: &Expr) -> usize {
    let mut nodes = 0;
    expr.walk(&mut |_| nodes += 1);
    nodes
}
