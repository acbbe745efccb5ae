//! Which of the original's assignments run on inputs where it is defined, and which where it is not.

use std::collections::BTreeSet;

use presv_exec::{Progress, Stop};
use presv_ir::{InstrKind, Side, Span};

use super::Subject;
use super::bench::{Bench, Mode};
use super::candidates::Candidates;
use super::interface::Interface;
use super::world::Run;

const INPUTS: u64 = 24;
const MOST_STEPS: usize = 5_000;

/// The assignments that ran or trapped on a few small inputs. A run that did not end counts for neither.
#[derive(Clone, Debug, Default)]
pub struct Stores {
    pub on_defined: BTreeSet<Span>,
    pub on_undefined: BTreeSet<Span>,
}

pub fn stores(subject: &Subject) -> Stores {
    let interface = Interface::new(subject);
    let (bench, mut candidates, mut stores) =
        (Bench::new(&interface), Candidates::new(&interface), Stores::default());
    for input in (0..INPUTS).map(|seed| candidates.small(seed)) {
        let Ok(Run { mut world, mut memory, mut thread }) =
            bench.world(&input, Side::Original, Mode::Exact).start()
        else {
            continue;
        };
        let (code, mut ran) = (world.code, BTreeSet::new());
        let ending = (0..MOST_STEPS).find_map(|_| {
            let instr =
                code.instr(thread.site()).filter(|instr| matches!(instr.kind, InstrKind::Assign { .. }));
            ran.extend(instr.map(|instr| instr.span));
            Some(thread.step(code, &mut memory, &mut world)).filter(|progress| *progress != Ok(Progress::Ran))
        });
        match ending {
            Some(Ok(_) | Err(Stop::Exit(_) | Stop::Abort | Stop::NoReturn)) => stores.on_defined.extend(ran),
            Some(Err(stop)) if stop.is_undefined() => stores.on_undefined.extend(ran),
            _ => {}
        }
    }
    stores
}
