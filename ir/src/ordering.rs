//! What a C11 atomic operation asks of the order of the accesses around it.

/// In the order of GCC's `__ATOMIC_` constants.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum MemoryOrder {
    Relaxed,
    Consume,
    Acquire,
    Release,
    AcquireRelease,
    #[default]
    SequentiallyConsistent,
}

/// The default is that of a plain access to an `_Atomic` object.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Ordering {
    pub order: MemoryOrder,
    /// Of a compare-and-exchange that does not store. For other operations it is `order`.
    pub on_failure: MemoryOrder,
    /// A compare-and-exchange that may fail without cause. The blocks hold one that does not.
    pub weak: bool,
}

impl MemoryOrder {
    pub fn numbered(number: i128) -> Option<MemoryOrder> {
        use MemoryOrder::*;
        let all = [Relaxed, Consume, Acquire, Release, AcquireRelease, SequentiallyConsistent];
        all.get(usize::try_from(number).ok()?).copied()
    }
}
