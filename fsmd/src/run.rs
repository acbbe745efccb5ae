//! Runs a machine on concrete values.

use presv_exec::{Cells, Finished, Host, Limits, Stop};
use presv_pres::datapath::{Bindings, Content, Datapath};

use crate::Fsmd;

impl Fsmd {
    /// Gives the result and the [`Fsmd::outputs`]. Each edge and each update costs one unit of fuel.
    pub fn run(&self, inputs: &Cells, host: &mut impl Host, limits: &mut Limits) -> Result<Finished, Stop> {
        let datapath = Datapath::new(&self.program, inputs);
        let mut store: Bindings = self.inputs.iter().map(|&var| (var, datapath.initial(var))).collect();
        let mut state = Fsmd::RESET;
        while let [first, rest @ ..] = &self[state].outgoing[..] {
            let edge = match (&self[*first].guard, rest) {
                (Some(guard), [second]) if !datapath.holds(guard, &store)? => &self[*second],
                _ => &self[*first],
            };
            limits.fuel = limits.fuel.checked_sub(1 + edge.updates.len() as u64).ok_or(Stop::OutOfFuel)?;
            for update in &edge.updates {
                datapath.perform(&update.action, &mut store, host, limits)?;
            }
            state = edge.to;
        }
        let last_value = |&var| (var, Content::unwrap_or_clone(store.remove(&var).unwrap_or_default()));
        let mut cells: Cells = self.outputs.iter().map(last_value).collect();
        Ok(Finished { result: self.result.and_then(|var| cells.remove(&var)?.remove(&0)), cells })
    }
}
