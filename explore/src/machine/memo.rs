//! Remembers steps. A step depends only on its thread and on the chunks that it looks at, so most
//! steps of a search are a look-up here rather than a run of the code.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::memory::{Draft, Memories};

/// A step that looks at more chunks is run each time.
const MOST_CHUNKS: usize = 6;
/// The sets of chunks that are kept for one state of a thread.
const MOST_PLANS: usize = 4;

type Leaves = SmallVec<[u32; MOST_CHUNKS]>;

#[derive(Clone)]
pub(super) struct Outcome {
    pub local: u32,
    /// Leaves and their new chunks.
    pub changes: SmallVec<[(u32, u32); 2]>,
    pub looped: bool,
}

#[derive(PartialEq, Eq, Hash)]
struct Key {
    local: u32,
    given: u32,
    plan: u32,
    chunks: [u32; MOST_CHUNKS],
}

#[derive(Default)]
pub(super) struct Memo {
    /// By state of a thread: the lists of leaves that its steps have looked at.
    plans: Vec<SmallVec<[Leaves; 1]>>,
    outcomes: FxHashMap<Key, Outcome>,
}

impl Memo {
    #[inline]
    pub fn find(&self, memories: &Memories, root: u32, local: u32, given: u32) -> Option<&Outcome> {
        self.plans.get(local as usize)?.iter().zip(0..).find_map(|(leaves, plan)| {
            let mut chunks = [0; MOST_CHUNKS];
            chunks.iter_mut().zip(leaves).for_each(|(chunk, &leaf)| *chunk = memories.get(root, leaf));
            self.outcomes.get(&Key { local, given, plan, chunks })
        })
    }

    pub fn keep(&mut self, draft: &Draft, local: u32, given: u32, outcome: &Outcome) {
        if draft.open.len() > MOST_CHUNKS {
            return;
        }
        if self.plans.len() <= local as usize {
            self.plans.resize(local as usize + 1, SmallVec::new());
        }
        let (plans, leaves) =
            (&mut self.plans[local as usize], draft.open.iter().map(|open| open.leaf).collect());
        let plan = plans.iter().position(|known| *known == leaves).unwrap_or(plans.len());
        if plan == MOST_PLANS {
            return;
        }
        if plan == plans.len() {
            plans.push(leaves);
        }
        let mut chunks = [0; MOST_CHUNKS];
        chunks.iter_mut().zip(&draft.open).for_each(|(chunk, open)| *chunk = open.before);
        self.outcomes.insert(Key { local, given, plan: plan as u32, chunks }, outcome.clone());
    }

    pub fn bytes(&self) -> usize {
        self.plans.len() * size_of::<SmallVec<[Leaves; 1]>>()
            + self.outcomes.capacity() * size_of::<(Key, Outcome)>()
    }
}
