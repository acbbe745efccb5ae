//! The actions of the grammar: they add nodes to the tree and tell the feed which names are types.

use std::cell::RefCell;

use presv_ir::BinaryOp;
use rustc_hash::FxHashMap;

use super::ast::*;
use super::type_names::TypeNames;
use crate::c::operators::{binary_operator, precedence};
use crate::c::token::{Names, Symbol, Token};

pub struct Builder<'a> {
    ast: &'a mut Ast,
    tokens: &'a [Token],
    names: &'a Names,
    type_names: &'a RefCell<TypeNames>,
    /// Left operands that wait for their right one, each with its first token and its operator.
    waiting: Vec<(u32, ExprId, BinaryOp)>,
    shared: FxHashMap<Symbol, ExprId>,
}

pub fn pushed<T>(mut list: Vec<T>, item: T) -> Vec<T> {
    list.push(item);
    list
}

impl<'a> Builder<'a> {
    pub fn new(
        ast: &'a mut Ast,
        tokens: &'a [Token],
        names: &'a Names,
        type_names: &'a RefCell<TypeNames>,
    ) -> Builder<'a> {
        Builder { ast, tokens, names, type_names, waiting: Vec::new(), shared: FxHashMap::default() }
    }

    pub fn expr(&mut self, start: u32, expr: Expr, end: u32) -> ExprId {
        self.ast.exprs.push((expr, Tokens { start, end }));
        ExprId(self.ast.exprs.len() as u32 - 1)
    }

    pub fn stmt(&mut self, start: u32, stmt: Stmt, end: u32) -> StmtId {
        self.ast.stmts.push((stmt, Tokens { start, end }));
        StmtId(self.ast.stmts.len() as u32 - 1)
    }

    pub fn type_name(
        &mut self,
        start: u32,
        specifiers: Vec<Specifier>,
        declarator: Declarator,
        end: u32,
    ) -> TypeId {
        self.ast.types.push(TypeName { specifiers, declarator, tokens: Tokens { start, end } });
        TypeId(self.ast.types.len() as u32 - 1)
    }

    pub fn initialiser(&mut self, initialiser: Initialiser) -> InitialiserId {
        self.ast.initialisers.push(initialiser);
        InitialiserId(self.ast.initialisers.len() as u32 - 1)
    }

    pub fn item(&mut self, start: u32, stmt: Stmt, end: u32) {
        let stmt = self.stmt(start, stmt, end);
        self.ast.items.push(Item::Stmt(stmt));
    }

    /// Runs when the feed has just opened the scope of the body.
    pub fn open_function(&mut self, head: Box<Declaration>) -> Box<Declaration> {
        if let Some(Derived::Function { parameters, .. }) =
            head.declarators.last().and_then(|d| d.derived.first())
        {
            for at in parameters.iter().filter_map(|&parameter| self.ast[parameter].declarator.name) {
                self.type_names.borrow_mut().declare(self.tokens[at as usize].text, false);
            }
        }
        head
    }

    pub fn define(
        &mut self,
        (head, old_parameters): (Box<Declaration>, Vec<Box<Declaration>>),
        body: StmtId,
    ) {
        self.ast.items.push(Item::Function(Box::new(Definition { head, old_parameters, body })));
    }

    pub fn declaration(&self, start: u32, specifiers: Vec<Specifier>, end: u32) -> Box<Declaration> {
        Box::new(Declaration { specifiers, declarators: Vec::new(), tokens: Tokens { start, end } })
    }

    pub fn add(&self, mut declaration: Box<Declaration>, declarator: Declarator) -> Box<Declaration> {
        declaration.declarators.push(declarator);
        declaration
    }

    pub fn declare(&mut self, declaration: Box<Declaration>, declarator: Declarator) -> Box<Declaration> {
        let is_typedef =
            |s: &Specifier| matches!(s, Specifier::Word(word) if &self.names[word.text] == "typedef");
        if let Some(at) = declarator.name {
            let is_type = declaration.specifiers.iter().any(is_typedef);
            self.type_names.borrow_mut().declare(self.tokens[at as usize].text, is_type);
        }
        self.add(declaration, declarator)
    }

    pub fn initialise(
        &self,
        mut declaration: Box<Declaration>,
        label: Option<Tokens>,
        initialiser: Option<InitialiserId>,
    ) -> Box<Declaration> {
        if let Some(last) = declaration.declarators.last_mut() {
            (last.label, last.initialiser) = (label, initialiser);
            last.tokens.end = label.unwrap_or(last.tokens).end;
        }
        declaration
    }

    pub fn ended(&self, mut declaration: Box<Declaration>, end: u32) -> Box<Declaration> {
        declaration.tokens.end = end;
        declaration
    }

    pub fn tagged<Member>(
        &self,
        start: u32,
        keyword: Token,
        tag: Option<Token>,
        members: Option<Vec<Member>>,
        end: u32,
    ) -> Box<Tagged<Member>> {
        Box::new(Tagged { keyword, tag: tag.map(|tag| tag.text), members, tokens: Tokens { start, end } })
    }

    pub fn label(&mut self, name: Token, end: u32) -> Head {
        self.ast.labels.push((end, name.text));
        Head::Label(name.text)
    }

    pub fn assign(&mut self, start: u32, target: ExprId, operator: Token, value: ExprId, end: u32) -> ExprId {
        self.note_assigned(target);
        self.expr(start, Expr::Assign(binary_operator(&self.names[operator.text]), target, value), end)
    }

    pub fn step(&mut self, operator: Token, prefix: bool, operand: ExprId) -> Expr {
        self.note_assigned(operand);
        Expr::Step { op: self.operator(operator), prefix, operand }
    }

    pub fn unary(&mut self, operator: Token, operand: ExprId) -> Expr {
        let op = match &self.names[operator.text] {
            "&" => Unary::Address,
            "*" => Unary::Dereference,
            "+" => Unary::Plus,
            "-" => Unary::Minus,
            "~" => Unary::Complement,
            _ => Unary::Not,
        };
        if op == Unary::Address {
            for (name, at) in self.names_of_object(operand) {
                self.ast.addressed.entry(name).or_default().push(at);
            }
        }
        Expr::Unary(op, operand)
    }

    pub fn call(&mut self, callee: ExprId, arguments: Vec<ExprId>) -> Expr {
        self.ast.calls.push((self.ast.expr_tokens(callee).start, self.ast.as_name(callee)));
        Expr::Call(callee, arguments)
    }

    pub fn share(&mut self, open: Token, argument: ExprId) -> Expr {
        self.shared.insert(open.text, argument);
        Expr::Shared(argument)
    }

    pub fn repeat(&mut self, repeat: Token) -> Expr {
        self.shared
            .get(&repeat.text)
            .map_or(Expr::Unmodelled("a macro argument"), |&first| Expr::Repeat(first))
    }

    /// Adds an operand and the operator after it. A chain is known by where it starts in `waiting`.
    pub fn extend_chain(
        &mut self,
        chain: Option<usize>,
        start: u32,
        operand: ExprId,
        end: u32,
        next: Token,
    ) -> usize {
        let (chain, op) = (chain.unwrap_or(self.waiting.len()), self.operator(next));
        let (start, left) = self.combine(chain, precedence(op), start, operand, end);
        self.waiting.push((start, left, op));
        chain
    }

    pub fn end_chain(&mut self, chain: usize, start: u32, operand: ExprId, end: u32) -> ExprId {
        self.combine(chain, 0, start, operand, end).1
    }

    /// Gives `right` to the waiting operators that bind at least as tightly as `least`.
    fn combine(
        &mut self,
        chain: usize,
        least: u8,
        mut start: u32,
        mut right: ExprId,
        end: u32,
    ) -> (u32, ExprId) {
        while self.waiting.len() > chain
            && let Some((first, left, op)) = self.waiting.pop_if(|(_, _, op)| precedence(*op) >= least)
        {
            (start, right) = (first, self.expr(first, Expr::Binary(op, left, right), end));
        }
        (start, right)
    }

    fn operator(&self, token: Token) -> BinaryOp {
        // The grammar passes only operators.
        binary_operator(&self.names[token.text]).unwrap_or(BinaryOp::Add)
    }

    fn note_assigned(&mut self, target: ExprId) {
        for (name, at) in self.names_of_object(target) {
            self.ast.assigned.entry(name).or_default().push(at);
        }
    }

    /// The variables that an expression may stand for as a whole, each with its position.
    fn names_of_object(&self, object: ExprId) -> smallvec::SmallVec<[(Symbol, u32); 1]> {
        let tokens = self.ast.expr_tokens(self.ast.bare(object));
        match self.ast[self.ast.bare(object)] {
            Expr::Name(name) => smallvec::smallvec![(name, tokens.start)],
            Expr::Generic(..) => self.tokens[tokens.range()].iter().map(|t| (t.text, tokens.start)).collect(),
            _ => smallvec::SmallVec::new(),
        }
    }
}
