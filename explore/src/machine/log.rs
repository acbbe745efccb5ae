//! What a step did, line by line, for a schedule that is being explained.

use std::collections::VecDeque;

use indexmap::IndexMap;
use presv_exec::{Code, Datum};
use presv_ir::{Pointer, Program, Scalar, Span, Storage, Type, Value, VarId};

use super::access::Access;
use super::objects::{Object, Objects};
use super::run::Run;
use super::thread::Op;
use crate::outline::Home;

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
            log.entry(self.outline.line(self.pc).span);
        }
    }

    /// A variable of the innermost frame, or a static one, has just been assigned.
    pub fn log_variable(&mut self, var: VarId) {
        let (code, variable) = (&self.outline.code, &self.outline.program[var]);
        let thread = self.local.thread.as_ref().filter(|_| self.world.log.is_some());
        let Some((thread, ty)) = thread.zip(variable.ty.scalar()) else { return };
        if let Some(datum) = thread.datum(code, &self.world.memory, var) {
            self.log_change(Some(var), variable.name.clone(), datum, ty);
        }
    }

    /// A value has just been stored.
    pub fn log_cell(&mut self, at: Pointer, ty: Scalar) {
        let (program, world) = (self.outline.program, &self.world);
        let Some(value) = world.log.as_ref().and_then(|_| world.memory.peek(at, ty)) else { return };
        let name = cell_name(program, &world.objects, at);
        let name = name.unwrap_or_else(|| program.locate(self.span()).text().to_owned());
        let datum = Datum { value, taint: world.memory.taint(at, ty.size()) };
        self.log_change(world.objects.variable(at.object), name, datum, ty);
    }

    fn log_change(&mut self, var: Option<VarId>, name: String, datum: Datum, ty: Scalar) {
        let outline = self.outline;
        if var.is_some_and(|var| outline.program[var].storage == Storage::Temporary) {
            return;
        }
        let value = match datum.is_tainted() {
            true => "?".to_owned(),
            false => show(&outline.code, &self.world.objects, datum.value, ty),
        };
        let own =
            var.is_some_and(|var| matches!(outline.homes[var.index()], Home::Register(_) | Home::Stack));
        if let Some(entry) = self.world.log.as_mut().and_then(|log| log.entry(outline.line(self.pc).span)) {
            entry.changes.insert(name, (value, own));
        }
    }
}

pub(crate) fn show(code: &Code, objects: &Objects, value: Value, ty: Scalar) -> String {
    let Value::Pointer(at @ Pointer { object: 1.., offset }) = value else { return value.show(ty) };
    match (objects.get(at.object), code.function_at(at), code.text(at.object)) {
        (_, Some(function), _) => code.program()[function].name.clone(),
        (.., Some(text)) => format!("\"{}\"", text.escape_ascii()),
        (Object::Heap { thread, number, .. }, ..) if offset == 0 => format!("block {thread}.{number}"),
        (Object::Heap { thread, number, .. }, ..) => format!("block {thread}.{number} + {offset}"),
        _ => format!("&{}", cell_name(code.program(), objects, at).unwrap_or_default()),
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
