//! Turns statements into basic blocks. Both dialects end up here, once their variables are declared.

mod constant;
mod declare;
mod directive;
mod expr;
mod flow;
mod fold;
mod fork;
mod net;
mod phi;
mod statement;
mod types;

use indexmap::IndexMap;
use presv_ir::{
    Block, BlockId, Body, ConstructId, FileId, Function, FunctionId, Instr, InstrKind, Program, Scalar, Span,
    Storage, Terminator, Type, Unsupported, VarId,
};
use rustc_hash::{FxHashMap, FxHashSet};

pub(super) use self::flow::read_before_written;
use self::fork::Fork;
use super::Fault;
use super::syntax::{self, Op};

/// A file on its way to a program.
#[derive(Default)]
pub(super) struct Unit {
    pub program: Program,
    pub is_headerless: bool,
    /// GCC's rules: a constant has the type that its place asks for, and narrow types are not promoted.
    pub is_dump: bool,
    /// The rules of [`net`](super::net).
    pub is_net: bool,
    pub globals: FxHashMap<String, VarId>,
    /// The types of the first arguments of functions without a body.
    pub argument_types: FxHashMap<FunctionId, Vec<Scalar>>,
    functions: FxHashMap<String, FunctionId>,
    /// By names such as `struct point`.
    types: FxHashMap<String, Type>,
}

/// One function on its way to blocks.
pub(super) struct Lowerer<'u> {
    unit: &'u mut Unit,
    function: FunctionId,
    body: Body,
    /// The block that the next instruction goes to.
    open: BlockId,
    scope: FxHashMap<String, VarId>,
    mentioned: FxHashSet<VarId>,
    declares_on_use: bool,
    /// The temporaries that may give way to their value.
    foldable: FxHashSet<VarId>,
    labels: IndexMap<String, Label>,
    forks: FxHashMap<BlockId, Fork>,
    constructs: FxHashMap<String, ConstructId>,
}

struct Label {
    block: BlockId,
    first_use: Span,
    is_defined: bool,
}

impl Unit {
    /// The function of this name. A new one has no body and no result.
    pub fn function(&mut self, name: &str, span: Span) -> FunctionId {
        *self.functions.entry(name.to_owned()).or_insert_with(|| {
            let (name, parameters) = (name.to_owned(), Vec::new());
            self.program.functions.push(Function { parameters, ..Function::new(name, span) });
            FunctionId::new(self.program.functions.len() - 1)
        })
    }

    /// Makes the whole body one instruction without a model.
    pub fn give_up(&mut self, id: FunctionId, source: &syntax::Function, fault: Fault) {
        let text = self.program.locate(source.text.unwrap_or_default()).text().to_owned();
        let words = text.split(|c: char| !c.is_ascii_alphanumeric() && !"_.$".contains(c));
        let (mut variables, mut functions) = (self.program[id].parameters.clone(), Vec::new());
        for word in itertools::Itertools::unique(words)
            .flat_map(|word| [word, word.split('.').next().unwrap_or(word)])
        {
            variables.extend(self.globals.get(word));
            functions.extend(self.functions.get(word).filter(|&&named| named != id));
        }
        // GCC leaves the tables that it makes out of the dump, so there the same text proves nothing.
        let mut hides_data = text.contains("CSWTCH.") || text.contains(".LC");
        syntax::walk(&source.statements, |expr| {
            hides_data |= matches!(&expr.op, Op::Name(name) if name.starts_with("C."))
        });
        let origin =
            if hides_data { self.program.sources.file(FileId(0)).name().to_owned() } else { String::new() };
        let parallel = text.contains("#pragma") || text.contains("GOMP_");
        let unsupported =
            Unsupported { what: fault.what, tokens: origin + &text, variables, functions, parallel };
        let instrs = vec![Instr { kind: InstrKind::Unsupported(Box::new(unsupported)), span: fault.at }];
        let block = Block { instrs, terminator: Terminator::Return(None), terminator_span: fault.at };
        self.program[id].body = Some(Body { blocks: vec![block], ..Body::default() });
    }
}

impl<'u> Lowerer<'u> {
    /// Starts a body, with the function's parameters in scope.
    pub fn new(unit: &'u mut Unit, function: FunctionId) -> Lowerer<'u> {
        let Function { parameters, span, .. } = &unit.program[function];
        let scope = parameters.iter().map(|&var| (unit.program[var].name.clone(), var)).collect();
        let entry =
            Block { instrs: Vec::new(), terminator: Terminator::Return(None), terminator_span: *span };
        Lowerer {
            body: Body { blocks: vec![entry], ..Body::default() },
            unit,
            function,
            open: Body::ENTRY,
            scope,
            mentioned: FxHashSet::default(),
            declares_on_use: false,
            foldable: FxHashSet::default(),
            labels: IndexMap::new(),
            forks: FxHashMap::default(),
            constructs: FxHashMap::default(),
        }
    }

    pub fn parts(&self) -> (&Program, &Body) {
        (&self.unit.program, &self.body)
    }

    /// Makes these variables the parameters, be they locals so far.
    pub fn set_parameters(&mut self, parameters: Vec<VarId>) {
        parameters.iter().for_each(|&var| self.unit.program[var].storage = Storage::Parameter);
        self.body.locals.retain(|&var| self.unit.program[var].storage != Storage::Parameter);
        self.unit.program[self.function].parameters = parameters;
    }

    /// Gives the function its body.
    pub fn finish(mut self) -> Result<(), Fault> {
        let program = &mut self.unit.program;
        if self.forks.is_empty() {
            flow::straighten(&mut self.body);
        }
        fold::temporaries(&mut self.body, &self.foldable);
        let temporaries: Vec<_> = self
            .body
            .locals
            .iter()
            .copied()
            .filter(|&var| program[var].storage == Storage::Temporary)
            .collect();
        // A temporary promises to be written first, and to belong to one thread.
        let shared =
            temporaries.iter().copied().filter(|var| !self.forks.is_empty() && self.foldable.contains(var));
        for var in read_before_written(&self.body, &temporaries).into_iter().chain(shared) {
            program[var].storage = Storage::Local;
        }
        fork::expand(&mut self.body, &self.forks)?;
        flow::straighten(&mut self.body);
        self.declare_at_entry();
        directive::check_nesting(&mut self.body, &self.unit.program)?;
        self.body.loops = flow::source_loops(&self.body);
        self.unit.program[self.function].body = Some(self.body);
        Ok(())
    }

    fn emit(&mut self, kind: InstrKind, span: Span) {
        self.body[self.open].instrs.push(Instr { kind, span });
    }
}
