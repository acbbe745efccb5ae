//! A whole program: its variables, functions and source texts.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::{Index, IndexMut};

use super::{
    Base, Block, BlockId, Callee, Construct, ConstructId, Expr, ExprKind, FunctionId, Instr, InstrKind,
    Place, Scalar, Step, Struct, Type, Unsupported, VarId,
};
use crate::{Location, Sources, Span};

#[derive(Clone, Debug, Default)]
pub struct Program {
    pub sources: Sources,
    /// Every variable of every function, and the globals.
    pub variables: Vec<Variable>,
    pub functions: Vec<Function>,
    pub structs: Vec<Struct>,
    /// Was it read from C? Only then can a C program include it.
    pub is_c: bool,
    /// Does it state all its globals, with their linkage and initial values? A dump or a headerless file does not.
    pub is_complete: bool,
    pub dialect: crate::Dialect,
}

#[derive(Clone, Debug)]
pub struct Variable {
    /// As in the source, so not unique.
    pub name: String,
    pub ty: Type,
    pub storage: Storage,
    /// Declared `const` (for an array, its cells).
    pub constant: bool,
    /// A pointer declared `restrict`, or an array of such. It may be a local.
    pub restrict: bool,
    /// A pointer to `const`, so what it reaches need not be writable.
    pub points_to_constant: bool,
    /// For a global: only declared here, so its initial value is another file's.
    pub external: bool,
    pub attributes: Attributes,
    /// For a pointer parameter declared as `a[n]`: `n`. It then reaches at least the cells `0..n`.
    pub declared_extent: Option<Expr>,
    /// It was declared as `a[static n]`, so a caller that passes null or fewer cells is undefined.
    pub demands_extent: bool,
    /// For a pointer parameter: the source passes the struct itself, or returns it if the parameter is
    /// the first and named `_result`. The pointer leads to a copy.
    pub by_value: bool,
    /// Was it declared with an initialiser? That of a library type, such as a mutex, may store nothing.
    pub has_initialiser: bool,
    /// For static storage: the constants stored before `main` starts. All other cells are zero.
    pub initialiser: Vec<(Vec<Step>, Expr)>,
    /// For static storage whose uses have no model: its definition. `initialiser` may then be incomplete.
    pub unmodelled: Option<Box<Unsupported>>,
    pub span: Span,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Storage {
    /// A parameter that an extent reads is never assigned: the body works on a copy.
    Parameter,
    Local,
    /// A local that no source line names. It is always written before it is read.
    Temporary,
    /// At file scope; `exported` unless it is `static`.
    Global {
        exported: bool,
    },
    /// A `static` local of this function.
    Static(FunctionId),
    /// A macro that stands for any `int`. It is global, and nothing can change it.
    Size,
}

#[derive(Clone, Debug)]
pub struct Function {
    pub name: String,
    /// Of a function without a body, empty.
    pub parameters: Vec<VarId>,
    pub result: Type,
    /// Neither `static` nor a mere inline definition.
    pub exported: bool,
    pub body: Option<Body>,
    /// Its name in the definition, or else in the first declaration or use.
    pub span: Span,
    pub attributes: Attributes,
    /// The text from each `#pragma scop` to its `#pragma endscop`.
    pub scops: Vec<Span>,
    /// The expressions whose outcome may depend on an order of evaluation that C leaves open. The
    /// blocks hold one of the orders.
    pub open_orders: Vec<OpenOrder>,
}

#[derive(Clone, Debug)]
pub struct OpenOrder {
    pub span: Span,
    /// After preprocessing, so that two copies can be told to be the same.
    pub tokens: String,
}

/// The attributes that have a meaning, by their plain names, each with the text of its arguments:
/// `weak`, `alias`, `constructor`, `noreturn`, `const`, `pure` and the like. Hints are left out.
/// Keywords with such a meaning are here too: `asm` for a label, `thread_local`, and `inline` for an
/// inline definition. `nonnull` and `static` (for `a[static n]`) list parameters from 1, and `target`
/// lists features of the processor.
pub type Attributes = BTreeMap<String, String>;

#[derive(Clone, Debug, Default)]
pub struct Body {
    /// The first is the entry, and no jump leads to it. Others may be unreachable.
    pub blocks: Vec<Block>,
    /// Its locals and temporaries.
    pub locals: Vec<VarId>,
    pub constructs: Vec<Construct>,
    /// The loop statements of the source, in source order.
    pub loops: Vec<SourceLoop>,
}

/// Ties a loop of the blocks to its text.
#[derive(Clone, Debug)]
pub struct SourceLoop {
    /// The block that its back edges lead to.
    pub header: BlockId,
    /// The whole statement, from its keyword.
    pub span: Span,
    /// Its counter, when it is a `for` in the form that `omp for` accepts.
    pub counter: Option<VarId>,
}

impl Body {
    pub const ENTRY: BlockId = BlockId(0);

    pub fn block_ids(&self) -> impl DoubleEndedIterator<Item = BlockId> + use<> {
        (0..self.blocks.len()).map(BlockId::new)
    }

    pub fn instrs(&self) -> impl Iterator<Item = &Instr> {
        self.blocks.iter().flat_map(|block| &block.instrs)
    }

    /// Visits every expression of its blocks, and every part of each.
    pub fn for_each_expr<'a>(&'a self, visit: &mut impl FnMut(&'a Expr)) {
        self.blocks.iter().for_each(|block| block.for_each_operand(&mut |operand| operand.walk(visit)));
    }

    /// Visits every place that it reads, writes or, with `true`, takes the address of.
    pub fn for_each_place<'a>(&'a self, visit: &mut impl FnMut(&'a Place, bool)) {
        for instr in self.instrs() {
            if let InstrKind::Assign { place, .. } = &instr.kind {
                visit(place, false);
            }
        }
        self.for_each_expr(&mut |part| match &part.kind {
            ExprKind::Load(place) => visit(place, false),
            ExprKind::Address(place) => visit(place, true),
            _ => {}
        });
    }

    /// The functions that it calls or takes the address of.
    pub fn named_functions(&self) -> BTreeSet<FunctionId> {
        let mut named = BTreeSet::new();
        for instr in self.instrs() {
            match &instr.kind {
                InstrKind::Call { callee: Callee::Function(id), .. } => _ = named.insert(*id),
                InstrKind::Unsupported(code) => named.extend(&code.functions),
                _ => {}
            }
        }
        let mut note = |part: &Expr| {
            if let ExprKind::Function(id) = part.kind {
                named.insert(id);
            }
        };
        self.blocks.iter().for_each(|block| block.for_each_operand(&mut |operand| operand.walk(&mut note)));
        named
    }

    pub fn add_block(&mut self, block: Block) -> BlockId {
        self.blocks.push(block);
        BlockId::new(self.blocks.len() - 1)
    }
}

impl Function {
    /// An exported function without parameters, a result or a body.
    pub fn new(name: impl Into<String>, span: Span) -> Function {
        let (parameters, attributes, scops, open_orders) = Default::default();
        let (name, result) = (name.into(), Type::Void);
        Function {
            name,
            parameters,
            result,
            exported: true,
            body: None,
            span,
            attributes,
            scops,
            open_orders,
        }
    }

    /// A copy without the body.
    pub fn declaration(&self) -> Function {
        Function {
            parameters: self.parameters.clone(),
            result: self.result.clone(),
            exported: self.exported,
            attributes: self.attributes.clone(),
            scops: self.scops.clone(),
            open_orders: self.open_orders.clone(),
            ..Function::new(&self.name, self.span)
        }
    }

    /// Can another file's definition take the place of this one?
    pub fn is_weak(&self) -> bool {
        self.attributes.contains_key("weak")
    }

    /// Does it run before `main` or after it, without a call?
    pub fn runs_by_itself(&self) -> bool {
        ["constructor", "destructor"].iter().any(|&name| self.attributes.contains_key(name))
    }
}

impl Variable {
    pub fn new(name: impl Into<String>, ty: Type, storage: Storage, span: Span) -> Variable {
        Variable {
            name: name.into(),
            ty,
            storage,
            constant: false,
            restrict: false,
            points_to_constant: false,
            external: false,
            attributes: Attributes::new(),
            declared_extent: None,
            demands_extent: false,
            by_value: false,
            initialiser: Vec::new(),
            has_initialiser: false,
            unmodelled: None,
            span,
        }
    }

    /// The type of a scalar, or of an array's cells.
    pub fn cell_type(&self) -> Option<Scalar> {
        self.ty.innermost().scalar()
    }

    /// Does it outlive a call?
    pub fn is_static(&self) -> bool {
        matches!(self.storage, Storage::Global { .. } | Storage::Static(_) | Storage::Size)
    }
}

impl Program {
    pub fn add_variable(&mut self, variable: Variable) -> VarId {
        self.variables.push(variable);
        VarId::new(self.variables.len() - 1)
    }

    pub fn var_ids(&self) -> impl Iterator<Item = VarId> + use<> {
        (0..self.variables.len()).map(VarId::new)
    }

    pub fn function_named(&self, name: &str) -> Option<FunctionId> {
        self.functions.iter().position(|function| function.name == name).map(FunctionId::new)
    }

    /// The functions that have a body.
    pub fn defined_functions(&self) -> impl Iterator<Item = FunctionId> {
        (0..self.functions.len()).map(FunctionId::new).filter(|&id| self[id].body.is_some())
    }

    /// `start`, and every function that these call or take the address of, directly or not.
    pub fn reachable_from(&self, start: impl IntoIterator<Item = FunctionId>) -> BTreeSet<FunctionId> {
        let mut reached = BTreeSet::new();
        let mut pending = Vec::from_iter(start);
        while let Some(function) = pending.pop() {
            if reached.insert(function) {
                pending.extend(self[function].body.iter().flat_map(Body::named_functions));
            }
        }
        reached
    }

    /// The path of the main file.
    pub fn file_name(&self) -> &str {
        self.sources.files().first().map_or("", |file| file.name())
    }

    pub fn locate(&self, span: Span) -> Location {
        self.sources.locate(span)
    }

    /// What a pointer was declared to point to, where its expression shows that.
    pub fn pointee_of<'a>(&'a self, pointer: &'a Expr) -> Option<&'a Type> {
        match &pointer.kind {
            ExprKind::Address(place) => self.type_of(place),
            ExprKind::Load(place) => match self.type_of(place)? {
                Type::Pointer(pointee) => Some(pointee),
                _ => None,
            },
            _ => None,
        }
    }

    /// The type of a place, or `None` when its path does not fit its base.
    pub fn type_of<'a>(&'a self, place: &'a Place) -> Option<&'a Type> {
        let (base, path) = match &place.base {
            Base::Var(var) => (&self[*var].ty, &place.path[..]),
            Base::Pointee { element, .. } => (&**element, place.path.get(1..)?),
        };
        path.iter().try_fold(base, |ty, step| match (ty, step) {
            (Type::Array { element, .. }, Step::Index(_)) => Some(&**element),
            (Type::Struct(id), Step::Field(field)) => {
                Some(&self.structs[id.index()].fields.get(*field as usize)?.ty)
            }
            _ => None,
        })
    }
}

macro_rules! index_by_id {
    ($($owner:ty [$id:ty] = $field:ident: $item:ty;)*) => {$(
        impl Index<$id> for $owner {
            type Output = $item;

            fn index(&self, id: $id) -> &$item {
                &self.$field[id.index()]
            }
        }

        impl IndexMut<$id> for $owner {
            fn index_mut(&mut self, id: $id) -> &mut $item {
                &mut self.$field[id.index()]
            }
        }
    )*};
}

index_by_id! {
    Program[VarId] = variables: Variable;
    Program[FunctionId] = functions: Function;
    Body[BlockId] = blocks: Block;
    Body[ConstructId] = constructs: Construct;
}
