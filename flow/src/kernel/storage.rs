//! Splits each variable into plain arrays: one for each arithmetic leaf that it holds or reaches.
//!
//! Subscripts and pointers on the way to a leaf become its dimensions, so `p[i].row[j]` is cell
//! `[i][j]` of `p.row`. A variable with no struct in it keeps its id.

use presv_ir::{Expr, Program, Scalar, Step, Storage, StructId, Type, VarId, Variable};
use rustc_hash::FxHashMap;

use crate::file::File;
use crate::overlap::View;

/// A struct with more leaves than this has no model.
const MOST_PARTS: usize = 1024;

#[derive(Debug, Default)]
pub(super) struct Layout {
    roots: FxHashMap<VarId, Root>,
    origins: FxHashMap<VarId, Origin>,
    /// How many variables there were before splitting; later ones are their own only part.
    sources: Option<usize>,
}

#[derive(Debug)]
struct Root {
    /// The type with every pointer that is followed turned into an array.
    shape: Type,
    parts: Vec<Part>,
}

#[derive(Debug)]
struct Part {
    fields: Vec<u32>,
    var: VarId,
}

/// Where the cells of one array of a kernel lie in the source.
#[derive(Clone, Debug)]
pub struct Origin {
    /// The variable of the source that holds or reaches them.
    pub root: VarId,
    pub view: View,
    pub is_behind_pointer: bool,
    /// Can a pointer other than those on the way from `root` lead to them?
    pub is_addressable: bool,
    /// Is the last pointer on the way declared `restrict`?
    pub is_restricted: bool,
    /// If a stored pointer is on the way, the number of subscripts that choose the last one.
    pub row_subscripts: Option<usize>,
}

#[derive(Clone)]
struct Leaf {
    name: String,
    fields: Vec<u32>,
    extents: Vec<Option<Box<Expr>>>,
    scalar: Scalar,
    origin: Origin,
    /// Is the next pointer on the way declared `restrict`?
    restricts_next: bool,
}

impl Layout {
    /// Splits all variables. Pointers are followed only from `parameters` and static variables:
    /// a local pointer is a position in one of those, not storage.
    pub(super) fn new(file: &File, program: &mut Program, parameters: &[VarId]) -> Layout {
        let mut layout = Layout { sources: Some(program.variables.len()), ..Layout::default() };
        for var in program.var_ids() {
            let source = program[var].clone();
            let is_input = source.is_static() || parameters.contains(&var);
            let shape = match &source.ty {
                Type::Pointer(_) if !is_input => continue,
                Type::Pointer(element) => Type::Array {
                    element: element.clone(),
                    extent: source.declared_extent.clone().map(Box::new),
                },
                other => other.clone(),
            };
            let mut search =
                Search { program, follow_pointers: is_input, enclosing: Vec::new(), leaves: Vec::new() };
            let is_pointer = matches!(source.ty, Type::Pointer(_));
            let origin = Origin {
                root: var,
                view: View::start(is_pointer),
                is_behind_pointer: is_pointer && !source.by_value,
                is_addressable: !source.by_value
                    && (is_pointer || !source.is_static() || (file.is_addressable(var) && !source.constant)),
                is_restricted: is_pointer && source.restrict,
                row_subscripts: None,
            };
            let (name, restricts_next) = (source.name.clone(), !is_pointer && source.restrict);
            let (fields, extents) = Default::default();
            let start = Leaf { name, fields, extents, scalar: Scalar::INT, origin, restricts_next };
            search.descend(&shape, start);
            let leaves = search.leaves;
            if !leaves.is_empty() && leaves.len() <= MOST_PARTS {
                let origins: Vec<_> = leaves.iter().map(|leaf| leaf.origin.clone()).collect();
                let parts: Vec<_> =
                    leaves.into_iter().map(|leaf| leaf.into_part(program, var, &source)).collect();
                layout.origins.extend(parts.iter().map(|part| part.var).zip(origins));
                layout.roots.insert(var, Root { shape, parts });
            }
        }
        layout
    }

    pub(super) fn parts(&self, var: VarId) -> Vec<VarId> {
        match self.roots.get(&var) {
            Some(root) => root.parts.iter().map(|part| part.var).collect(),
            None if var.index() >= self.sources.unwrap_or(0) => vec![var],
            None => Vec::new(),
        }
    }

    /// The type of what a variable holds or, for a pointer, of the array that it points into.
    pub(super) fn shape(&self, var: VarId) -> Option<&Type> {
        self.roots.get(&var).map(|root| &root.shape)
    }

    /// The array that holds the leaf reached through these fields.
    pub(super) fn part(&self, var: VarId, fields: &[u32]) -> Option<VarId> {
        self.roots.get(&var)?.parts.iter().find(|part| part.fields == fields).map(|part| part.var)
    }

    /// Was nothing split, because pointers stayed?
    pub(super) fn is_flat(&self) -> bool {
        self.sources.is_none()
    }

    pub(super) fn follows_stored_pointer(&self, program: &Program, root: VarId, path: &[Step]) -> bool {
        let mut current = self.shape(root);
        path.iter().any(|step| {
            let is_pointer = matches!(current, Some(Type::Pointer(_)));
            current = match (current, step) {
                (Some(Type::Array { element, .. }), _) => Some(element),
                (Some(Type::Struct(id)), Step::Field(field)) => {
                    program.structs[id.index()].fields.get(*field as usize).map(|it| &it.ty)
                }
                _ => None,
            };
            is_pointer
        })
    }

    pub(super) fn origin(&self, part: VarId) -> Option<&Origin> {
        self.origins.get(&part)
    }

    pub(super) fn has_row_pointers(&self, part: VarId) -> bool {
        self.origin(part).is_some_and(|origin| origin.row_subscripts.is_some())
    }
}

impl Leaf {
    fn into_part(self, program: &mut Program, root: VarId, source: &Variable) -> Part {
        let wrap = |element, extent| Type::Array { element: Box::new(element), extent };
        let ty = self.extents.into_iter().rev().fold(Type::Scalar(self.scalar), wrap);
        let mut variable = Variable::new(self.name, ty, source.storage, source.span);
        variable.declared_extent.clone_from(&source.declared_extent);
        let var = if self.fields.is_empty() {
            // A constant pointer does not make its cells constant, and its initialiser is not theirs.
            if !matches!(source.ty.innermost(), Type::Pointer(_)) {
                variable.constant = source.constant;
                variable.initialiser.clone_from(&source.initialiser);
            }
            program[root] = variable;
            root
        } else {
            if source.storage == Storage::Temporary {
                variable.storage = Storage::Local;
            }
            program.add_variable(variable)
        };
        Part { fields: self.fields, var }
    }
}

struct Search<'a> {
    program: &'a Program,
    follow_pointers: bool,
    enclosing: Vec<StructId>,
    leaves: Vec<Leaf>,
}

impl Search<'_> {
    fn descend(&mut self, ty: &Type, mut leaf: Leaf) {
        const DEEPEST_STRUCT: usize = 6;
        match ty {
            _ if self.leaves.len() > MOST_PARTS => {}
            &Type::Scalar(scalar) => {
                leaf.origin.view = leaf.origin.view.ending_in(self.program, scalar);
                self.leaves.push(Leaf { scalar, ..leaf });
            }
            Type::Array { element, extent } => {
                leaf.extents.push(extent.clone());
                self.descend(element, leaf);
            }
            Type::Pointer(element) if self.follow_pointers => {
                leaf.origin = Origin {
                    root: leaf.origin.root,
                    view: View::start(true),
                    is_behind_pointer: true,
                    is_addressable: true,
                    is_restricted: std::mem::take(&mut leaf.restricts_next),
                    row_subscripts: Some(leaf.extents.len()),
                };
                leaf.extents.push(None);
                self.descend(element, leaf);
            }
            // The fields of a union overlap, and a linked structure has no end.
            Type::Struct(id) if !self.enclosing.contains(id) && self.enclosing.len() < DEEPEST_STRUCT => {
                let definition = &self.program.structs[id.index()];
                self.enclosing.push(*id);
                for (position, field) in definition.fields.iter().enumerate().filter(|_| !definition.is_union)
                {
                    let mut inner = leaf.clone();
                    inner.origin.view = inner.origin.view.member(self.program, *id, position);
                    inner.restricts_next = field.restrict;
                    inner.name = format!("{}.{}", leaf.name, field.name);
                    inner.fields.push(position as u32);
                    self.descend(&field.ty, inner);
                }
                self.enclosing.pop();
            }
            _ => {}
        }
    }
}
