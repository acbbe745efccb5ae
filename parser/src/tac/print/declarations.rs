//! Writes variables, structs and prototypes with the names and types that the source gives them.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use presv_ir::{
    Expr, ExprKind, Field, Function, FunctionId, Program, Scalar, Step, Storage, Struct, StructId, Type,
    VarId, Variable,
};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{InPlace, Printer, quoted};
use crate::tac::syntax::{escaped, unversioned};

/// Gives out names that read back as they are, and each only once.
#[derive(Default)]
pub(super) struct Namer {
    /// For each name that is taken, how often it has been asked for.
    copies: FxHashMap<String, usize>,
}

impl Namer {
    fn fresh(&mut self, name: String) -> String {
        let copy = self.copies.entry(name.clone()).or_default();
        *copy += 1;
        match *copy {
            1 => name,
            copy => self.fresh(format!("{name}.{copy}")),
        }
    }
}

impl Printer<'_> {
    /// Names all that outlives a call. That depends on the source alone, so every function agrees.
    /// A local may then hide any of it but what is `used`.
    pub(super) fn name_statics(&mut self, used: &BTreeSet<VarId>, callees: &BTreeSet<FunctionId>) {
        let (source, mut namer) = (self.source, Namer::default());
        for var in source.var_ids().filter(|&var| source[var].is_static()) {
            let name = match source[var].storage {
                Storage::Static(owner) => {
                    format!("{}.{}", escaped(&source[owner].name), escaped(&source[var].name))
                }
                _ => escaped(&source[var].name),
            };
            self.names.insert(var, namer.fresh(name));
        }
        let taken = used.iter().filter_map(|var| self.names.get(var).cloned());
        let taken = taken.chain(callees.iter().map(|&callee| escaped(&source[callee].name)));
        self.namer.copies = taken.map(|name| (name, 1)).collect();
    }

    pub(super) fn name_local(&mut self, var: VarId) {
        let variable = &self.program[var];
        let plain = variable.name.replace(|c: char| !c.is_alphanumeric() && c != '$', "_");
        let is_version = unversioned(&plain).is_some_and(|base| !base.is_empty());
        let name =
            match variable.storage == Storage::Temporary && variable.ty.scalar().is_some() && !is_version {
                true => self.temporary(),
                false => self.namer.fresh(escaped(&plain)),
            };
        self.names.insert(var, name);
    }

    pub(super) fn declaration(&mut self, var: VarId, variable: &Variable) -> String {
        let is_parameter = variable.storage == Storage::Parameter;
        let ty = match &variable.ty {
            Type::Pointer(element) if is_parameter && is_sized(self.source, element) => Type::Array {
                element: element.clone(),
                extent: variable.declared_extent.clone().map(Box::new),
            },
            ty => ty.clone(),
        };
        let is_constant = match &variable.ty {
            Type::Pointer(to) => variable.points_to_constant && !matches!(to.innermost(), Type::Pointer(_)),
            ty => variable.constant && variable.is_static() && !matches!(ty.innermost(), Type::Pointer(_)),
        };
        let words = [
            (matches!(variable.storage, Storage::Global { exported: false } | Storage::Static(_)), "static "),
            (variable.storage == Storage::Size, "symbolic "),
            (variable.external || !has_plain_initialiser(variable), "extern "),
            (variable.by_value, "by_value "),
            (variable.restrict && variable.storage != Storage::Local, "restrict "),
            (is_constant && has_plain_initialiser(variable), "const "),
        ];
        let words = words.iter().filter(|(applies, _)| *applies).map(|(_, word)| word).join("");
        let text = words + &self.declarator(&ty, &self.name(var));
        let cells = variable.initialiser.iter().map(|(path, value)| (&path[..], value)).collect_vec();
        match cells.is_empty() || !has_plain_initialiser(variable) {
            true => text,
            false => format!("{text} = {}", self.initialiser(&cells)),
        }
    }

    /// A header without its parameters.
    pub(super) fn head(&mut self, function: &Function) -> String {
        let marks = function.attributes.iter().filter(|(_, arguments)| arguments.is_empty());
        let marks = marks.map(|(name, _)| format!("__{name}__ ")).join("");
        let linkage = if function.exported { "" } else { "static " };
        format!("{linkage}{marks}{}", self.declarator(&function.result, &escaped(&function.name)))
    }

    /// The definitions of the types that have been written so far, and of those that they name.
    pub(super) fn definitions(&mut self) -> Vec<String> {
        let (mut lines, mut done) = (Vec::new(), FxHashSet::default());
        while let Some(ty) = self.types.pop() {
            if !done.insert(ty.clone()) {
                continue;
            }
            let name = self.declarator(&ty, "").trim_end().to_owned();
            self.types.pop();
            lines.push(match ty {
                Type::Opaque { name: text, size } => {
                    format!("{name} {} size {size};", quoted(text.as_bytes()))
                }
                Type::Struct(id) => name + &self.members(id),
                _ => continue,
            });
        }
        lines.into_iter().sorted().collect()
    }

    /// What follows the tag in a struct's definition.
    fn members(&mut self, id: StructId) -> String {
        let record = &self.source.structs[id.index()];
        let Some(size) = record.size else { return ";".to_owned() };
        let member = |field: &Field| {
            let name = if escaped(&field.name) == field.name {
                field.name.clone()
            } else {
                quoted(field.name.as_bytes())
            };
            let restrict = if field.restrict { "restrict " } else { "" };
            format!("{restrict}{} @ {}; ", self.declarator(&field.ty, &name), field.offset)
        };
        format!(" size {size} align {} {{ {}}};", record.alignment, record.fields.iter().map(member).join(""))
    }

    /// As GCC writes one: `double[8] * rows[2]` is an array of two pointers to arrays of eight.
    fn declarator(&mut self, ty: &Type, name: &str) -> String {
        let extent =
            |extent: Option<&Expr>| extent.map(|extent| self.value(extent, InPlace)).unwrap_or_default();
        let extents = ty.extents().into_iter().map(extent).map(|extent| format!("[{extent}]")).join("");
        let base = match ty.innermost() {
            Type::Pointer(pointee) => self.declarator(pointee, "").trim_end().replace(" [", "[") + " *",
            named @ (Type::Struct(_) | Type::Opaque { .. }) => {
                self.types.push(named.clone());
                tag(self.source, named)
            }
            other => self.source.show_type(other),
        };
        format!("{base} {name}{extents}")
    }

    fn initialiser(&mut self, cells: &[(&[Step], &Expr)]) -> String {
        let mut rows = BTreeMap::<i128, Vec<_>>::new();
        for &(path, value) in cells.iter().rev() {
            let (at, rest) = match path {
                [Step::Index(first), rest @ ..] => (first.as_integer().unwrap_or(0), rest),
                [Step::Field(position), rest @ ..] => ((*position).into(), rest),
                [] => return self.value(value, InPlace),
            };
            rows.entry(at).or_default().insert(0, (rest, value));
        }
        let is_number = |(path, value): &(&[Step], &Expr)| {
            matches!(path, [Step::Index(_)]) && value.ty != Scalar::Pointer
        };
        let empty = if cells.iter().all(is_number) { "0" } else { "{}" };
        let row = |at| rows.get(&at).map_or_else(|| empty.to_owned(), |cells| self.initialiser(cells));
        format!("{{{}}}", (0..=rows.keys().last().copied().unwrap_or(-1)).map(row).join(", "))
    }
}

/// Are its initial values all constants, strings and addresses of variables?
pub(super) fn has_plain_initialiser(variable: &Variable) -> bool {
    let is_plain =
        |value: &Expr| matches!(value.kind, ExprKind::Const(_) | ExprKind::Text(_) | ExprKind::Address(_));
    variable.initialiser.iter().all(|(_, value)| is_plain(value))
}

/// Can it be the element of an array?
fn is_sized(program: &Program, ty: &Type) -> bool {
    ty.extents().iter().all(Option::is_some)
        && match ty.innermost() {
            Type::Struct(id) => program.structs[id.index()].size.is_some(),
            inner => inner.scalar().is_some(),
        }
}

/// How a struct, a union or an opaque type is named.
fn tag<'p>(program: &'p Program, ty: &Type) -> String {
    let word = |text: &str| escaped(&text.replace(|c: char| !c.is_alphanumeric(), "_"));
    match ty {
        Type::Struct(id) => {
            let record = &program.structs[id.index()];
            let last_word = |record: &'p Struct| record.name.as_deref()?.rsplit(' ').next();
            let tag = last_word(record);
            let is_first =
                tag.is_some() && program.structs[..id.index()].iter().all(|other| last_word(other) != tag);
            let number = if is_first { String::new() } else { format!(".{}", id.index()) };
            format!(
                "{} {}{number}",
                if record.is_union { "union" } else { "struct" },
                word(tag.unwrap_or("unnamed"))
            )
        }
        _ => format!("opaque {}", word(&program.show_type(ty))),
    }
}
