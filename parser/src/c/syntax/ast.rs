//! The syntax tree. Nodes refer to each other by position, so dropping a deep tree takes no stack.

use std::ops::Index;

use presv_ir::BinaryOp;
use rustc_hash::FxHashMap;

use super::directive::Directive;
pub use crate::c::token::Tokens;
use crate::c::token::{Symbol, Token};

#[derive(Default)]
pub struct Ast {
    pub items: Vec<Item>,
    pub exprs: Vec<(Expr, Tokens)>,
    pub stmts: Vec<(Stmt, Tokens)>,
    pub types: Vec<TypeName>,
    pub initialisers: Vec<Initialiser>,
    pub directives: Vec<Directive>,
    /// The attributes that may change meaning, in order.
    pub attributes: Vec<Attribute>,
    /// For each name, the positions at which it is assigned or stepped. These lists are in order.
    pub assigned: FxHashMap<Symbol, Vec<u32>>,
    /// For each name, the positions at which its address is taken.
    pub addressed: FxHashMap<Symbol, Vec<u32>>,
    /// The position of each call, with the name that it calls.
    pub calls: Vec<(u32, Option<Symbol>)>,
    pub labels: Vec<(u32, Symbol)>,
    pub requirements: Vec<Requirement>,
}

/// A `requires` annotation.
#[derive(Default)]
pub struct Requirement {
    pub tokens: Tokens,
    /// `None` if it is no expression of C.
    pub condition: Option<ExprId>,
    /// The function whose definition or prototype it stands above, and the names of the parameters there.
    pub function: Option<Symbol>,
    pub parameters: Vec<Option<Symbol>>,
}

pub struct Attribute {
    /// Where the place of the next token starts. That place includes the attributes before the token.
    pub at: u32,
    /// Without underscores around it. `_Alignas` is `aligned`.
    pub name: String,
    /// What stands in its parentheses; of `_Alignas`, all of it.
    pub arguments: Tokens,
    /// The argument of `aligned`. That of `_Alignas` is read as the operand of an `_Alignof`.
    pub value: Option<ExprId>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ExprId(pub u32);
#[derive(Clone, Copy, Debug)]
pub struct StmtId(pub u32);
#[derive(Clone, Copy, Debug)]
pub struct TypeId(pub u32);
#[derive(Clone, Copy, Debug)]
pub struct InitialiserId(pub u32);

pub enum Item {
    /// A declaration, a static assertion, an `asm` or a directive.
    Stmt(StmtId),
    Function(Box<Definition>),
}

pub struct Definition {
    pub head: Box<Declaration>,
    /// The declarations between the parameters' names and the body, in the style before C89.
    pub old_parameters: Vec<Box<Declaration>>,
    pub body: StmtId,
}

pub enum Expr {
    Name(Symbol),
    Number(Symbol),
    Character(Symbol),
    /// Its tokens are the literals.
    Strings,
    /// A macro argument, and a later use of the same one.
    Shared(ExprId),
    Repeat(ExprId),
    Unary(Unary, ExprId),
    Step {
        op: BinaryOp,
        prefix: bool,
        operand: ExprId,
    },
    Binary(BinaryOp, ExprId, ExprId),
    Assign(Option<BinaryOp>, ExprId, ExprId),
    Comma(ExprId, ExprId),
    Conditional(ExprId, Option<ExprId>, ExprId),
    Cast(TypeId, ExprId),
    SizeOf(Subject),
    AlignOf(Subject),
    OffsetOf(TypeId, ExprId),
    VaArg(ExprId, TypeId),
    Index(ExprId, ExprId),
    Call(ExprId, Vec<ExprId>),
    Member {
        base: ExprId,
        name: Symbol,
        through_pointer: bool,
    },
    CompoundLiteral(TypeId, InitialiserId),
    Block(StmtId),
    Generic(ExprId, Vec<(Option<TypeId>, ExprId)>),
    Unmodelled(&'static str),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Unary {
    Address,
    Dereference,
    Plus,
    Minus,
    Complement,
    Not,
}

/// What `sizeof` and its like are asked about.
#[derive(Clone, Copy)]
pub enum Subject {
    Expr(ExprId),
    Type(TypeId),
}

pub enum Stmt {
    Empty,
    Expr(ExprId),
    Declaration(Box<Declaration>),
    StaticAssert(ExprId),
    Block(Vec<StmtId>),
    If(ExprId, StmtId, Option<StmtId>),
    Headed(Head, StmtId),
    Do(StmtId, ExprId),
    Goto(Symbol),
    Break,
    Continue,
    Return(Option<ExprId>),
    LoneDirective(u32),
    NestedFunction(Box<Declaration>),
    Unmodelled(&'static str),
}

/// What may stand before a statement to make a larger one.
#[derive(Clone, Copy)]
pub enum Head {
    Label(Symbol),
    Case(ExprId, Option<ExprId>),
    Default,
    Switch(ExprId),
    While(ExprId),
    For(For),
    Directive(u32),
}

#[derive(Clone, Copy)]
pub struct For {
    pub start: StmtId,
    pub condition: Option<ExprId>,
    pub step: Option<ExprId>,
}

pub struct Declaration {
    pub specifiers: Vec<Specifier>,
    pub declarators: Vec<Declarator>,
    pub tokens: Tokens,
}

pub enum Specifier {
    /// A keyword, or the name of a type.
    Word(Token),
    Record(Box<Tagged<Box<Declaration>>>),
    Enum(Box<Tagged<(Token, Option<ExprId>)>>),
    TypeOf(Subject),
    Atomic(TypeId),
}

/// A struct, union or enum.
pub struct Tagged<Member> {
    pub keyword: Token,
    pub tag: Option<Symbol>,
    pub members: Option<Vec<Member>>,
    pub tokens: Tokens,
}

#[derive(Default)]
pub struct Declarator {
    /// The position of its name.
    pub name: Option<u32>,
    /// From the name outwards: `*a[3]` is an array, then a pointer.
    pub derived: Vec<Derived>,
    pub initialiser: Option<InitialiserId>,
    pub bit_width: Option<ExprId>,
    /// The `asm` label that gives it another name in the object file.
    pub label: Option<Tokens>,
    /// Of one in a declaration: all of it but its initialiser.
    pub tokens: Tokens,
}

pub enum Derived {
    Pointer(Vec<Token>),
    /// The words before the extent, as in `a[static restrict n]`, and the extent.
    Array(Vec<Token>, Option<ExprId>),
    Function {
        parameters: Vec<TypeId>,
        variadic: bool,
    },
    /// A function with only the names of its parameters, or with none.
    OldFunction(Vec<Token>),
}

/// The type in a cast, or a parameter.
pub struct TypeName {
    pub specifiers: Vec<Specifier>,
    pub declarator: Declarator,
    pub tokens: Tokens,
}

pub enum Initialiser {
    Expr(ExprId),
    List(Vec<Entry>, Tokens),
}

pub struct Entry {
    pub designators: Vec<Designator>,
    pub value: InitialiserId,
}

#[derive(Clone, Copy)]
pub enum Designator {
    Field(Token),
    Index(ExprId, Option<ExprId>),
}

impl Declarator {
    pub fn at(self, start: u32, end: u32) -> Declarator {
        Declarator { tokens: Tokens { start, end }, ..self }
    }

    pub fn with(mut self, derived: Derived) -> Declarator {
        self.derived.push(derived);
        self
    }
}

impl Ast {
    pub fn expr_tokens(&self, id: ExprId) -> Tokens {
        self.exprs[id.0 as usize].1
    }

    pub fn stmt_tokens(&self, id: StmtId) -> Tokens {
        self.stmts[id.0 as usize].1
    }

    pub fn initialiser_tokens(&self, id: InitialiserId) -> Tokens {
        match self[id] {
            Initialiser::Expr(value) => self.expr_tokens(value),
            Initialiser::List(_, tokens) => tokens,
        }
    }

    /// The expression inside any marks of macro arguments.
    pub fn bare(&self, mut id: ExprId) -> ExprId {
        while let Expr::Shared(inner) | Expr::Repeat(inner) = self[id] {
            id = inner;
        }
        id
    }

    pub fn as_name(&self, id: ExprId) -> Option<Symbol> {
        match self[self.bare(id)] {
            Expr::Name(name) => Some(name),
            _ => None,
        }
    }

    /// The attributes among these tokens, and right after them, that may change meaning.
    pub fn attributes_at(&self, tokens: Tokens) -> &[Attribute] {
        let rest =
            &self.attributes[self.attributes.partition_point(|attribute| attribute.at < tokens.start)..];
        &rest[..rest.partition_point(|attribute| attribute.at <= tokens.end)]
    }
}

impl Index<ExprId> for Ast {
    type Output = Expr;

    fn index(&self, id: ExprId) -> &Expr {
        &self.exprs[id.0 as usize].0
    }
}

impl Index<StmtId> for Ast {
    type Output = Stmt;

    fn index(&self, id: StmtId) -> &Stmt {
        &self.stmts[id.0 as usize].0
    }
}

impl Index<TypeId> for Ast {
    type Output = TypeName;

    fn index(&self, id: TypeId) -> &TypeName {
        &self.types[id.0 as usize]
    }
}

impl Index<InitialiserId> for Ast {
    type Output = Initialiser;

    fn index(&self, id: InitialiserId) -> &Initialiser {
        &self.initialisers[id.0 as usize]
    }
}
