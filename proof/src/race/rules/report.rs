//! Says why a proof failed, and at which sizes to look.

use itertools::Itertools;
use presv_flow::access::{Access, ObjectId, ObjectKind, Origin};
use presv_ir::{ConstructKind, Explanation, Value};
use presv_logic::affine::Symbol;

use super::Checker;
use crate::problem::{Cause, Hint, Stuck};
use crate::race::oracle::Witness;

impl Checker<'_> {
    /// How a message names what an access touches.
    pub fn subject_of(&self, access: &Access) -> String {
        let at = self.program.locate(access.span);
        let is_in_name = |letter: char| letter.is_alphanumeric() || letter == '_';
        let pointer = at.text().split(|letter| !is_in_name(letter)).find(|word| !word.is_empty());
        match (access.named, pointer) {
            (Some(var), _) => format!("`{}`", self.program[var].name),
            (None, Some(name)) if access.ty.is_some() => format!("`{name}`"),
            _ => self.name_of(access.address.object),
        }
    }

    pub(super) fn name_of(&self, object: ObjectId) -> String {
        let var = self.list.objects.variable(object);
        var.map_or_else(|| "storage".to_owned(), |var| format!("`{}`", self.program[var].name))
    }

    /// A fault of one access in a construct.
    pub(super) fn fault(&self, cause: Cause, id: usize, access: &Access, message: &str) -> Stuck {
        let directive = self.program.locate(self.list.instances[id].construct.span);
        let why = Explanation::new(message).label(self.program.locate(access.span), "here");
        Stuck::new(cause, why.label(directive, "in this construct"))
    }

    pub(super) fn conflict(
        &self,
        owner: usize,
        write: &Access,
        other: &Access,
        witness: &Witness,
        note: &str,
    ) -> Stuck {
        let construct = &self.list.instances[owner].construct;
        let who = match construct.kind {
            ConstructKind::Simd { .. } | ConstructKind::Ivdep => "iterations",
            _ => "threads",
        };
        let is_call = self.list.objects[write.address.object].kind == ObjectKind::World;
        let (message, first, second) = match (is_call, other.writes) {
            (true, _) => (format!("two {who} may call functions with effects"), "called here", "and here"),
            (_, true) => {
                (format!("two {who} may write {}", self.subject_of(write)), "written here", "and here")
            }
            (_, false) => (
                format!("two {who} may write and read {}", self.subject_of(write)),
                "written here",
                "read here",
            ),
        };
        let mut why = Explanation::new(message).label(self.program.locate(write.span), first);
        if other.span != write.span {
            why = why.label(self.program.locate(other.span), second);
        }
        why = why.label(self.program.locate(construct.span), format!("these {who} run together"));
        why.notes.extend((!note.is_empty()).then(|| note.to_owned()));
        if witness.point.is_none() {
            why = why.note("their subscripts and bounds were too involved to compare");
        }
        self.with_hints(Stuck::new(Cause::Race, why), witness)
    }

    /// Adds the smallest inputs that meet a witness's conditions.
    pub(super) fn with_hints(&self, mut stuck: Stuck, witness: &Witness) -> Stuck {
        let Some(point) = self.oracle.smallest(witness) else { return stuck };
        let (mut hint, symbols) = (Hint::default(), &self.list.symbols);
        let chosen = witness
            .system
            .inputs()
            .iter()
            .map(|&(input, column)| (input, point.get(&column.into())))
            .collect::<Vec<_>>();
        for &(symbol, value) in &chosen {
            if let Origin::Input(var) = symbols[symbol].origin {
                hint.scalars.extend(self.program[var].ty.scalar().map(|ty| (var, Value::wrapped(value, ty))));
            }
        }
        let size = |&(symbol, value): &(Symbol, i128)| match symbols[symbol].origin {
            Origin::Input(var) => Some(format!("{} = {value}", self.program[var].name)),
            _ => None,
        };
        let sizes = chosen.iter().filter_map(size).join(", ");
        stuck.why.notes.extend((!sizes.is_empty()).then(|| format!("the proof fails when {sizes}")));
        let last =
            chosen.iter().map(|choice| choice.0).filter(|symbol| self.list.delivered.contains(symbol)).max();
        for &symbol in self.list.delivered.iter().filter(|&&symbol| Some(symbol) <= last) {
            if let Origin::Delivered(ty) = symbols[symbol].origin {
                let value = chosen.iter().find(|choice| choice.0 == symbol).map_or(1, |choice| choice.1);
                hint.delivered.push(Value::wrapped(value, ty));
            }
        }
        stuck.hints.extend((hint != Hint::default()).then_some(hint));
        stuck
    }
}
