//! The words at the start of a declaration: its base type and its storage class.

use presv_ir::Scalar;
use smallvec::SmallVec;

use super::object::Operand;
use super::scope::Binding;
use super::types::{CType, Qualifiers, Shape};
use super::{Lowered, Lowerer, invalid};
use crate::c::fault::Fault;
use crate::c::syntax::ast::{ExprId, Specifier, Subject, Tagged, Tokens};
use crate::c::token::{Kind, Token};

pub(super) struct Specified {
    pub ty: CType,
    pub class: Class,
    pub thread_local: bool,
    pub inline: bool,
    pub never_returns: bool,
    /// `__auto_type`: the initialiser gives the type.
    pub inferred: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Class {
    Plain,
    Typedef,
    Extern,
    Static,
}

/// The type that keywords such as `unsigned long` name.
pub(super) fn basic_type(words: &[&str], plain_char: Scalar) -> Option<CType> {
    let (mut signed, mut longs, mut base) = (None, 0, "");
    for &word in words {
        match word {
            "signed" | "__signed" | "__signed__" | "unsigned" if signed.is_none() => {
                signed = Some(word != "unsigned")
            }
            "long" => longs += 1,
            "short" if base == "int" => base = word,
            "int" if base == "short" => {}
            _ if base.is_empty() => base = word,
            _ => return None,
        }
    }
    let integer = |bits| Scalar::Int { bits, signed: signed.unwrap_or(true) };
    Some(CType::number(match (base, longs, signed) {
        ("" | "int", 0, _) => integer(32),
        ("" | "int", 1 | 2, _) => integer(64),
        ("short", 0, _) => integer(16),
        ("char", 0, None) => plain_char,
        ("char", 0, _) => integer(8),
        ("_Bool", 0, None) => Scalar::Bool,
        ("float", 0, None) => Scalar::Float,
        ("double", 0, None) => Scalar::Double,
        ("double", 1, None) => Scalar::LongDouble,
        ("void", 0, None) => return Some(Shape::Void.into()),
        _ => return None,
    }))
}

impl Lowerer<'_> {
    /// `tokens` is the whole declaration.
    pub(super) fn specifiers(&mut self, specifiers: &[Specifier], tokens: Tokens) -> Lowered<Specified> {
        let (mut class, mut thread_local, mut qualifiers) = (Class::Plain, false, Qualifiers::default());
        let (mut inline, mut never_returns) = (false, false);
        let mut words = SmallVec::<[&str; 4]>::new();
        let mut named = SmallVec::<[CType; 1]>::new();
        for specifier in specifiers {
            match specifier {
                Specifier::Word(word) => match (word.kind, self.text(word.text)) {
                    (Kind::TypeName, _) => named.push(self.typedef(*word)),
                    (Kind::TypeWord, text) => words.push(text),
                    (_, "typedef") => class = Class::Typedef,
                    (_, "extern") => class = Class::Extern,
                    (_, "static") => class = Class::Static,
                    (_, "_Thread_local" | "__thread") => thread_local = true,
                    (_, "inline" | "__inline" | "__inline__") => inline = true,
                    (_, "_Noreturn") => never_returns = true,
                    (_, text) => qualifiers = qualifiers.and(self.qualifier(text)),
                },
                Specifier::Record(record) => {
                    let stands_alone = specifiers.len() == 1
                        && self
                            .unit
                            .tokens
                            .get(record.tokens.end as usize)
                            .is_some_and(|next| next.kind == Kind::Semicolon);
                    named.push(self.deeper(record.keyword.span, |this| this.record(record, stands_alone))?);
                }
                Specifier::Enum(definition) => named.push(self.enumeration(definition)?),
                Specifier::TypeOf(subject) => named.push(self.type_of(*subject)?),
                Specifier::Atomic(ty) => {
                    named.push(self.type_name(*ty)?.qualified(Qualifiers::of("_Atomic")))
                }
            }
        }
        let ty = match (named.pop(), basic_type(&words, self.plain_char())) {
            (Some(ty), _) if named.is_empty() && words.is_empty() => ty,
            (None, Some(ty)) => ty,
            (None, None) if words.iter().any(|word| word.starts_with('_') && *word != "_Bool") => {
                self.extended_type(&words)
            }
            _ => return invalid(self.span(tokens), "this declaration names two types; is a `;` missing?"),
        };
        Ok(Specified {
            ty: ty.qualified(qualifiers),
            class,
            thread_local,
            inline,
            never_returns,
            inferred: words[..] == ["__auto_type"],
        })
    }

    /// The type that keywords beyond those of standard C name.
    fn extended_type(&mut self, words: &[&str]) -> CType {
        let others: Vec<_> =
            words.iter().copied().filter(|word| word.trim_matches('_') != "signed").collect();
        match others[..] {
            ["__builtin_va_list"] => self.argument_list_type(),
            ["__int128" | "__int128_t"] => self.wide_type(true),
            ["__uint128_t"] | ["unsigned", "__int128"] | ["__int128", "unsigned"] => self.wide_type(false),
            _ => CType::opaque(&words.join(" "), 0),
        }
    }

    pub(super) fn plain_char(&self) -> Scalar {
        Scalar::Int { bits: 8, signed: !self.program.dialect.unsigned_char }
    }

    pub(super) fn qualifier(&self, word: &str) -> Qualifiers {
        let written = Qualifiers::of(word);
        Qualifiers { volatile: written.volatile && !self.plain_volatile, ..written }
    }

    /// The type of an expression, which is not evaluated, or of a type's name.
    pub(super) fn type_of(&mut self, subject: Subject) -> Lowered<CType> {
        let expr = match subject {
            Subject::Type(ty) => return self.type_name(ty),
            Subject::Expr(expr) => expr,
        };
        let (checkpoint, first_new) = (self.code.checkpoint(), self.program.variables.len());
        let evaluated = std::mem::take(&mut self.evaluated);
        let operand = self.unlogged(|this| this.operand(expr, true));
        self.evaluated = evaluated;
        let has_effects = self.code.position() != checkpoint.position;
        self.code.roll_back(checkpoint);
        let ty = match operand? {
            Operand::Value(value) if value.odd.is_some() => {
                return super::unmodelled("the type of arithmetic on a bit-field of more than 32 bits");
            }
            operand => operand.ty(),
        };
        let mut is_stale = false;
        ty.to_ir().for_each_extent(&mut |extent| {
            extent.for_each_load(&mut |place| {
                is_stale |= has_effects || place.root().is_some_and(|var| var.index() >= first_new)
            });
        });
        if is_stale {
            super::unmodelled("the type of an expression that computes an array extent")
        } else {
            Ok(ty)
        }
    }

    /// An opaque type that stands for whatever these tokens declare.
    pub(super) fn stand_in_type(&mut self, tokens: Tokens) -> Result<CType, Fault> {
        Ok(CType::opaque(&self.mentions(tokens)?.tokens, 0))
    }

    fn typedef(&mut self, name: Token) -> CType {
        match self.scopes.get(name.text) {
            Some(Binding::Type(ty)) => ty.clone(),
            _ => CType::opaque(self.text(name.text), 0),
        }
    }

    fn enumeration(&mut self, definition: &Tagged<(Token, Option<ExprId>)>) -> Lowered<CType> {
        let Some(members) = &definition.members else {
            let known = definition.tag.and_then(|tag| self.scopes.tag(tag));
            return Ok(known.map_or(CType::number(Scalar::UNSIGNED), |(ty, _)| ty.clone()));
        };
        let fitting = |least, most, types: &[Scalar]| {
            let fits = |ty: &Scalar| ty.range().is_some_and(|range| range.0 <= least && most <= range.1);
            types.iter().copied().find(fits).unwrap_or(Scalar::UNSIGNED_LONG)
        };
        let (mut next, mut least, mut most, mut all_known) = (Some(0), 0, 0, true);
        for &(name, value) in members {
            if let Some(value) = value {
                next = self.tentatively(|this| this.integer_constant(value))?.ok();
            }
            let binding = next.map(|value| {
                Binding::Constant(
                    value,
                    fitting(value, value, &[Scalar::INT, Scalar::UNSIGNED, Scalar::LONG]),
                )
            });
            self.scopes.bind(
                name.text,
                binding.unwrap_or(Binding::Unmodelled("the value of an enumerator", definition.tokens)),
            );
            (least, most) = (next.unwrap_or(0).min(least), next.unwrap_or(0).max(most));
            all_known &= next.is_some();
            next = next.map(|value| value + 1);
        }
        let with_trailing = Tokens { end: definition.tokens.end + 1, ..definition.tokens };
        let stated = self.attributes_of_definition(definition.tokens, Tokens::default());
        let is_plain = stated.require_modelled().is_ok() && !stated.has("mode") && !stated.has("aligned");
        let ty = if all_known && is_plain {
            let is_short = stated.has("packed") || self.program.dialect.short_enums;
            let types = [8, 16, 32, 64].map(|bits| Scalar::Int { bits, signed: least < 0 });
            let scalar = fitting(least, most, &types[if is_short { 0 } else { 2 }..]);
            // An enumerator that no `int` holds has the type of its enumeration.
            for (name, _) in members {
                if let Some(&Binding::Constant(value, Scalar::UNSIGNED | Scalar::LONG)) =
                    self.scopes.get(name.text)
                {
                    self.scopes.bind(name.text, Binding::Constant(value, scalar));
                }
            }
            CType { is_enum: true, ..CType::number(scalar) }
        } else {
            self.stand_in_type(with_trailing)?
        };
        if let Some(tag) = definition.tag {
            self.scopes.bind_tag(tag, ty.clone());
        }
        Ok(ty)
    }
}
