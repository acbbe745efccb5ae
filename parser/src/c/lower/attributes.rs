//! Attributes: whose they are, and what they do to a type, a variable or a function.
//!
//! Each one that is no hint is recorded, so that a change of it shows. Code under one that is not
//! known here has no model.

use itertools::Itertools;
use presv_ir::{Attributes, FunctionId, Scalar, Storage};

use super::scope::Binding;
use super::specifier::{Class, Specified};
use super::types::{CType, Qualifiers, Shape};
use super::{Gap, Lowered, Lowerer, unmodelled};
use crate::c::syntax::ast::{self, Attribute, Declaration, Declarator, Derived, Specifier, Subject, Tokens};
use crate::c::token::{Kind, Symbol, closing};

/// These change where things lie, or what the file offers and is promised, but not what its code does.
const MODELLED: &str = "aligned alloc_align assume_aligned common const constructor destructor gnu_inline leaf \
    malloc may_alias mode ms_abi nocommon nonnull noreturn packed pure retain returns_nonnull section symver \
    sysv_abi target target_clones visibility weak";

/// These bear on a call through a pointer too, and the blocks have no such types.
const OF_CALLS: &str = "alloc_align assume_aligned const malloc ms_abi nonnull noreturn pure returns_nonnull";

/// The alignment of `aligned` without an argument.
const LARGEST_ALIGNMENT: u64 = 16;

/// The attributes of one thing.
#[derive(Default)]
pub(super) struct Stated<'a>(Vec<&'a Attribute>);

impl Stated<'_> {
    pub fn has(&self, name: &str) -> bool {
        self.0.iter().any(|attribute| attribute.name == name)
    }

    pub fn require_modelled(&self) -> Lowered<()> {
        match self.0.iter().find(|attribute| MODELLED.split(' ').all(|name| name != attribute.name)) {
            Some(attribute) => unmodelled(format!("the attribute `{}`", attribute.name)),
            None => Ok(()),
        }
    }
}

impl<'a> Lowerer<'a> {
    /// Those among the specifiers are every declarator's.
    pub(super) fn attributes_of(&self, declaration: &Declaration, declarator: &Declarator) -> Stated<'a> {
        let end = declaration.declarators.first().map_or(declaration.tokens.end, |first| first.tokens.start);
        let own = Tokens { start: declarator.tokens.start.max(end + 1), ..declarator.tokens };
        let stretches = [Tokens { end, ..declaration.tokens }, own];
        self.attributes_among(&stretches, &declaration.specifiers, &declarator.derived)
    }

    /// Leaves out those of the structs that the specifiers define, and those of parameters.
    pub(super) fn attributes_among(
        &self,
        stretches: &[Tokens],
        specifiers: &[Specifier],
        derived: &[Derived],
    ) -> Stated<'a> {
        let definitions = specifiers.iter().filter_map(|specifier| match specifier {
            Specifier::Record(record) if record.members.is_some() => Some(record.tokens),
            Specifier::Enum(enumeration) if enumeration.members.is_some() => Some(enumeration.tokens),
            _ => None,
        });
        let parameters = derived.iter().flat_map(|step| match step {
            Derived::Function { parameters, .. } => &parameters[..],
            _ => &[],
        });
        let inner = definitions
            .map(|tokens| tokens.start + 1..=tokens.end)
            .chain(parameters.map(|&id| self.ast[id].tokens).map(|tokens| tokens.start..=tokens.end));
        let found = stretches.iter().flat_map(|&tokens| self.ast.attributes_at(tokens));
        Stated(found.filter(|attribute| !inner.clone().any(|range| range.contains(&attribute.at))).collect())
    }

    /// Those of the struct or enumeration that the tokens define, and not of its `members`.
    pub(super) fn attributes_of_definition(&self, tokens: Tokens, members: Tokens) -> Stated<'a> {
        let found = self.ast.attributes_at(Tokens { start: tokens.start + 1, ..tokens }).iter();
        Stated(found.filter(|attribute| !members.contains(attribute.at)).collect())
    }

    /// The greatest alignment that they ask for.
    pub(super) fn stated_alignment(&mut self, stated: &Stated) -> Lowered<Option<u64>> {
        let mut most = None;
        for attribute in stated.0.iter().filter(|attribute| attribute.name == "aligned") {
            let first =
                self.unit.tokens[attribute.arguments.range()].first().map(|token| self.text(token.text));
            let bytes = match (attribute.value.map(|value| (value, &self.ast[value])), first) {
                (_, None) => LARGEST_ALIGNMENT.into(),
                (Some((_, &ast::Expr::AlignOf(Subject::Expr(value)))), Some("_Alignas"))
                | (Some((value, _)), _) => self.integer_constant(value)?,
                (None, _) => return unmodelled("this alignment"),
            };
            most = most.max(match u32::try_from(bytes) {
                Ok(0) => None,
                Ok(bytes) if bytes.is_power_of_two() => Some(bytes.into()),
                _ => return unmodelled("this alignment"),
            });
        }
        Ok(most)
    }

    /// The type of a variable, a member or a parameter that is declared as `ty` with these attributes.
    pub(super) fn attributed(&mut self, mut ty: CType, stated: &Stated) -> Lowered<CType> {
        stated.require_modelled()?;
        let mut core = &ty;
        while let Shape::Pointer(inner) | Shape::Array(inner, _) = &core.shape {
            core = inner;
        }
        if let (Shape::Function(_), Some(name)) =
            (&core.shape, OF_CALLS.split(' ').find(|name| stated.has(name)))
        {
            return unmodelled(format!("a function type that is `{name}`"));
        }
        for attribute in stated.0.iter().filter(|attribute| attribute.name == "mode") {
            let bits = match self.arguments_text(attribute.arguments).trim_matches('_') {
                "QI" | "byte" => Some(8),
                "HI" => Some(16),
                "SI" => Some(32),
                "DI" | "word" | "pointer" => Some(64),
                _ => None,
            };
            match (bits, &mut ty.shape) {
                (Some(wanted), Shape::Number(Scalar::Int { bits, .. })) => *bits = wanted,
                _ => return unmodelled("this `mode`"),
            }
        }
        // The blocks have no such type, so the whole file gives up the rule.
        self.program.dialect.any_types_alias |= stated.has("may_alias");
        Ok(ty)
    }

    /// Like [`Lowerer::attributed`], where an alignment is the type's own: in a `typedef` or a cast.
    pub(super) fn attributed_type(&mut self, ty: CType, stated: &Stated) -> Lowered<CType> {
        let alignment = self.stated_alignment(stated)?;
        Ok(self.attributed(ty, stated)?.qualified(Qualifiers { alignment, ..Qualifiers::default() }))
    }

    /// What a declaration at `position` says of a variable or a function, as the program records it.
    pub(super) fn recorded(&mut self, stated: &Stated, label: Option<Tokens>, position: u32) -> Attributes {
        let mut recorded = Attributes::new();
        for attribute in &stated.0 {
            if !matches!(&attribute.name[..], "gnu_inline" | "may_alias" | "mode" | "nonnull" | "packed") {
                recorded.insert(attribute.name.clone(), self.arguments_text(attribute.arguments));
            }
        }
        if let Ok(Ok(Some(bytes))) = self.tentatively(|this| this.stated_alignment(stated)) {
            recorded.insert("aligned".into(), bytes.to_string());
        }
        if let Some(label) = label {
            let strings = self.unit.tokens[label.range()].iter().map(|token| self.text(token.text));
            let text =
                strings.filter(|text| text.starts_with('"')).map(|text| text.trim_matches('"')).join("");
            recorded.insert("asm".into(), text);
        }
        if let Some(visibility) = self.pragmas.at(position).visibility {
            recorded.entry("visibility".into()).or_insert_with(|| visibility.into());
        }
        recorded
    }

    /// Adds what one declaration, or the definition, says of a function. Gives why that has no model.
    pub(super) fn describe_function(
        &mut self,
        id: FunctionId,
        declaration: &Declaration,
        declarator: &Declarator,
        specified: &Specified,
    ) -> Option<Gap> {
        let (stated, position) = (self.attributes_of(declaration, declarator), declarator.tokens.end);
        let mut recorded = self.recorded(&stated, declarator.label, position);
        if specified.never_returns {
            recorded.insert("noreturn".into(), String::new());
        }
        let targets = [
            recorded.remove("target").unwrap_or_default(),
            self.pragmas.at(position).target.replace('"', ""),
        ];
        self.add_to_list(id, "target", targets.iter().flat_map(|list| list.split(',')).map(str::to_owned));
        for attribute in stated.0.iter().filter(|attribute| attribute.name == "nonnull") {
            let (listed, signature) =
                (self.arguments_text(attribute.arguments), self.functions[id.index()].signature.clone());
            let pointers = signature.parameters.iter().flatten().positions(|ty| ty.pointee().is_some());
            let all = pointers.filter(|_| listed.is_empty()).map(|at| (at + 1).to_string());
            self.add_to_list(id, "nonnull", listed.split(',').map(str::to_owned).chain(all));
        }
        if let Some(Derived::Function { parameters, .. }) = declarator.derived.first() {
            let demanding =
                parameters.iter().positions(|&id| self.demands_extent(&self.ast[id].declarator.derived));
            self.add_to_list(
                id,
                "static",
                demanding.map(|at| (at + 1).to_string()).collect_vec().into_iter(),
            );
        }
        self.functions[id.index()].gnu_inline |= stated.has("gnu_inline");
        let (function, info) = (&mut self.program[id], &mut self.functions[id.index()]);
        if self.scopes.depth() == 0 || self.code.owner.is_some_and(|(owner, _)| owner == id) {
            let (inline, is_extern) = (specified.inline, specified.class == Class::Extern);
            // In C99 every declaration counts. In GNU C only the definition does, and `extern` means the opposite.
            if !info.gnu_inline {
                info.has_symbol |= !inline || is_extern;
            } else if self.code.owner.is_some() {
                info.has_symbol = !(inline && is_extern);
            }
        }
        // The system's headers rename standard functions to variants that mean the same.
        let is_own = declarator.name.is_some_and(|at| !self.unit.tokens[at as usize].system);
        let renamed = is_own && recorded.get("asm").is_some_and(|label| !label.contains(&function.name));
        function.attributes.extend(recorded);
        match stated.require_modelled() {
            Err(super::Stop::Unmodelled(gap)) => Some(gap),
            _ => renamed.then(|| Gap::new("a function with an `asm` label")),
        }
    }

    /// Is it a parameter `a[static n]`?
    pub(super) fn demands_extent(&self, derived: &[Derived]) -> bool {
        matches!(derived.first(), Some(Derived::Array(words, _)) if words.iter().any(|word| self.text(word.text) == "static"))
    }

    /// Is it weak and not defined, so that its address may be null?
    pub(super) fn may_be_absent(&self, name: Symbol, binding: &Binding) -> bool {
        let attributes = match *binding {
            Binding::Function(id) if !self.defined.contains(&name) => &self.program[id].attributes,
            Binding::Variable(var) if self.program[var].external => &self.program[var].attributes,
            _ => return false,
        };
        attributes.contains_key("weak") || self.pragmas.weak.iter().any(|weak| weak.0 == self.text(name))
    }

    /// Applies each `#pragma weak`, which may stand before or after the declaration.
    pub(super) fn weaken(&mut self) {
        for (name, other, span) in std::mem::take(&mut self.pragmas.weak) {
            if other.is_some() && !self.linked.contains_key(name) {
                _ = self.declare_function(name, Self::implicit_signature(), false, span);
            }
            let attributes = match self.linked.get(name).cloned() {
                Some(Binding::Function(id)) => &mut self.program[id].attributes,
                Some(Binding::Variable(var)) => {
                    self.program[var].constant = false;
                    &mut self.program[var].attributes
                }
                _ => continue,
            };
            attributes.insert("weak".into(), String::new());
            attributes.extend(other.map(|other| ("alias".into(), other.into())));
        }
    }

    /// What an alias stands for is open to other files under that name, even if it is `static`. So
    /// may be a function that assembly names.
    pub(super) fn export_aliased(&mut self) {
        let functions = self.program.functions.iter().map(|function| &function.attributes);
        let all = functions.chain(self.program.variables.iter().map(|variable| &variable.attributes));
        let names = all.flat_map(|attributes| ["alias", "ifunc"].map(|name| attributes.get(name))).flatten();
        let tokens = &self.unit.tokens;
        let is_asm = |token: &crate::c::token::Token| {
            token.kind == Kind::Name && matches!(self.text(token.text), "asm" | "__asm" | "__asm__")
        };
        let groups = tokens.iter().positions(is_asm).filter_map(|at| {
            let open = at + tokens[at..].iter().position(|token| token.kind != Kind::Name)?;
            Some(&tokens[open..closing(tokens, open)?])
        });
        let texts =
            groups.flatten().filter(|token| token.kind == Kind::String).map(|token| self.text(token.text));
        let words = texts.flat_map(|text| text.split(|c: char| !c.is_alphanumeric() && c != '_'));
        let in_assembly = words.filter(|word| matches!(self.linked.get(word), Some(Binding::Function(_))));
        for target in names
            .map(String::as_str)
            .chain(in_assembly)
            .filter_map(|name| self.linked.get(name).cloned())
            .collect_vec()
        {
            match target {
                Binding::Function(id) => {
                    (self.program[id].exported, self.functions[id.index()].has_symbol) = (true, true)
                }
                Binding::Variable(var) => self.program[var].storage = Storage::Global { exported: true },
                _ => {}
            }
        }
    }

    /// Adds to an attribute whose arguments are a set.
    fn add_to_list(&mut self, id: FunctionId, name: &str, more: impl Iterator<Item = String>) {
        let attributes = &mut self.program[id].attributes;
        let before = attributes.remove(name).unwrap_or_default();
        let all = before.split(',').map(str::to_owned).chain(more).filter(|item| !item.is_empty());
        let list = all.sorted().dedup().join(",");
        attributes.extend((!list.is_empty()).then(|| (name.into(), list)));
    }

    fn arguments_text(&self, arguments: Tokens) -> String {
        let words = self.unit.tokens[arguments.range()].iter().map(|token| self.unit.names.spelling(token));
        words.map(|word| word.trim_matches('"')).collect()
    }
}
