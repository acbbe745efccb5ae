//! Turns what has no model into an `Unsupported` instruction.
//!
//! Its `tokens` also spell out what each name in it means, so that equal text means equal behaviour.
//! Wherever it could jump to, a branch after it leads, so no code that it reaches looks dead.

use std::fmt::Write;

use presv_ir::{
    BinaryOp, Expr, Instr, InstrKind, Place, Scalar, Span, StructId, Terminator, Unsupported, VarId,
};
use rustc_hash::FxHashSet;

use super::scope::Binding;
use super::types::{CType, Shape};
use super::{Gap, Lowered, Lowerer, Stop};
use crate::c::fault::Fault;
use crate::c::preprocess::sharing;
use crate::c::syntax::ast::Tokens;
use crate::c::token::{Kind, Token, closing};

impl Lowerer<'_> {
    /// Runs `lower`, and undoes what it emitted if it meets something without a model.
    pub(super) fn tentatively<T>(
        &mut self,
        lower: impl FnOnce(&mut Self) -> Lowered<T>,
    ) -> Result<Result<T, Gap>, Fault> {
        let (checkpoint, depth) = (self.code.checkpoint(), self.scopes.depth());
        match lower(self) {
            Ok(result) => Ok(Ok(result)),
            Err(Stop::Invalid(fault)) => Err(fault),
            Err(Stop::Unmodelled(gap)) => {
                self.code.roll_back(checkpoint);
                self.scopes.close_to(depth);
                Ok(Err(gap))
            }
        }
    }

    /// Lowers a full expression, or else emits an `Unsupported` for its tokens.
    pub(super) fn attempt<T>(
        &mut self,
        tokens: Tokens,
        lower: impl FnOnce(&mut Self) -> Lowered<T>,
    ) -> Result<Option<T>, Fault> {
        if !self.evaluated.is_empty() {
            self.evaluated.clear();
        }
        match self.tentatively(lower)? {
            Ok(result) => Ok(Some(result)),
            Err(gap) => self.emit_unsupported(gap, tokens).map(|()| None),
        }
    }

    /// Emits an `Unsupported` that stands for all that the tokens do.
    pub(super) fn emit_unsupported(&mut self, gap: Gap, tokens: Tokens) -> Result<(), Fault> {
        let span = self.span(tokens);
        self.emit_gap(gap, tokens, span)?;
        let Some((_, function)) = self.code.owner else { return Ok(()) };
        // A `return` at the start is the caller's own statement.
        let words = self.unit.tokens.get(tokens.range()).unwrap_or_default().iter().enumerate();
        let has = |word| {
            words.clone().any(|(at, t)| {
                t.kind == Kind::Name && self.text(t.text) == word && (at > 0 || word != "return")
            })
        };
        let [goto, breaks, continues, returns] = ["goto", "break", "continue", "return"].map(has);
        let labels =
            self.ast.labels.iter().filter(|(at, _)| goto && function.contains(*at) && !tokens.contains(*at));
        let mut targets: Vec<_> = labels.map(|&(_, name)| self.label_block(name)).collect();
        targets.extend(self.code.targets.exit.filter(|_| breaks));
        targets.extend(self.code.targets.next.filter(|_| continues));
        self.code.targets.continued |= continues;
        self.charge(targets.len(), span)?;
        if targets.is_empty() && !returns {
            return Ok(());
        }
        let choice = self.unknown_value(Scalar::INT, span);
        let exit = returns.then(|| self.code.new_block());
        for (target, number) in targets.into_iter().chain(exit).zip(1..) {
            let next = self.code.new_block();
            self.code.branch(
                Expr::binary(BinaryOp::Eq, choice.clone(), Expr::integer(number, Scalar::INT)),
                target,
                next,
                span,
            );
            if Some(target) == exit {
                self.code.start(target);
                self.code.end(Terminator::Return(None), span);
            }
            self.code.start(next);
        }
        Ok(())
    }

    /// Emits an `Unsupported` that falls through. Outside a function, it bears on all functions.
    pub(super) fn emit_gap(&mut self, gap: Gap, tokens: Tokens, span: Span) -> Result<(), Fault> {
        let mut unsupported = self.mentions(tokens)?;
        (unsupported.what, unsupported.parallel) = (gap.what, unsupported.parallel || gap.parallel);
        match self.code.owner {
            Some(_) => self.code.emit(InstrKind::Unsupported(Box::new(unsupported)), span),
            None => {
                self.charge(self.defined.len(), span)?;
                self.file_wide.push((unsupported, span));
            }
        }
        Ok(())
    }

    /// A temporary that the latest `Unsupported` writes.
    pub(super) fn unknown_value(&mut self, ty: Scalar, span: Span) -> Expr {
        let var = self.temporary(&CType::of_scalar(ty), span);
        self.note_use(var);
        Expr::load(Place::var(var, span), ty)
    }

    /// Adds a variable that no token names to those of the latest `Unsupported`.
    pub(super) fn note_use(&mut self, var: VarId) {
        let is_unsupported = |instr: &Instr| matches!(instr.kind, InstrKind::Unsupported(_));
        let block = self
            .code
            .order
            .iter()
            .rfind(|&&block| self.code.body[block].instrs.last().is_some_and(is_unsupported))
            .copied();
        if let Some(Instr { kind: InstrKind::Unsupported(latest), .. }) =
            block.and_then(|block| self.code.body[block].instrs.last_mut())
        {
            latest.variables.push(var);
        }
    }

    /// The text of the tokens and all that they name, as an `Unsupported` without its `what`.
    pub(super) fn mentions(&mut self, tokens: Tokens) -> Result<Unsupported, Fault> {
        let (what, text, variables, functions) = Default::default();
        let mut found = Unsupported { what, tokens: text, variables, functions, parallel: false };
        let (mut pending, mut seen, mut meanings) = (vec![tokens], FxHashSet::default(), String::new());
        let mut records = FxHashSet::default();
        while let Some(next) = pending.pop() {
            let all = &self.unit.tokens;
            let written = sharing::write_out(&all[next.start as usize..all.len().min(next.end as usize)])?;
            self.charge(written.len() / 4, self.span(tokens))?;
            let mut verbatim_until = 0;
            for (at, token) in written.iter().enumerate() {
                let spelling = self.unit.names.spelling(token);
                self.charge(spelling.len() / 32, token.span)?;
                verbatim_until = verbatim_until.max(self.end_of_other_names(&written, at));
                let local = match self.scopes.get(token.text) {
                    Some(&Binding::Variable(var))
                        if token.kind == Kind::Name && !self.program[var].is_static() =>
                    {
                        Some(var)
                    }
                    _ => None,
                };
                let is_member = at > 0 && matches!(written[at - 1].kind, Kind::Dot | Kind::Arrow);
                match local.filter(|_| at >= verbatim_until && !is_member) {
                    Some(var) => {
                        let position = found.variables.iter().position(|&other| other == var);
                        found.tokens += &format!("@{} ", position.unwrap_or(found.variables.len()));
                    }
                    None => found.tokens.extend([spelling, " "]),
                }
                found.parallel |= at > 0 && written[at - 1].kind == Kind::PragmaStart && spelling == "omp";
                if token.kind != Kind::Name || is_member || !seen.insert(token.text) {
                    continue;
                }
                if let Some((ty, _)) = self.scopes.tag(token.text) {
                    self.describe(ty, &mut records, &mut meanings);
                }
                match self.scopes.get(token.text).or_else(|| self.linked.get(spelling)) {
                    Some(&Binding::Variable(var)) => {
                        let info = &self.variables[var.index()];
                        found.variables.push(var);
                        pending.extend(info.gap.as_ref().map(|gap| gap.1));
                        self.describe(&info.ty, &mut records, &mut meanings);
                    }
                    Some(&Binding::Function(id)) => {
                        found.functions.push(id);
                        let ty = Shape::Function(self.functions[id.index()].signature.clone()).into();
                        self.describe(&ty, &mut records, &mut meanings);
                        pending.extend(self.functions[id.index()].gap.as_ref().map(|gap| gap.1));
                    }
                    Some(Binding::Constant(value, _)) => {
                        meanings.extend([value.to_string(), "; ".to_owned()])
                    }
                    Some(Binding::Type(ty)) => self.describe(ty, &mut records, &mut meanings),
                    Some(Binding::Unmodelled(_, declaration)) => pending.push(*declaration),
                    None => {}
                }
            }
        }
        self.charge(meanings.len() / 16, self.span(tokens))?;
        found.tokens.truncate(found.tokens.trim_end().len());
        if !meanings.is_empty() {
            found.tokens.extend([" /* ", &meanings, "*/"]);
        }
        Ok(found)
    }

    /// Where the tokens from `at` on stop holding names that may be tags, labels, members or clauses.
    fn end_of_other_names(&self, tokens: &[Token], at: usize) -> usize {
        let kind = |at: usize| tokens.get(at).map(|token| token.kind);
        let before = at.checked_sub(1).and_then(kind);
        match (tokens[at].kind, self.unit.names.spelling(&tokens[at])) {
            (Kind::PragmaStart, _) => {
                (at..tokens.len()).find(|&end| kind(end) == Some(Kind::PragmaEnd)).unwrap_or(tokens.len())
            }
            (Kind::Name, "__builtin_offsetof" | "__attribute__" | "__attribute") => {
                closing(tokens, at + 1).unwrap_or(at)
            }
            (Kind::Name, "struct" | "union" | "enum" | "goto") => at + 2,
            (Kind::AndAnd, _)
                if !matches!(
                    before,
                    Some(Kind::Name | Kind::Number | Kind::RightParen | Kind::RightBracket)
                ) =>
            {
                at + 2
            }
            // A label, an old designator, or the name of an operand of `asm`.
            (Kind::Name, _)
                if kind(at + 1) == Some(Kind::Colon)
                    && matches!(
                        before,
                        None | Some(
                            Kind::LeftBrace | Kind::RightBrace | Kind::Comma | Kind::Semicolon | Kind::Colon
                        )
                    ) =>
            {
                at + 1
            }
            (Kind::Name, _)
                if kind(at + 1) == Some(Kind::RightBracket) && kind(at + 2) == Some(Kind::String) =>
            {
                at + 1
            }
            _ => 0,
        }
    }

    /// Spells out a type in full. Each struct that is not in `records` yet comes with its members.
    fn describe(&self, ty: &CType, records: &mut FxHashSet<StructId>, text: &mut String) {
        let mut pending = vec![ty];
        while let Some(ty) = pending.pop() {
            text.extend(
                [(ty.qualifiers.volatile, "volatile "), (ty.qualifiers.atomic, "_Atomic ")]
                    .map(|(has, word)| if has { word } else { "" }),
            );
            text.extend(ty.qualifiers.alignment.map(|bytes| format!("aligned {bytes} ")));
            // Writing to a string cannot fail.
            let _ = match &ty.shape {
                Shape::Pointer(pointee) => {
                    pending.push(pointee);
                    write!(text, "* ")
                }
                Shape::Array(element, extent) => {
                    pending.push(element);
                    write!(
                        text,
                        "[{}] ",
                        extent.as_ref().map(|extent| self.program.show(extent)).unwrap_or_default()
                    )
                }
                Shape::Function(signature) => {
                    pending.push(&signature.result);
                    write!(
                        text,
                        "({:?}) ",
                        signature.parameters.iter().flatten().map(CType::scalar).collect::<Vec<_>>()
                    )
                }
                Shape::Record(id) if records.insert(*id) => {
                    let record = &self.program.structs[id.index()];
                    pending.extend(self.members_of(*id).iter().rev().map(|member| &member.ty));
                    let names: Vec<_> =
                        record.fields.iter().map(|field| (&field.name, field.offset)).collect();
                    write!(
                        text,
                        "{} {names:?} {:?} {} {} ",
                        if record.is_union { "union" } else { "struct" },
                        record.size,
                        record.alignment,
                        record.quirks
                    )
                }
                _ => write!(text, "{}; ", self.show(ty)),
            };
        }
    }
}
