//! Runs guards and actions on concrete values, for the token game and for FSMDs.
//!
//! Operators are the interpreter's. A region and a call, recursive or not, run in it as a whole.

use std::collections::BTreeMap;
use std::rc::Rc;

use presv_exec::{Cells, Code, Host, Limits, Settings, Stop, Store, evaluate, run_on, subscripts};
use presv_ir::{
    Block, Body, Expr, ExprKind, Function, FunctionId, Instr, InstrKind, Place, Program, Scalar, Terminator,
    Trap, Value, VarId,
};
use rustc_hash::FxHashMap;

use crate::Action;

/// The most cells of a static array that are filled in from its initialiser.
const LARGEST_TABLE: i64 = 1 << 22;

/// The cells of a variable that have a value, as in [`Cells`].
pub type Content = Rc<BTreeMap<i64, Value>>;

/// The variables that a guard or an action sees.
pub type Bindings = FxHashMap<VarId, Content>;

/// What stays the same through one run.
pub struct Datapath<'a> {
    program: &'a Program,
    inputs: &'a Cells,
}

impl<'a> Datapath<'a> {
    pub fn new(program: &'a Program, inputs: &'a Cells) -> Datapath<'a> {
        Datapath { program, inputs }
    }

    /// A variable at entry. A static one that is no input is as before `main` starts.
    pub fn initial(&self, var: VarId) -> Content {
        let given = self.inputs.get(&var).cloned();
        Rc::new(given.or_else(|| self.initialised(var)).unwrap_or_default())
    }

    pub fn holds(&self, guard: &Expr, bindings: &Bindings) -> Result<bool, Stop> {
        Ok(evaluate(guard, &mut self.view(bindings))?.is_true())
    }

    pub fn perform(
        &self,
        action: &Action,
        bindings: &mut Bindings,
        host: &mut impl Host,
        limits: &mut Limits,
    ) -> Result<(), Stop> {
        let instr = match action {
            Action::Instr(instr) => instr,
            Action::Region(step) => {
                let (mut program, function) = (step.kernel.program().clone(), step.kernel.id());
                // Only parameters come back, and an observed variable may be a local of the region.
                for &var in &step.writes {
                    if !program[var].is_static() && !program[function].parameters.contains(&var) {
                        program[function].parameters.push(var);
                        program[function]
                            .body
                            .iter_mut()
                            .for_each(|body| body.locals.retain(|&local| local != var));
                    }
                }
                let written = [&step.writes[..], &step.scratch].concat();
                return self.interpret(&program, function, &written, bindings, host, limits);
            }
        };
        match &instr.kind {
            InstrKind::Assign { place, value } => self.assign(place, value, bindings),
            &InstrKind::Declare(var) => {
                self.extents(var, bindings)?;
                bindings.insert(var, Content::default());
                Ok(())
            }
            InstrKind::Call { .. } => self.call(instr, bindings, host, limits),
            InstrKind::Retire(_) | InstrKind::Marker(_) => Ok(()),
            InstrKind::Unsupported(_) => Err(Stop::Unsupported),
        }
    }

    fn view<'b>(&'b self, bindings: &'b Bindings) -> View<'b> {
        View { datapath: self, bindings }
    }

    fn initialised(&self, var: VarId) -> Option<BTreeMap<i64, Value>> {
        let (variable, nothing) = (&self.program[var], Bindings::default());
        let ty = variable.cell_type().filter(|_| variable.is_static())?;
        let extents = self.extents(var, &nothing).ok()?;
        let count = extents.into_iter().try_fold(1, |cells: i64, extent| cells.checked_mul(extent?))?;
        let mut cells: BTreeMap<_, _> =
            (0..count.min(LARGEST_TABLE)).map(|cell| (cell, Value::zero(ty))).collect();
        for (path, value) in &variable.initialiser {
            let place = Place { path: path.clone(), ..Place::var(var, variable.span) };
            let at = subscripts(&place, &mut self.view(&nothing)).ok()?;
            cells
                .insert(self.cell(var, &at, &nothing).ok()?, evaluate(value, &mut self.view(&nothing)).ok()?);
        }
        Some(cells)
    }

    /// A variable that only an extent names may be unbound; it then still has its value at entry.
    fn extents(&self, var: VarId, bindings: &Bindings) -> Result<Vec<Option<i64>>, Stop> {
        let mut scalars = |place: &Place, _: &[i64]| {
            let var = place.as_var().ok_or(Trap::NotModelled)?;
            let content = bindings.get(&var).map(Rc::as_ref).or(self.inputs.get(&var));
            content.and_then(|cells| cells.get(&0).copied()).ok_or(Trap::NotModelled)
        };
        let mut value = |extent| match evaluate(extent, &mut scalars)? {
            Value::Int(cells @ 0..) => Ok(cells),
            _ => Err(Stop::Trap(Trap::NegativeExtent)),
        };
        self.program[var].ty.extents().into_iter().map(|extent| extent.map(&mut value).transpose()).collect()
    }

    fn cell(&self, var: VarId, subscripts: &[i64], bindings: &Bindings) -> Result<i64, Stop> {
        let step = |row: i64, (&subscript, extent): (&i64, Option<i64>)| match extent {
            Some(extent) if (0..extent).contains(&subscript) => {
                row.checked_mul(extent)?.checked_add(subscript)
            }
            Some(_) => None,
            None => Some(subscript),
        };
        Ok(subscripts.iter().zip(self.extents(var, bindings)?).try_fold(0, step).ok_or(Trap::OutOfBounds)?)
    }

    fn assign(&self, place: &Place, value: &Expr, bindings: &mut Bindings) -> Result<(), Stop> {
        let var = place.root().ok_or(Trap::NotModelled)?;
        if let Some(source) = value.as_var().filter(|_| place.path.is_empty()) {
            // A model may move a value that was never written, as long as nothing uses it.
            bindings.insert(var, bindings.get(&source).cloned().unwrap_or_default());
            return Ok(());
        }
        let at = subscripts(place, &mut self.view(bindings))?;
        let value = evaluate(value, &mut self.view(bindings))?;
        let cell = self.cell(var, &at, bindings)?;
        Rc::make_mut(bindings.entry(var).or_default()).insert(cell, value);
        Ok(())
    }

    /// Wraps the call in a function whose parameters are the variables that it names.
    fn call(
        &self,
        call: &Instr,
        bindings: &mut Bindings,
        host: &mut impl Host,
        limits: &mut Limits,
    ) -> Result<(), Stop> {
        let mut named: Vec<_> = call.target().into_iter().collect();
        call.for_each_operand(&mut |operand| {
            operand.walk(&mut |part| {
                if let ExprKind::Load(place) | ExprKind::Address(place) = &part.kind {
                    named.extend(place.root());
                }
            });
        });
        for var in named.clone() {
            self.program[var]
                .ty
                .for_each_extent(&mut |extent| extent.for_each_load(&mut |place| named.extend(place.root())));
        }
        // Scalars come first, since the extents of the arrays read them.
        named.sort_unstable_by_key(|&var| (self.program[var].ty.is_array(), var));
        named.dedup();
        let written: Vec<_> = bindings.keys().copied().chain(call.target()).collect();
        named.retain(|&var| !self.program[var].is_static());
        let block = Block {
            instrs: vec![call.clone()],
            terminator: Terminator::Return(None),
            terminator_span: call.span,
        };
        let mut program = self.program.clone();
        program.functions.push(Function {
            parameters: named,
            exported: false,
            body: Some(Body { blocks: vec![block], ..Body::default() }),
            ..Function::new("", call.span)
        });
        self.interpret(
            &program,
            FunctionId::new(program.functions.len() - 1),
            &written,
            bindings,
            host,
            limits,
        )
    }

    fn interpret(
        &self,
        program: &Program,
        function: FunctionId,
        written: &[VarId],
        bindings: &mut Bindings,
        host: &mut impl Host,
        limits: &mut Limits,
    ) -> Result<(), Stop> {
        let scalars = self.inputs.iter().filter(|&(&var, _)| !self.program[var].ty.is_array());
        let bound = bindings.iter().map(|(var, content)| (var, content.as_ref()));
        let known = scalars.chain(bound).filter(|(var, _)| var.index() < program.variables.len());
        let inputs: Cells = known.map(|(&var, cells)| (var, cells.clone())).collect();
        let code = Code::with(program, Settings { skip_reductions: true, ..Settings::default() });
        let mut finished = run_on(&code, function, &inputs, host, limits)?;
        for &var in written {
            if let Some(cells) = finished.cells.remove(&var) {
                Rc::make_mut(bindings.entry(var).or_default()).extend(cells);
            }
        }
        Ok(())
    }
}

struct View<'a> {
    datapath: &'a Datapath<'a>,
    bindings: &'a Bindings,
}

impl Store for View<'_> {
    type Error = Stop;

    fn load(&mut self, place: &Place, subscripts: &[i64], _: Scalar) -> Result<Value, Stop> {
        let var = place.root().ok_or(Trap::NotModelled)?;
        let cell = self.datapath.cell(var, subscripts, self.bindings)?;
        self.bindings.get(&var).and_then(|content| content.get(&cell).copied()).ok_or(Stop::Uninitialised)
    }
}
