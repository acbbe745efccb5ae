//! PRES+ Petri nets built from basic blocks.
