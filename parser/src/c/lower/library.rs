//! What the library's headers do not say: which of its types only it may look into, and the types
//! that the compiler gives to its functions when nothing has declared them.

use presv_ir::library::{self, MathFunction};

use super::Lowerer;
use super::scope::Binding;
use super::specifier::basic_type;
use super::types::{CType, Shape, Signature};
use crate::c::token::Symbol;

/// Lines of `name name ...: result(parameters)`, for the functions that GCC and Clang have built in.
const BUILT_IN: &str = include_str!("builtins.txt");

impl Lowerer<'_> {
    /// Declares a typedef of a stream or a lock as opaque, and tells whether it was one. It is not if
    /// the struct is the user's own, which its names tell: those of the library are reserved.
    pub(super) fn declare_opaque(&mut self, symbol: Symbol, ty: &CType) -> bool {
        let name = self.text(symbol);
        let (true, Shape::Record(id)) = (library::is_opaque_type(name), &ty.shape) else { return false };
        let record = &self.program.structs[id.index()];
        let is_reserved = match &record.fields[..] {
            [] => record.name.as_ref().is_some_and(|tag| tag.contains(" _")),
            fields => fields.iter().all(|field| field.name.starts_with('_')),
        };
        let ends =
            record.fields.iter().filter_map(|field| Some(field.offset + field.ty.size(&self.program)?));
        if is_reserved {
            self.scopes
                .bind(symbol, Binding::Type(CType::opaque(name, record.size.or(ends.max()).unwrap_or(0))));
        }
        is_reserved
    }
}

/// The type of `__builtin_NAME`, which a call of `NAME` without a declaration has too.
pub(super) fn built_in_signature(name: &str) -> Option<Signature> {
    if let Some(math) = library::math_function(name) {
        return Some(math_signature(&math));
    }
    let mut lines = BUILT_IN.lines().filter_map(|line| line.split_once(": "));
    let (_, text) = lines.find(|(names, _)| names.split(' ').any(|other| other == name))?;
    let (result, list) = text.trim_end_matches(')').split_once('(')?;
    let parameters = list.split(", ").filter(|part| !matches!(*part, "" | "...")).map(type_named).collect();
    Some(Signature { result: type_named(result)?, parameters, variadic: list.ends_with("...") })
}

pub(super) fn math_signature(math: &MathFunction) -> Signature {
    let parameters = Some(math.parameters.iter().copied().map(CType::number).collect());
    Signature { result: CType::number(math.result), parameters, variadic: false }
}

fn type_named(text: &str) -> Option<CType> {
    match text.strip_suffix('*') {
        Some(pointee) => type_named(pointee).map(CType::pointer),
        None => basic_type(&text.split(' ').collect::<Vec<_>>(), presv_ir::Scalar::CHAR),
    }
}
