//! Sequential loops, and the canonical form that OpenMP asks of a `for`.

use presv_ir::{
    BinaryOp, BlockId, ConstructId, ExprKind, Instr, Marker, Scalar, SignedOverflow, SourceLoop, Span,
    Terminator, VarId,
};

use super::Lowerer;
use super::code::Targets;
use super::linkage::any_within;
use super::scope::Binding;
use super::types::CType;
use crate::c::fault::Fault;
use crate::c::syntax::ast::{self, Declaration, ExprId, For, Initialiser, Stmt, StmtId};
use crate::c::token::{Kind, Symbol, Token};

/// `for (counter = first; counter test bound; counter = counter step_op step)`
pub(super) struct Canonical<'a> {
    pub counter: Token,
    /// The declaration of the counter, when the loop has it.
    pub declaration: Option<&'a Declaration>,
    pub first: ExprId,
    pub test: BinaryOp,
    pub bound: ExprId,
    pub step_op: BinaryOp,
    /// `None` for `++` and `--`.
    pub step: Option<ExprId>,
    /// The spans of its three parts.
    pub spans: [Span; 3],
}

impl<'a> Lowerer<'a> {
    /// With `claim`, each iteration is a unit of that construct.
    pub(super) fn for_loop(
        &mut self,
        head: For,
        body: StmtId,
        span: Span,
        claim: Option<ConstructId>,
    ) -> Result<(), Fault> {
        let outside = self.scopes.open();
        self.statement(head.start)?;
        let counter = self.canonical(head).and_then(|form| self.integer_variable(form.counter.text));
        let counter = counter.filter(|var| can_count(&self.variables[var.index()].ty));
        let [header, inside, after] = [(); 3].map(|()| self.code.new_block());
        self.code.body.loops.push(SourceLoop { header, span, counter });
        self.code.fall_into(header, span);
        match head.condition {
            Some(condition) => self.branch_on(condition, inside, after)?,
            None => self.code.goto(inside, span),
        }
        self.code.start(inside);
        if let Some(id) = claim {
            let stepped = head.step.and_then(|step| self.integer_variable(self.stepped(step)?.0));
            self.code.body[id].counters.extend(stepped);
        }
        self.iteration(Vec::new(), body, after, claim.as_slice(), span)?;
        if let Some(step) = head.step {
            let dialect = self.program.dialect;
            if dialect.signed_overflow != SignedOverflow::Undefined
                && self.steps_towards_bound(head, body, header)
            {
                self.program.dialect.signed_overflow = SignedOverflow::Undefined;
            }
            self.expression_statement(step)?;
            self.program.dialect.signed_overflow = dialect.signed_overflow;
        }
        self.code.goto(header, span);
        self.code.start(after);
        self.scopes.close_to(outside);
        Ok(())
    }

    /// Is it `for (...; i < n; i++)` or the like, whose step cannot overflow?
    fn steps_towards_bound(&self, head: For, body: StmtId, header: BlockId) -> bool {
        let (Some(form), Terminator::Branch { condition, .. }) =
            (self.canonical(head), &self.code.body[header].terminator)
        else {
            return false;
        };
        let (Some(counter), ExprKind::Binary(_, left, right)) =
            (self.integer_variable(form.counter.text), &condition.kind)
        else {
            return false;
        };
        let assigned = self.ast.assigned.get(&form.counter.text).map_or(&[][..], Vec::as_slice);
        let labels = &self.ast.labels
            [self.ast.labels.partition_point(|(at, _)| *at < self.ast.stmt_tokens(body).start)..];
        matches!(
            (form.test, form.step_op, form.step),
            (BinaryOp::Lt, BinaryOp::Add, None) | (BinaryOp::Gt, BinaryOp::Sub, None)
        ) && [left, right].iter().any(|side| side.as_var() == Some(counter))
            && self.is_unshared(counter)
            && !any_within(assigned, self.ast.stmt_tokens(body))
            && labels.first().is_none_or(|(at, _)| !self.ast.stmt_tokens(body).contains(*at))
    }

    pub(super) fn while_loop(&mut self, condition: ExprId, body: StmtId, span: Span) -> Result<(), Fault> {
        let [header, inside, after] = [(); 3].map(|()| self.code.new_block());
        self.code.body.loops.push(SourceLoop { header, span, counter: None });
        self.code.fall_into(header, span);
        self.branch_on(condition, inside, after)?;
        self.code.start(inside);
        self.iteration(Vec::new(), body, after, &[], span)?;
        self.code.goto(header, span);
        self.code.start(after);
        Ok(())
    }

    pub(super) fn do_loop(&mut self, body: StmtId, condition: ExprId, span: Span) -> Result<(), Fault> {
        let [header, after] = [(); 2].map(|()| self.code.new_block());
        if !matches!(self.ast[condition], ast::Expr::Number(text) if self.text(text) == "0") {
            self.code.body.loops.push(SourceLoop { header, span, counter: None });
        }
        self.code.fall_into(header, span);
        self.iteration(Vec::new(), body, after, &[], span)?;
        self.branch_on(condition, header, after)?;
        self.code.start(after);
        Ok(())
    }

    /// The body of a loop, after the `prologue`, as a unit of each of the constructs. `continue` leads to its end.
    pub(super) fn iteration(
        &mut self,
        prologue: Vec<Instr>,
        body: StmtId,
        exit: BlockId,
        units: &[ConstructId],
        span: Span,
    ) -> Result<(), Fault> {
        units.iter().for_each(|&id| self.code.mark(Marker::Begin(id, 0), self.code.body[id].span));
        self.code.body[self.code.current].instrs.extend(prologue);
        let next = self.code.new_block();
        let outer = std::mem::replace(
            &mut self.code.targets,
            Targets { exit: Some(exit), next: Some(next), continued: false },
        );
        self.substatement(body)?;
        if std::mem::replace(&mut self.code.targets, outer).continued {
            self.code.fall_into(next, span);
        }
        units.iter().rev().for_each(|&id| self.code.mark(Marker::End(id, 0), self.code.body[id].span));
        Ok(())
    }

    pub(super) fn canonical(&self, head: For) -> Option<Canonical<'a>> {
        let (ast, condition, step_expr) = (self.ast, head.condition?, head.step?);
        let (counter, declaration, first) = match &ast[head.start] {
            Stmt::Expr(start) => {
                let ast::Expr::Assign(None, target, first) = ast[*start] else { return None };
                (Token::new(Kind::Name, ast.as_name(target)?, self.expr_span(target)), None, first)
            }
            Stmt::Declaration(declaration) => {
                let [declarator] = &declaration.declarators[..] else { return None };
                let Initialiser::Expr(first) = ast[declarator.initialiser?] else { return None };
                (self.unit.tokens[declarator.name? as usize], Some(&**declaration), first)
            }
            _ => return None,
        };
        let is_counter = |expr| ast.as_name(expr) == Some(counter.text);
        let (test, bound) = match ast[condition] {
            ast::Expr::Binary(op, left, bound) if is_counter(left) => (op, bound),
            ast::Expr::Binary(op, bound, right) if is_counter(right) => (mirrored(op), bound),
            _ => return None,
        };
        let (stepped, step_op, step) = self.stepped(step_expr)?;
        let reads_counter = |expr| {
            let tokens = &self.unit.tokens[ast.expr_tokens(expr).range()];
            let is_member = |at: usize| at > 0 && matches!(tokens[at - 1].kind, Kind::Dot | Kind::Arrow);
            (0..tokens.len())
                .any(|at| tokens[at].kind == Kind::Name && tokens[at].text == counter.text && !is_member(at))
        };
        let fits = stepped == counter.text
            && !self.has_parenthesised_test(head)
            && self.unit.tokens[ast.stmt_tokens(head.start).start as usize].kind != Kind::LeftParen
            && test.is_comparison()
            && test != BinaryOp::Eq
            && (test != BinaryOp::Ne || step.is_none())
            && !step.into_iter().chain([first, bound]).any(reads_counter);
        let spans =
            [self.span(ast.stmt_tokens(head.start)), self.expr_span(condition), self.expr_span(step_expr)];
        fits.then_some(Canonical { counter, declaration, first, test, bound, step_op, step, spans })
    }

    /// GCC refuses `for (i = 0; (i < n); i++)` under a directive, as it does a start in parentheses.
    fn has_parenthesised_test(&self, head: For) -> bool {
        let test = &self.unit.tokens[self.ast.stmt_tokens(head.start).end as usize..];
        let mut depth = 0;
        let closing = test.iter().position(|token| {
            depth += i32::from(token.kind == Kind::LeftParen) - i32::from(token.kind == Kind::RightParen);
            depth <= 0
        });
        closing.is_some_and(|at| at > 0 && test.get(at + 1).is_some_and(|next| next.kind == Kind::Semicolon))
    }

    /// The variable that an expression adds to or subtracts from, and how.
    fn stepped(&self, step: ExprId) -> Option<(Symbol, BinaryOp, Option<ExprId>)> {
        let (target, op, amount) = match self.ast[step] {
            ast::Expr::Step { op, operand, .. } => (operand, op, None),
            ast::Expr::Assign(Some(op), target, amount) => (target, op, Some(amount)),
            ast::Expr::Assign(None, target, value) => match self.ast[value] {
                ast::Expr::Binary(op, left, amount) if self.ast.as_name(left) == self.ast.as_name(target) => {
                    (target, op, Some(amount))
                }
                ast::Expr::Binary(BinaryOp::Add, amount, right)
                    if self.ast.as_name(right) == self.ast.as_name(target) =>
                {
                    (target, BinaryOp::Add, Some(amount))
                }
                _ => return None,
            },
            _ => return None,
        };
        matches!(op, BinaryOp::Add | BinaryOp::Sub).then_some((self.ast.as_name(target)?, op, amount))
    }

    fn integer_variable(&self, name: Symbol) -> Option<VarId> {
        match self.scopes.get(name) {
            Some(&Binding::Variable(var)) if self.variables[var.index()].ty.is_integer() => Some(var),
            _ => None,
        }
    }
}

/// Do compilers take a counter of this type under a directive?
pub(super) fn can_count(ty: &CType) -> bool {
    !ty.is_enum
        && !ty.qualifiers.atomic
        && ty.scalar().is_some_and(|it| it != Scalar::Bool && !it.is_floating())
}

/// The comparison with its operands swapped.
fn mirrored(op: BinaryOp) -> BinaryOp {
    match op {
        BinaryOp::Lt => BinaryOp::Gt,
        BinaryOp::Le => BinaryOp::Ge,
        BinaryOp::Gt => BinaryOp::Lt,
        BinaryOp::Ge => BinaryOp::Le,
        other => other,
    }
}
