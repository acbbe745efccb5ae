//! Parses preprocessed tokens into a syntax tree. It knows of declarations only which names are types.

// The grammar's stack is as wide as its widest value, so declarations stay boxed, in lists too.
#![allow(clippy::vec_box)]

pub mod ast;
pub mod builder;
pub mod directive;
mod feed;
pub mod keywords;
mod type_names;

lalrpop_util::lalrpop_mod!(
    #[allow(clippy::all, unused_imports)]
    grammar,
    "/c/syntax/grammar.rs"
);

use std::cell::RefCell;

use itertools::Itertools;
use lalrpop_util::ParseError;

use self::ast::{Ast, Declaration, Derived, ExprId, Item, Requirement, Stmt, Tokens};
use self::builder::Builder;
use self::directive::DirectiveKind;
use self::feed::Feed;
use self::type_names::TypeNames;
use super::fault::Fault;
use super::preprocess::Unit;
use super::token::{Kind, Token};

pub(super) fn parse_file(unit: &Unit) -> Result<Ast, Fault> {
    let mut parser = Parser::new(unit);
    parser.run(None)?;
    let mut directives = std::mem::take(&mut parser.ast.directives);
    for directive in &mut directives {
        if let DirectiveKind::Omp(omp) = &mut directive.kind {
            for argument in &mut omp.arguments {
                argument.expr = parser.run(Some(argument.tokens))?;
            }
        }
    }
    let mut requirements = std::mem::take(&mut parser.ast.requirements);
    requirements.iter_mut().for_each(|requirement| parser.complete(requirement));
    let mut attributes = std::mem::take(&mut parser.ast.attributes);
    for attribute in attributes.iter_mut().filter(|attribute| attribute.name == "aligned") {
        // It may name a type that is out of scope by now, and then has no model.
        attribute.value = parser.run(Some(attribute.arguments)).unwrap_or_default();
    }
    let mut ast = Ast { directives, attributes, requirements, ..parser.ast };
    ast.calls.sort_by_key(|(at, _)| *at);
    ast.assigned.values_mut().chain(ast.addressed.values_mut()).for_each(|places| places.sort_unstable());
    Ok(ast)
}

pub(super) fn parse_expression(unit: &Unit) -> Result<(Ast, ExprId), Fault> {
    let mut parser = Parser::new(unit);
    let all = Tokens::new(0, unit.tokens.len() as u32);
    let expr = parser.run(Some(all))?.ok_or_else(|| Fault::new(unit.span(all), "expected an expression"))?;
    Ok((parser.ast, expr))
}

struct Parser<'a> {
    unit: &'a Unit,
    kinds: Vec<Kind>,
    type_names: RefCell<TypeNames>,
    ast: Ast,
}

impl<'a> Parser<'a> {
    fn new(unit: &'a Unit) -> Parser<'a> {
        let type_names = RefCell::new(TypeNames::new(unit.names.count()));
        let ast = Ast { exprs: Vec::with_capacity(unit.tokens.len() / 2), ..Ast::default() };
        Parser { unit, kinds: keywords::kinds(unit), type_names, ast }
    }

    /// Parses the given tokens as an expression, or else the whole file.
    fn run(&mut self, expression: Option<Tokens>) -> Result<Option<ExprId>, Fault> {
        let mut feed = Feed::file(self.unit, &self.kinds, &self.type_names);
        if let Some(tokens) = expression {
            feed = feed.expression(tokens);
        }
        let mut builder = Builder::new(&mut self.ast, &self.unit.tokens, &self.unit.names, &self.type_names);
        let parsed = grammar::StartParser::new().parse(&mut builder, &mut feed);
        if let Some(fault) = feed.fault {
            return Err(fault);
        }
        if expression.is_none() {
            let unread = |tokens| Requirement { tokens, ..Requirement::default() };
            self.ast.requirements = feed.requirements.into_iter().map(unread).collect();
            (self.ast.directives, self.ast.attributes) = (feed.directives, feed.attributes);
        }
        parsed.map_err(|error| self.explain(error))
    }

    /// Parses a precondition, and finds the function that it stands above.
    fn complete(&mut self, requirement: &mut Requirement) {
        requirement.condition = self.run(Some(requirement.tokens)).ok().flatten();
        let (ast, name_at) = (&self.ast, |at: u32| self.unit.tokens[at as usize].text);
        let end = |item: &Item| match item {
            Item::Stmt(stmt) => ast.stmt_tokens(*stmt).end,
            Item::Function(definition) => ast.stmt_tokens(definition.body).end,
        };
        let later = &ast.items[ast.items.partition_point(|item| end(item) <= requirement.tokens.start)..];
        let next: Option<&Declaration> = later.iter().find_map(|item| match item {
            Item::Function(definition) => Some(&*definition.head),
            Item::Stmt(stmt) => {
                if let Stmt::Declaration(declaration) = &ast[*stmt] {
                    Some(&**declaration)
                } else {
                    None
                }
            }
        });
        let next = next.filter(|next| next.tokens.start > requirement.tokens.start);
        let Some(declarator) = next.and_then(|next| next.declarators.first()) else { return };
        requirement.function = declarator.name.map(name_at);
        if let Some(Derived::Function { parameters, .. }) = declarator.derived.first() {
            requirement.parameters =
                parameters.iter().map(|&it| ast[it].declarator.name.map(name_at)).collect();
        }
    }

    fn explain(&self, error: ParseError<u32, Token, &str>) -> Fault {
        let (end, found, expected) = match error {
            ParseError::UnrecognizedToken { token: (_, token, end), expected } => {
                (end, Some(token), expected)
            }
            ParseError::ExtraToken { token: (_, token, end) } => (end, Some(token), Vec::new()),
            ParseError::UnrecognizedEof { location, expected } => (location, None, expected),
            ParseError::InvalidToken { .. } | ParseError::User { .. } => (0, None, Vec::new()),
        };
        let span = found.map_or_else(|| self.unit.span(Tokens::new(end.saturating_sub(1), end)), |t| t.span);
        let before = (end as usize).checked_sub(2).and_then(|at| self.unit.tokens.get(at));
        let found = match (found, before) {
            (Some(token), _) if token.kind == Kind::Stray => {
                let text = &self.unit.names[token.text];
                return Fault::new(
                    span,
                    match text.chars().find(|c| matches!(c, '"' | '\'')) {
                        Some(_) => "this quote is never closed".to_owned(),
                        None => format!("`{}` is not part of C", text.escape_debug()),
                    },
                );
            }
            (Some(token), Some(before))
                if token.kind == Kind::Name && self.is_undeclared_type(before, end) =>
            {
                return Fault::new(
                    before.span,
                    format!("`{}` is not a known type", &self.unit.names[before.text]),
                );
            }
            (Some(token), _) if matches!(token.kind, Kind::Directive | Kind::LoneDirective) => {
                "`#pragma`".to_owned()
            }
            (Some(token), _) => format!("`{}`", self.unit.names.spelling(&token)),
            (None, _) => "the end of the input".to_owned(),
        };
        Fault::new(span, format!("expected {} before {found}", summarise(&expected)))
    }

    /// Is `name`, which ends just before the token that ends at `end`, where a declaration could start?
    fn is_undeclared_type(&self, name: &Token, end: u32) -> bool {
        let after = self.unit.tokens.get(end as usize - 1);
        name.kind == Kind::Name
            && self.kinds[name.text.index()] == Kind::Name
            && after.is_some_and(|after| !after.starts_line)
            && (end as usize).checked_sub(3).map(|at| self.unit.tokens[at]).is_none_or(|before| match before
                .kind
            {
                Kind::Name => matches!(self.kinds[before.text.index()], Kind::Qualifier | Kind::StorageWord),
                kind => !matches!(kind, Kind::Equals | Kind::Sign | Kind::Infix | Kind::Star | Kind::Update),
            })
    }
}

/// Puts a list of the grammar's terminals into words.
fn summarise(expected: &[String]) -> String {
    let has = |terminal: &str| expected.iter().any(|quoted| quoted.trim_matches('"') == terminal);
    let closers = [";", ")", "]", "}", ":"].into_iter().filter(|closer| has(closer)).collect_vec();
    match () {
        _ if has("while") && expected.len() == 1 => "`while`".to_owned(),
        _ if has("if") && has("}") => "a statement or `}`".to_owned(),
        _ if has("if") => "a statement".to_owned(),
        _ if has("number") => "an expression".to_owned(),
        _ if has("_Static_assert") => "a declaration".to_owned(),
        _ if has("name") => "a name".to_owned(),
        _ if !closers.is_empty() => closers.iter().map(|closer| format!("`{closer}`")).join(" or "),
        _ if has("infix") => "an operator".to_owned(),
        _ if has("type word") => "a type".to_owned(),
        _ => expected.iter().map(|quoted| quoted.replace('"', "`")).join(" or "),
    }
}
