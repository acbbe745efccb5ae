//! Finite state machines with datapath, serialised from PRES+ nets.
