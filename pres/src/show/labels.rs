//! The text of variables and instructions.

use std::cell::RefCell;

use itertools::Itertools;
use presv_flow::kernel::Kernel;
use presv_ir::{
    Callee, ConstructKind, Expr, FunctionId, Instr, InstrKind, Location, Marker, Program, Span, Terminator,
    VarId,
};
use rustc_hash::FxHashMap;
use serde::Serialize;

use super::outline::{self, Part};
use super::spelling::{show_type, spell_out};
use crate::{Action, Holds, RegionStep};

/// Names the variables of one function. Namesakes become `i`, `i.2` and so on, as they are met.
pub struct Labels<'a> {
    program: &'a Program,
    function: FunctionId,
    namesakes: RefCell<FxHashMap<&'a str, FxHashMap<VarId, usize>>>,
}

/// A guard or an action.
#[derive(Clone, Debug, Serialize)]
pub struct Code {
    pub text: String,
    pub at: Location,
    /// For an affine region: its distinct stores to arrays.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub region: Vec<String>,
    /// For an affine region or a fold: its loops and statements, as a few indented lines.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub outline: Vec<String>,
}

impl<'a> Labels<'a> {
    pub fn new(program: &'a Program, function: FunctionId) -> Labels<'a> {
        let labels = Labels { program, function, namesakes: RefCell::default() };
        program[function].parameters.iter().for_each(|&var| drop(labels.name(var)));
        labels
    }

    pub fn name(&self, var: VarId) -> String {
        let (name, mut namesakes) = (&self.program[var].name, self.namesakes.borrow_mut());
        let namesakes = namesakes.entry(name).or_default();
        let next = namesakes.len() + 1;
        match *namesakes.entry(var).or_insert(next) {
            1 => name.clone(),
            number => format!("{name}.{number}"),
        }
    }

    pub fn holds(&self, holds: Holds) -> String {
        match holds {
            Holds::Var(var) => self.name(var),
            Holds::Effects => "(calls)".to_owned(),
            Holds::Control => "(control)".to_owned(),
        }
    }

    /// Code that no text stands for is put at its function's name.
    pub fn locate(&self, span: Span) -> Location {
        self.program.locate(if span.start < span.end { span } else { self.program[self.function].span })
    }

    /// With these names in its extents.
    pub fn type_of(&self, var: VarId) -> String {
        let ty = &self.program[var].ty;
        let extents = ty
            .extents()
            .into_iter()
            .map(|it| format!("[{}]", it.map(|it| self.expr(it)).unwrap_or_default()));
        self.program.show_type(ty.innermost()) + &extents.collect::<String>()
    }

    pub fn guard(&self, guard: &Expr, span: Span) -> Code {
        self.code(self.expr(guard), span)
    }

    pub fn condition(&self, condition: &Expr, span: Span) -> Code {
        self.code(format!("if ({})", self.expr(condition)), span)
    }

    pub fn action(&self, action: &Action) -> Code {
        match action {
            Action::Instr(instr) => self.instr(instr),
            Action::Region(step) => self.region(step),
        }
    }

    pub fn instr(&self, instr: &Instr) -> Code {
        let text = match &instr.kind {
            InstrKind::Assign { place, value } => {
                let mut place = place.clone();
                place.for_each_operand_mut(&mut spell_out);
                format!(
                    "{} = {}",
                    self.program.show_place_with(&place, &|var| self.name(var)),
                    self.expr(value)
                )
            }
            InstrKind::Call { result, callee, arguments } => {
                let result = result.map(|var| self.name(var) + " = ").unwrap_or_default();
                let callee = match callee {
                    Callee::Function(id) => self.program[*id].name.clone(),
                    Callee::Pointer(pointer) => format!("(*{})", self.expr(pointer)),
                };
                let mut arguments = arguments.clone();
                arguments.iter_mut().for_each(show_type);
                format!(
                    "{result}{callee}({})",
                    arguments.iter().map(|argument| self.expr(argument)).join(", ")
                )
            }
            &InstrKind::Declare(var) => {
                format!("declare {}: {}", self.name(var), self.type_of(var))
            }
            &InstrKind::Retire(var) => format!("retire {}", self.name(var)),
            InstrKind::Marker(marker) => self.marker(*marker),
            InstrKind::Unsupported(what) => format!("not modelled: {}", what.what),
        };
        self.code(text, instr.span)
    }

    /// `None` for a plain jump.
    pub fn terminator(&self, terminator: &Terminator, span: Span) -> Option<Code> {
        let text = match terminator {
            Terminator::Goto(_) => return None,
            Terminator::Branch { condition, .. } => return Some(self.condition(condition, span)),
            Terminator::Return(Some(value)) => format!("return {}", self.expr(value)),
            Terminator::Return(None) => "return".to_owned(),
            Terminator::Halt => "halt".to_owned(),
        };
        Some(self.code(text, span))
    }

    fn expr(&self, expr: &Expr) -> String {
        let mut expr = expr.clone();
        spell_out(&mut expr);
        self.program.show_with(&expr, &|var| self.name(var))
    }

    fn code(&self, text: String, span: Span) -> Code {
        Code { text, at: self.locate(span), region: Vec::new(), outline: Vec::new() }
    }

    fn region(&self, step: &RegionStep) -> Code {
        let names = |variables: &[VarId]| variables.iter().map(|&var| self.name(var)).join(", ");
        let results = if step.writes.is_empty() { String::new() } else { names(&step.writes) + " = " };
        let is_store =
            |instr: &&Instr| matches!(&instr.kind, InstrKind::Assign { place, .. } if !place.path.is_empty());
        let inside = Labels::new(step.kernel.program(), step.kernel.id());
        let stores = step.kernel.body().instrs().filter(is_store).map(|instr| inside.instr(instr).text);
        let text = format!("{results}affine region({})", names(&step.reads));
        let outline = outline::rows(&nest_outline(&step.kernel));
        Code { region: stores.unique().collect(), outline, ..self.code(text, step.span) }
    }

    fn marker(&self, marker: Marker) -> String {
        let body = self.program[self.function].body.as_ref();
        let Some(construct) = body.zip(marker.construct()).map(|(body, id)| &body[id]) else {
            return "barrier".to_owned();
        };
        let (whole, unit) = match construct.kind {
            ConstructKind::Parallel { .. } => ("parallel", ""),
            ConstructKind::For { .. } => ("for", "iteration"),
            ConstructKind::Sections { .. } => ("sections", "section"),
            ConstructKind::Single { .. } => ("single", "unit"),
            ConstructKind::Master => ("master", "unit"),
            ConstructKind::Simd { .. } => ("simd", "iteration"),
            ConstructKind::Ivdep => ("ivdep", "iteration"),
            ConstructKind::Critical { .. } => ("critical", ""),
            ConstructKind::Atomic => ("atomic", ""),
            ConstructKind::Ordered => ("ordered", ""),
        };
        match marker {
            Marker::Begin(..) => format!("begin {unit}"),
            Marker::End(..) => format!("end {unit}"),
            Marker::Enter(_) => format!("enter {whole}"),
            Marker::Leave(_) | Marker::Barrier => format!("leave {whole}"),
        }
    }
}

impl Code {
    /// Its text for a picture, with the outline of a region.
    pub fn lines(&self) -> Vec<String> {
        [self.text.clone()].into_iter().chain(self.outline.iter().cloned()).collect()
    }
}

/// The loops and statements of an affine kernel.
pub(super) fn nest_outline(kernel: &Kernel) -> Vec<Part> {
    let labels = Labels::new(kernel.program(), kernel.id());
    let assignments = kernel.body().instrs().filter(|instr| matches!(instr.kind, InstrKind::Assign { .. }));
    let by_span: FxHashMap<_, _> = assignments.map(|instr| (instr.span, instr)).collect();
    outline::of_nest(kernel, &|span| by_span.get(&span).map(|instr| labels.instr(instr).text))
}
