//! What a step did, line by line, for a schedule that is being explained.

use std::collections::VecDeque;

use indexmap::IndexMap;
use presv_ir::{Pointer, Program, Scalar, Span, Storage, Type, Value};

use super::access::Access;
use super::objects::{Object, Objects};
use super::run::Run;
use super::storage::Datum;
use super::thread::Op;

/// A step keeps this many lines from its start, and as many from its end.
const KEPT_LINES: usize = 24;
/// A line, or the gap in a long step, keeps this many changes.
pub(crate) const KEPT_CHANGES: usize = 16;

#[derive(Default)]
pub(crate) struct Log {
    pub first: Vec<Entry>,
    /// The number of lines between `first` and `last`, and their changes.
    pub skipped: (usize, Changes),
    pub last: VecDeque<Entry>,
    /// The plain accesses, each byte's first read and first write.
    pub accesses: Vec<(Access, Span)>,
}

/// By name: the new value, and whether the variable is the thread's own.
pub(crate) type Changes = IndexMap<String, (String, bool)>;

pub(crate) struct Entry {
    pub span: Span,
    pub changes: Changes,
}

impl Log {
    fn entry(&mut self, span: Span) -> Option<&mut Entry> {
        if self
            .last
            .back()
            .or(self.first.last())
            .is_none_or(|entry| entry.span != span || !entry.changes.is_empty())
        {
            let entry = Entry { span, changes: Changes::default() };
            if self.first.len() < KEPT_LINES { self.first.push(entry) } else { self.last.push_back(entry) }
        }
        if self.last.len() > KEPT_LINES {
            let changes = self.last.pop_front().map(|entry| entry.changes).unwrap_or_default();
            self.skipped.0 += 1;
            merge(&mut self.skipped.1, changes);
        }
        self.last.back_mut().or(self.first.last_mut())
    }
}

/// Adds later changes, as far as there is room.
pub(crate) fn merge(changes: &mut Changes, later: Changes) {
    for (name, value) in later {
        if changes.len() < KEPT_CHANGES || changes.contains_key(&name) {
            changes.insert(name, value);
        }
    }
}

impl Run<'_, '_> {
    pub fn log_line(&mut self) {
        if let Some(log) = self.world.log.as_mut().filter(|_| self.local.op != Op::Start) {
            log.entry(self.code.line(self.pc).span);
        }
    }

    #[inline]
    pub fn log_change(&mut self, at: Pointer, datum: Datum, ty: Scalar) {
        if self.world.log.is_some() {
            self.record_change(at, datum, ty);
        }
    }

    #[cold]
    fn record_change(&mut self, at: Pointer, datum: Datum, ty: Scalar) {
        let (program, objects) = (self.code.program, &self.world.objects);
        let var = objects.variable(at.object);
        if var.is_some_and(|var| program[var].storage == Storage::Temporary) {
            return;
        }
        let name =
            cell_name(program, objects, at).unwrap_or_else(|| program.locate(self.span).text().to_owned());
        let value = if datum.unknown { "?".to_owned() } else { show(program, objects, datum.value, ty) };
        let own = Objects::stack_variable(at.object).is_some();
        if let Some(entry) = self.world.log.as_mut().and_then(|log| log.entry(self.code.line(self.pc).span)) {
            entry.changes.insert(name, (value, own));
        }
    }
}

pub(crate) fn show(program: &Program, objects: &Objects, value: Value, ty: Scalar) -> String {
    let Value::Pointer(at @ Pointer { object: 1.., offset }) = value else { return value.show(ty) };
    match objects.get(at.object) {
        Object::Function(function) => program[*function].name.clone(),
        Object::Text(text) => format!("\"{}\"", text.escape_ascii()),
        Object::Heap { thread, number, .. } if offset == 0 => format!("block {thread}.{number}"),
        Object::Heap { thread, number, .. } => format!("block {thread}.{number} + {offset}"),
        _ => format!("&{}", cell_name(program, objects, at).unwrap_or_default()),
    }
}

/// How the source names the part of a variable that starts at a byte.
pub(crate) fn cell_name(program: &Program, objects: &Objects, at: Pointer) -> Option<String> {
    let variable = &program[objects.variable(at.object)?];
    let (mut name, mut ty, mut offset) = (variable.name.clone(), &variable.ty, at.offset.max(0) as u64);
    loop {
        match ty {
            Type::Array { element, .. } => {
                let size = element.size(program).filter(|&size| size > 0)?;
                name += &format!("[{}]", offset / size);
                (ty, offset) = (element, offset % size);
            }
            Type::Struct(id) => {
                let field =
                    program.structs[id.index()].fields.iter().rfind(|field| field.offset <= offset)?;
                name += &format!(".{}", field.name);
                (ty, offset) = (&field.ty, offset - field.offset);
            }
            _ => return Some(name),
        }
    }
}
