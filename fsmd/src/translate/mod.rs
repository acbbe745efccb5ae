//! Serialises a net.

use presv_pres::Net;

use crate::{Fsmd, State};

impl Fsmd {
    pub fn new(net: &Net) -> Fsmd {
        let (program, states) = (net.program.clone(), vec![State::default(); 2]);
        Fsmd {
            program,
            states,
            edges: Vec::new(),
            outputs: Vec::new(),
            result: net.result,
            halted: net.halted,
        }
    }
}
