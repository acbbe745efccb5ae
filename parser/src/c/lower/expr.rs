//! Lowers an expression by its kind.

use presv_ir::{BinaryOp, Expr, ExprKind, Scalar, Span, Storage, Type};

use super::object::{Operand, Rvalue};
use super::scope::Binding;
use super::types::{CType, Qualifiers, Shape};
use super::{Gap, Lowered, Lowerer, Stop, invalid, size_of_tree, unmodelled};
use crate::c::fault::Fault;
use crate::c::literal::{self, LiteralError};
use crate::c::syntax::ast::{self, ExprId, Subject, TypeId, Unary};
use crate::c::token::{Kind, Symbol};

impl Lowerer<'_> {
    /// Emits the effects of an expression and gives what is left. Unless its value is `wanted`, that may be `Void`.
    pub(super) fn operand(&mut self, id: ExprId, wanted: bool) -> Lowered<Operand> {
        self.logged(id, |this| this.new_or_known_operand(id, wanted))
    }

    fn new_or_known_operand(&mut self, id: ExprId, wanted: bool) -> Lowered<Operand> {
        let span = self.expr_span(id);
        if !self.evaluated.is_empty()
            && !matches!(self.ast[id], ast::Expr::Shared(_))
            && let Some(known) = self.evaluated.get(&id).cloned()
        {
            match &known {
                Operand::Value(value) => self.charge(size_of_tree(&value.expr), span)?,
                Operand::Object(object) => {
                    self.charge(object.place.subscripts().map(size_of_tree).sum(), span)?
                }
                _ => {}
            }
            self.log_again(&known);
            return Ok(known);
        }
        self.deeper(span, |this| this.operand_by_kind(id, wanted, span))
    }

    pub(super) fn value(&mut self, id: ExprId) -> Lowered<Rvalue> {
        let operand = self.operand(id, true)?;
        self.load(operand, self.expr_span(id))
    }

    pub(super) fn integer(&mut self, id: ExprId) -> Lowered<Expr> {
        let value = self.value(id)?;
        self.as_integer(value, self.expr_span(id))
    }

    pub(super) fn truth_of(&mut self, id: ExprId) -> Lowered<Expr> {
        self.value_for(id, &CType::number(Scalar::Bool)).map(|value| self.truth(value))
    }

    /// Evaluates an expression for its effects and its traps.
    pub(super) fn discard(&mut self, id: ExprId) -> Lowered<()> {
        let (operand, span) = (self.operand(id, false)?, self.expr_span(id));
        let value = match operand {
            Operand::Void | Operand::Text(..) | Operand::Wide(_) => return Ok(()),
            Operand::Object(object) if object.ty.scalar().is_none() && !object.ty.qualifiers.volatile => {
                self.address_of(Operand::Object(object), span)?
            }
            operand => self.load(operand, span)?,
        };
        self.keep_traps(value, span);
        Ok(())
    }

    pub(super) fn keep_traps(&mut self, value: Rvalue, span: Span) {
        let may_trap = match &value.expr.kind {
            ExprKind::Const(_) | ExprKind::Function(_) | ExprKind::Text(_) => false,
            ExprKind::Load(place) | ExprKind::Address(place) => place.subscripts().next().is_some(),
            _ => true,
        };
        if may_trap {
            self.spill(value.expr, &value.ty, span);
        }
    }

    fn operand_by_kind(&mut self, id: ExprId, wanted: bool, span: Span) -> Lowered<Operand> {
        let literal = |error| match error {
            LiteralError::Invalid(cause) => Stop::Invalid(Fault::new(span, cause)),
            LiteralError::Unmodelled(what) => Stop::Unmodelled(Gap::new(what)),
        };
        let value = match self.ast[id] {
            ast::Expr::Name(name) => return self.name(name, span),
            ast::Expr::Number(text) => Rvalue::number(literal::number(self.text(text)).map_err(literal)?),
            ast::Expr::Character(text) => {
                Rvalue::number(literal::character(self.text(text), self.unit.dialect).map_err(literal)?)
            }
            ast::Expr::Strings => {
                let pieces = &self.unit.tokens[self.ast.expr_tokens(id).range()];
                self.charge(pieces.iter().map(|piece| self.text(piece.text).len() / 16).sum(), span)?;
                return self.strings(id).map_err(literal);
            }
            ast::Expr::Shared(argument) => return self.shared(argument),
            ast::Expr::Repeat(argument) => {
                self.charge(
                    if self.evaluated.contains_key(&argument) {
                        0
                    } else {
                        self.ast.expr_tokens(argument).range().len()
                    },
                    span,
                )?;
                return self.operand(argument, wanted);
            }
            ast::Expr::Unary(Unary::Address, operand) => {
                let operand = self.operand(operand, true)?;
                self.address_of(operand, span)?
            }
            ast::Expr::Unary(Unary::Dereference, pointer) => {
                let pointer = self.value(pointer)?;
                return self.dereference(pointer, span);
            }
            ast::Expr::Unary(op, operand) => match self.number(operand)? {
                Operand::Value(operand) => self.unary(op, operand, span)?,
                wide => return self.wide_unary(op, wide, span),
            },
            ast::Expr::Binary(op @ (BinaryOp::And | BinaryOp::Or), left, right) => {
                self.logical(op, left, right, span)?
            }
            ast::Expr::Binary(op, left, right) => return self.operation(op, left, right, span),
            ast::Expr::VaArg(list, ty) => self.next_argument(list, ty, span)?,
            ast::Expr::Step { op, prefix, operand } => return self.step(op, prefix, operand, wanted, span),
            ast::Expr::Assign(op, target, value) => return self.assignment(op, target, value, wanted, span),
            ast::Expr::Comma(first, second) => {
                self.discard(first)?;
                return self.operand(second, wanted).and_then(|last| self.decayed(last, span));
            }
            ast::Expr::Conditional(condition, then, otherwise) => {
                return self.conditional(condition, then, otherwise, wanted, span);
            }
            ast::Expr::Cast(ty, operand) => return self.cast(ty, operand, span),
            ast::Expr::SizeOf(subject) => {
                Rvalue::number(self.type_of(subject).and_then(|ty| self.size_of(&ty, span))?)
            }
            ast::Expr::AlignOf(subject) => return self.align_of(subject),
            ast::Expr::OffsetOf(ty, member) => {
                Rvalue::number(self.type_name(ty).and_then(|ty| self.offset_of(&ty, member))?.0)
            }
            ast::Expr::Index(left, right) => {
                let (left, right) = (self.value(left)?, self.value(right)?);
                let (pointer, index) =
                    if right.ty.pointee().is_some() { (right, left) } else { (left, right) };
                let index = self.as_integer(index, span)?;
                return self.element(pointer, index, span);
            }
            ast::Expr::Call(callee, ref arguments) => return self.call(callee, arguments, wanted, span),
            ast::Expr::Member { base, name, through_pointer } => {
                let whole = match through_pointer {
                    true => self.value(base).and_then(|pointer| self.dereference(pointer, span))?,
                    false => self.operand(base, true)?,
                };
                return self.member(whole, name, span);
            }
            ast::Expr::CompoundLiteral(ty, list) => {
                return self.type_name(ty).and_then(|ty| self.unnamed_object(ty, list, span));
            }
            ast::Expr::Block(block) => return self.block_as_operand(block, wanted, span),
            ast::Expr::Generic(subject, ref choices) => {
                return self.choose(subject, choices, span).and_then(|chosen| self.operand(chosen, wanted));
            }
            ast::Expr::Unmodelled(what) => return unmodelled(what),
        };
        Ok(Operand::Value(value))
    }

    fn operation(&mut self, op: BinaryOp, left: ExprId, right: ExprId, span: Span) -> Lowered<Operand> {
        use BinaryOp::*;
        let (left, moment) = (self.number(left)?, self.moment());
        let (mut left, right) = match (left, self.number(right)?) {
            (Operand::Value(left), Operand::Value(right)) => (left, right),
            (left, right) => return self.wide_binary(op, left, right, span),
        };
        // GCC moves a plain variable to the right of an operator that allows it.
        let is_moved = left.expr.as_var().is_some()
            && left.expr.ty == right.expr.ty
            && !matches!(op, Sub | Div | Rem | Shl | Shr);
        if !is_moved && !left.in_array {
            left.expr = self.as_it_was(left.expr, moment, span);
        }
        self.binary(op, left, right, span).map(Operand::Value)
    }

    /// The operand as a value, unless it is `void` or a struct.
    pub(super) fn decayed(&mut self, operand: Operand, span: Span) -> Lowered<Operand> {
        match operand.ty().shape {
            Shape::Void => Ok(Operand::Void),
            Shape::Record(_) => Ok(operand),
            _ => self.load(operand, span).map(Operand::Value),
        }
    }

    pub(super) fn resolve(&self, name: Symbol) -> Option<Binding> {
        self.scopes.get(name).or_else(|| self.linked.get(self.text(name))).cloned()
    }

    fn name(&mut self, name: Symbol, span: Span) -> Lowered<Operand> {
        let text = self.text(name);
        match self.resolve(name) {
            Some(binding) if self.may_be_absent(name, &binding) => {
                unmodelled(format!("the weak symbol `{text}`"))
            }
            Some(Binding::Variable(var)) => match &self.variables[var.index()].gap {
                Some(gap) => Err(Stop::Unmodelled(gap.0.clone())),
                None if self.program[var].storage == Storage::Size => {
                    self.load(Operand::Object(self.variable(var, span)), span).map(Operand::Value)
                }
                None if self.program[var].by_value => self.behind(var, span).map(Operand::Object),
                None => Ok(Operand::Object(self.variable(var, span))),
            },
            // A call through a pointer does not put its arguments into slots.
            Some(Binding::Function(id)) if self.takes_slots(id) => {
                unmodelled("the address of a function with variable arguments")
            }
            Some(Binding::Function(id)) => self.function_value(id).map(Operand::Value),
            Some(Binding::Constant(value, ty)) => Ok(Operand::constant(value, ty)),
            Some(Binding::Unmodelled(what, _)) => unmodelled(what),
            Some(Binding::Type(_)) => invalid(span, format!("`{text}` is a type, not a value")),
            None => match self.code.owner {
                Some((owner, _)) if matches!(text, "__func__" | "__FUNCTION__" | "__PRETTY_FUNCTION__") => {
                    Ok(Operand::Text(
                        self.program[owner].name.bytes().map(u32::from).collect(),
                        self.plain_char(),
                    ))
                }
                _ => invalid(span, format!("`{text}` is not declared")),
            },
        }
    }

    fn strings(&self, id: ExprId) -> Result<Operand, LiteralError> {
        let tokens = self.unit.tokens[self.ast.expr_tokens(id).range()].iter();
        let texts = tokens.filter(|token| token.kind == Kind::String).map(|token| self.text(token.text));
        let ty = texts.clone().map(literal::unit_type).max().unwrap_or(Scalar::CHAR);
        let pieces: Result<Vec<_>, _> = texts.map(|text| literal::units(text, ty)).collect();
        Ok(Operand::Text(pieces?.concat().into(), if ty == Scalar::CHAR { self.plain_char() } else { ty }))
    }

    /// The first use of a macro argument. Without effects, its later uses are copies of this one.
    fn shared(&mut self, argument: ExprId) -> Lowered<Operand> {
        self.evaluated.remove(&argument);
        let start = self.code.position();
        let operand = self.operand(argument, true)?;
        if self.code.position() == start {
            self.evaluated.insert(argument, operand.clone());
        }
        Ok(operand)
    }

    fn cast(&mut self, ty: TypeId, operand: ExprId, span: Span) -> Lowered<Operand> {
        let ty = self.type_name(ty)?.unqualified();
        if ty.is_void() {
            return self.discard(operand).map(|()| Operand::Void);
        }
        if let Some(signed) = self.wide_sign(&ty) {
            let operand = self.operand(operand, true)?;
            return self.widened(operand, signed, span).map(Operand::from);
        }
        let value = self.value_for(operand, &ty)?;
        Ok(Operand::Value(Rvalue::new(self.convert(value, &ty, span)?, ty)))
    }

    fn align_of(&mut self, subject: Subject) -> Lowered<Operand> {
        let ty = self.type_of(subject)?;
        // An attribute on a variable or a member is not part of its type.
        let named =
            if let Subject::Expr(expr) = subject { Some(&self.ast[self.ast.bare(expr)]) } else { None };
        let known = self.alignment(&ty).and_then(|natural| match named {
            Some(&ast::Expr::Name(name)) => match self.scopes.get(name) {
                Some(&Binding::Variable(var)) => self.program[var]
                    .attributes
                    .get("aligned")
                    .map_or(Some(natural), |bytes| bytes.parse().ok()),
                _ => None,
            },
            Some(ast::Expr::Member { .. }) => None,
            _ => Some(natural),
        });
        known.map_or_else(
            || unmodelled("this alignment"),
            |bytes| Ok(Operand::constant(bytes.into(), Scalar::UNSIGNED_LONG)),
        )
    }

    /// The offset and the type of what a member designator names within `whole`.
    fn offset_of(&mut self, whole: &CType, designator: ExprId) -> Lowered<(Expr, CType)> {
        let span = self.expr_span(designator);
        let add = |this: &Self, left, right| this.simplified(Expr::binary(BinaryOp::Add, left, right));
        let ((mut offset, mut ty), name) = match self.ast[designator] {
            ast::Expr::Name(name) => ((Expr::integer(0, Scalar::UNSIGNED_LONG), whole.clone()), name),
            ast::Expr::Member { base, name, through_pointer: false } => {
                (self.deeper(span, |this| this.offset_of(whole, base))?, name)
            }
            ast::Expr::Index(base, index) => {
                let (offset, ty) = self.deeper(span, |this| this.offset_of(whole, base))?;
                let Shape::Array(element, _) = ty.shape else {
                    return invalid(span, "this member is not an array");
                };
                let skipped = (*element).clone().array(Some(self.integer(index)?));
                return Ok((add(self, offset, self.size_of(&skipped, span)?), (*element).clone()));
            }
            _ => return invalid(span, "expected the name of a member"),
        };
        self.size_of(&ty, span)?;
        let positions =
            if let Shape::Record(id) = ty.shape { self.find_member(id, self.text(name)) } else { None };
        let Some(positions) = positions else {
            return invalid(span, format!("there is no member `{}`", self.text(name)));
        };
        for position in positions {
            if let Shape::Record(id) = ty.shape {
                let member = self.members_of(id)[position as usize].clone();
                if member.bits.is_some() {
                    return invalid(span, "a bit-field has no offset");
                }
                let field = self.program.structs[id.index()].fields[member.field as usize].offset;
                offset = add(self, offset, Expr::integer(field.into(), Scalar::UNSIGNED_LONG));
                ty = member.ty;
            }
        }
        Ok((offset, ty))
    }

    /// The association that `_Generic` selects.
    fn choose(
        &mut self,
        subject: ExprId,
        choices: &[(Option<TypeId>, ExprId)],
        span: Span,
    ) -> Lowered<ExprId> {
        let wanted = self.type_of(Subject::Expr(subject))?.decayed().to_ir();
        // A bit-field has a type of its own.
        if let ast::Expr::Member { name, .. } = self.ast[self.ast.bare(subject)]
            && self
                .records
                .iter()
                .flat_map(|record| record.members.iter().flatten())
                .any(|member| member.bits.is_some() && *member.name == *self.text(name))
        {
            return unmodelled("`_Generic` on a bit-field");
        }
        let (mut matches, mut default) = (Vec::new(), None);
        for &(ty, choice) in choices {
            match ty {
                Some(ty) => {
                    // The subject has lost its qualifiers.
                    let ty = self.type_name(ty)?;
                    let is_plain = Qualifiers { alignment: None, ..ty.qualifiers } == Qualifiers::default();
                    matches.extend((is_plain && ty.to_ir() == wanted).then_some(choice))
                }
                None => default = Some(choice),
            }
        }
        // The blocks do not tell `long` from `long long`, `char` from `signed char`, or pointers by their qualifiers.
        let is_exact = match wanted {
            Type::Scalar(scalar) => {
                scalar != self.plain_char() && !matches!(scalar, Scalar::Int { bits: 64, .. })
            }
            ref other => matches!(other, Type::Struct(_)),
        };
        match (&matches[..], default) {
            (&[], Some(default)) if !matches!(wanted, Type::Opaque { .. }) => Ok(default),
            (&[only], _) if is_exact || default.is_none() => Ok(only),
            ([], None) if is_exact => invalid(span, "no association of `_Generic` fits"),
            _ => unmodelled("`_Generic` on this type"),
        }
    }
}
