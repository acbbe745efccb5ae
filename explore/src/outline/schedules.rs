//! The ways in which a construct's units may be given to threads, by OpenMP 5.2.

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) enum Sharing {
    /// Any thread takes the next unit.
    #[default]
    OneByOne,
    /// Any thread takes the next chunk of this many units.
    Chunks(u32),
    /// The threads take chunks of this many units in turn.
    RoundRobin(u32),
    /// Each thread has one block of units.
    Blocks,
    /// A thread has a choice of chunks.
    Free(Freedom),
    /// Any one thread takes all units, and compares their accesses.
    Independent,
    /// A schedule that has no model, or a `simd` loop whose iterations cannot be compared.
    Unknown,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Freedom {
    /// The units in a chunk.
    pub grain: u32,
    /// Under `guided`: a thread takes any run of at least this many units.
    pub least: Option<u32>,
    pub order: Order,
    /// May a thread stop while there is work left, which the others then do?
    pub may_idle: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Order {
    Any,
    /// Each thread takes its own chunks in increasing order.
    Increasing,
    /// The first chunk that is left is the only one on offer.
    HandedOut,
}

impl Sharing {
    /// Any assignment in any order, as for sections and for a loop without a `schedule`.
    pub const ANY: Freedom = Freedom { grain: 1, least: None, order: Order::Any, may_idle: true };

    pub fn dynamic(chunk: u32, monotonic: bool) -> Sharing {
        match (monotonic, chunk) {
            (true, 1) => Sharing::OneByOne,
            (true, _) => Sharing::Chunks(chunk),
            _ => Sharing::Free(Freedom { grain: chunk, may_idle: false, ..Sharing::ANY }),
        }
    }

    /// Pieces of any size from `least` up. With a size of 1 that is any assignment.
    pub fn at_least(least: u32, monotonic: bool) -> Sharing {
        let unless_free = |order| if monotonic { order } else { Order::Any };
        Sharing::Free(match least {
            1 => Freedom { order: unless_free(Order::Increasing), ..Sharing::ANY },
            _ => Freedom {
                grain: 1,
                least: Some(least),
                order: unless_free(Order::HandedOut),
                may_idle: false,
            },
        })
    }

    /// May any two units be on two threads?
    pub fn parts_all(self) -> bool {
        matches!(
            self,
            Sharing::OneByOne | Sharing::Independent | Sharing::Free(Freedom { grain: 1, least: None, .. })
        )
    }
}
