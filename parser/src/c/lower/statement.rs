//! Statements other than loops and directives.

use presv_ir::{BinaryOp, BlockId, Expr, Scalar, Span, Terminator};
use rustc_hash::FxHashSet;

use super::scope::Binding;
use super::types::CType;
use super::{Gap, Lowered, Lowerer, invalid};
use crate::c::fault::Fault;
use crate::c::syntax::ast::{ExprId, Head, Stmt, StmtId, Tokens};
use crate::c::token::Symbol;

pub(super) struct Label {
    block: BlockId,
    is_defined: bool,
    first_goto: Option<Span>,
}

/// An open `switch`.
pub(super) struct Switch {
    /// The value that it tests.
    subject: Expr,
    cases: Vec<(Expr, BlockId, Span)>,
    values: FxHashSet<i128>,
    default: Option<BlockId>,
}

impl Lowerer<'_> {
    pub(super) fn statement(&mut self, id: StmtId) -> Result<(), Fault> {
        let tokens = self.ast.stmt_tokens(id);
        let span = self.span(tokens);
        self.deeper(span, |this| this.statement_by_kind(id, tokens, span))
    }

    /// The body of an `if`, a loop or a directive.
    pub(super) fn substatement(&mut self, id: StmtId) -> Result<(), Fault> {
        match self.ast[id] {
            Stmt::Declaration(_) => Err(Fault::new(
                self.span(self.ast.stmt_tokens(id)),
                "expected a statement, not a declaration",
            )),
            _ => self.in_block(self.span(self.ast.stmt_tokens(id)), |this| this.statement(id)),
        }
    }

    pub(super) fn expression_statement(&mut self, expr: ExprId) -> Result<(), Fault> {
        self.attempt(self.ast.expr_tokens(expr), |this| this.discard(expr)).map(drop)
    }

    /// Ends the current block with a branch on a full expression.
    pub(super) fn branch_on(
        &mut self,
        condition: ExprId,
        then: BlockId,
        otherwise: BlockId,
    ) -> Result<(), Fault> {
        let (tokens, span) = (self.ast.expr_tokens(condition), self.expr_span(condition));
        let test = match self.attempt(tokens, |this| this.test(condition, then, otherwise))? {
            Some(test) => test,
            None => self.unknown_value(Scalar::Bool, span),
        };
        self.code.branch(test, then, otherwise, span);
        Ok(())
    }

    /// Emits code that runs only when the condition holds.
    pub(super) fn only_if(
        &mut self,
        condition: Expr,
        span: Span,
        emit: impl FnOnce(&mut Self) -> Lowered<()>,
    ) -> Lowered<()> {
        let [then, after] = [(); 2].map(|()| self.code.new_block());
        self.code.branch(condition, then, after, span);
        self.code.start(then);
        emit(self)?;
        self.code.fall_into(after, span);
        Ok(())
    }

    pub(super) fn label_block(&mut self, name: Symbol) -> BlockId {
        self.label(name).block
    }

    pub(super) fn require_labels(&self) -> Result<(), Fault> {
        let undefined = self.code.labels.iter().filter(|(_, label)| !label.is_defined);
        match undefined.filter_map(|(&name, label)| Some((label.first_goto?, self.text(name)))).min() {
            Some((span, name)) => Err(Fault::new(span, format!("there is no label `{name}`"))),
            None => Ok(()),
        }
    }

    fn statement_by_kind(&mut self, id: StmtId, tokens: Tokens, span: Span) -> Result<(), Fault> {
        let target = |block: Option<BlockId>, cause| {
            block.map(Terminator::Goto).ok_or_else(|| Fault::new(span, cause))
        };
        match self.ast[id] {
            Stmt::Empty => {
                let stated = self.attributes_among(&[Tokens { end: tokens.start, ..tokens }], &[], &[]);
                self.attempt(tokens, |_| stated.require_modelled())?;
            }
            Stmt::Expr(expr) => self.expression_statement(expr)?,
            Stmt::Declaration(ref declaration) => self.declaration(declaration)?,
            Stmt::StaticAssert(condition) => {
                if let Ok(0) = self.tentatively(|this| this.integer_constant(condition))? {
                    return Err(Fault::new(span, "this static assertion fails"));
                }
            }
            Stmt::Block(ref statements) => {
                self.in_block(span, |this| statements.iter().try_for_each(|&each| this.statement(each)))?
            }
            Stmt::If(condition, then, otherwise) => {
                self.in_block(span, |this| this.if_statement(condition, then, otherwise, span))?
            }
            Stmt::Headed(Head::For(head), body) => {
                self.in_block(span, |this| this.for_loop(head, body, span, None))?
            }
            Stmt::Headed(Head::While(condition), body) => {
                self.in_block(span, |this| this.while_loop(condition, body, span))?
            }
            Stmt::Do(body, condition) => self.in_block(span, |this| this.do_loop(body, condition, span))?,
            Stmt::Headed(Head::Switch(subject), body) => {
                self.in_block(span, |this| this.switch(subject, body, span))?
            }
            Stmt::Headed(Head::Directive(directive), body) => self.directive(directive, body, tokens)?,
            Stmt::Headed(label, body) => {
                self.labelled(label, Tokens { end: self.ast.stmt_tokens(body).start, ..tokens })?;
                self.statement(body)?;
            }
            Stmt::Goto(name) => {
                self.label(name).first_goto.get_or_insert(span);
                let block = self.label_block(name);
                self.code.leave(Terminator::Goto(block), span);
            }
            Stmt::Break => self
                .code
                .leave(target(self.code.targets.exit, "`break` is outside any loop or `switch`")?, span),
            Stmt::Continue => {
                self.code.targets.continued = true;
                self.code.leave(target(self.code.targets.next, "`continue` is outside any loop")?, span);
            }
            Stmt::Return(value) => self.return_statement(value, tokens)?,
            Stmt::LoneDirective(directive) => self.lone_directive(directive)?,
            Stmt::NestedFunction(ref head) => {
                for at in head.declarators.iter().filter_map(|declarator| declarator.name) {
                    self.scopes.bind(
                        self.unit.tokens[at as usize].text,
                        Binding::Unmodelled("a nested function", tokens),
                    );
                }
                self.attempt(tokens, |_| super::unmodelled::<()>("a nested function"))?;
            }
            Stmt::Unmodelled(what) => _ = self.attempt(tokens, |_| super::unmodelled::<()>(what))?,
        }
        Ok(())
    }

    fn if_statement(
        &mut self,
        condition: ExprId,
        then: StmtId,
        otherwise: Option<StmtId>,
        span: Span,
    ) -> Result<(), Fault> {
        let [then_block, after] = [(); 2].map(|()| self.code.new_block());
        let else_block = if otherwise.is_some() { self.code.new_block() } else { after };
        self.branch_on(condition, then_block, else_block)?;
        self.code.start(then_block);
        self.substatement(then)?;
        if let Some(otherwise) = otherwise {
            self.code.goto(after, span);
            self.code.start(else_block);
            self.substatement(otherwise)?;
        }
        self.code.fall_into(after, span);
        Ok(())
    }

    fn return_statement(&mut self, value: Option<ExprId>, tokens: Tokens) -> Result<(), Fault> {
        let (span, mut returned) = (self.span(tokens), None);
        if let (Some(value), Some((owner, _))) = (value, self.code.owner) {
            let ty = self.functions[owner.index()].signature.result.clone();
            let lowered = self.attempt(tokens, |this| match this.code.result {
                Some(result) => this.return_record(result, value, span).map(|()| None),
                None if ty.is_void() => this.discard(value).map(|()| None),
                None => this.value_for(value, &ty).and_then(|value| this.convert(value, &ty, span)).map(Some),
            })?;
            returned = lowered.unwrap_or_else(|| {
                self.code.result.into_iter().for_each(|result| self.note_use(result));
                ty.scalar().map(|scalar| self.unknown_value(scalar, span))
            });
        }
        self.code.leave(Terminator::Return(returned), span);
        Ok(())
    }

    fn switch(&mut self, subject: ExprId, body: StmtId, span: Span) -> Result<(), Fault> {
        let subject_span = self.expr_span(subject);
        let value = self.attempt(self.ast.expr_tokens(subject), |this| {
            let value = this.value(subject)?;
            if value.odd.is_some() {
                return super::unmodelled("a `switch` on a bit-field of more than 32 bits");
            }
            let value = this.as_integer(value, subject_span)?;
            let is_simple =
                value.as_const().is_some() || value.as_var().is_some_and(|var| this.is_unshared(var));
            let ty = CType::number(value.ty);
            Ok(if is_simple { value } else { this.spill(value, &ty, subject_span) })
        })?;
        let value = value.unwrap_or_else(|| self.unknown_value(Scalar::LONG, subject_span));
        self.code.switches.push(Switch {
            subject: value,
            cases: Vec::new(),
            values: FxHashSet::default(),
            default: None,
        });
        let (dispatch, first_of_body, after) =
            (self.code.current, self.code.order.len(), self.code.new_block());
        self.code.start_new();
        let outer = self.code.targets.exit.replace(after);
        self.substatement(body)?;
        self.code.targets.exit = outer;
        self.code.goto(after, span);

        let Some(Switch { cases, default, .. }) = self.code.switches.pop() else { return Ok(()) };
        let tests = cases.len();
        self.code.current = dispatch;
        for (test, block, case_span) in cases {
            let next = self.code.new_block();
            self.code.branch(test, block, next, case_span);
            self.code.start(next);
        }
        self.code.goto(default.unwrap_or(after), subject_span);
        self.code.order[first_of_body..].rotate_right(tests);
        self.code.start(after);
        Ok(())
    }

    /// Starts the block of a label, a `case` or a `default`.
    fn labelled(&mut self, label: Head, tokens: Tokens) -> Result<(), Fault> {
        let span = self.span(tokens);
        if let Head::Label(name) = label {
            if !std::mem::replace(&mut self.label(name).is_defined, true) {
                let block = self.label_block(name);
                self.code.fall_into(block, span);
                return Ok(());
            }
            return match self.unit.names.find("__label__") {
                Some(_) => self.emit_unsupported(Gap::new("a local label"), tokens),
                None => Err(Fault::new(span, format!("the label `{}` is defined twice", self.text(name)))),
            };
        }
        let block = self.code.new_block();
        self.code.fall_into(block, span);
        let test = match label {
            Head::Case(first, last) => {
                Some(self.case_test(first, last, span).map_err(|stop| stop.into_fault(span))?)
            }
            _ => None,
        };
        let Some(switch) = self.code.switches.last_mut() else {
            return Err(Fault::new(span, "this label is outside any `switch`"));
        };
        match test {
            Some(test) => switch.cases.push((test, block, span)),
            None if switch.default.replace(block).is_some() => {
                return Err(Fault::new(span, "this `switch` has two defaults"));
            }
            None => {}
        }
        Ok(())
    }

    fn case_test(&mut self, first: ExprId, last: Option<ExprId>, span: Span) -> Lowered<Expr> {
        let Some(subject) = self.code.switches.last().map(|switch| switch.subject.clone()) else {
            return invalid(span, "this label is outside any `switch`");
        };
        let mut compare = |op, bound| {
            let bound = self.before_main(bound, |this| this.integer(bound))?.cast(subject.ty);
            let seen = self.code.switches.last_mut().zip(bound.as_integer()).filter(|_| op != BinaryOp::Le);
            if seen.is_some_and(|(switch, value)| !switch.values.insert(value)) {
                return invalid(span, "this `switch` has this case already");
            }
            Ok(self.simplified(Expr::binary(op, subject.clone(), bound)))
        };
        let Some(last) = last else { return compare(BinaryOp::Eq, first) };
        let both = Expr::binary(BinaryOp::And, compare(BinaryOp::Ge, first)?, compare(BinaryOp::Le, last)?);
        Ok(self.simplified(both))
    }

    fn label(&mut self, name: Symbol) -> &mut Label {
        let block =
            self.code.labels.get(&name).map(|label| label.block).unwrap_or_else(|| self.code.new_block());
        self.code.labels.entry(name).or_insert(Label { block, is_defined: false, first_goto: None })
    }
}
