//! Remembers steps. A step depends only on its thread and on the chunks that it looks at, so most
//! steps of a search are a look-up here rather than a run of the code.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::memory::{Draft, Memories};

/// A step that looks at more chunks is remembered for one whole memory only.
const MOST_CHUNKS: usize = 6;
/// The sets of chunks that are kept for one state of a thread.
const MOST_PLANS: usize = 4;
/// The plan of a step that is remembered with its whole memory.
const WHOLE: u32 = u32::MAX;

type Leaves = SmallVec<[u32; MOST_CHUNKS]>;

#[derive(Clone)]
pub(super) struct Outcome {
    pub local: u32,
    pub memory: Update,
    pub changed: bool,
    pub looped: bool,
    pub stored: bool,
}

#[derive(Clone)]
pub(super) enum Update {
    /// Leaves and their new chunks.
    Chunks(SmallVec<[(u32, u32); 2]>),
    Root(u32),
}

impl Update {
    #[inline]
    pub fn applied(&self, memories: &mut Memories, root: u32) -> u32 {
        match self {
            Update::Chunks(changes) => memories.set(root, changes),
            Update::Root(root) => *root,
        }
    }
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
        let planned = self.plans.get(local as usize)?.iter().zip(0..).find_map(|(leaves, plan)| {
            let mut chunks = [0; MOST_CHUNKS];
            chunks.iter_mut().zip(leaves).for_each(|(chunk, &leaf)| *chunk = memories.get(root, leaf));
            self.outcomes.get(&Key { local, given, plan, chunks })
        });
        planned.or_else(|| self.outcomes.get(&Key { local, given, plan: WHOLE, chunks: [root; MOST_CHUNKS] }))
    }

    /// Remembers a step, and gives its outcome back.
    pub fn keep(
        &mut self,
        memories: &mut Memories,
        draft: &Draft,
        local: u32,
        given: u32,
        mut outcome: Outcome,
    ) -> Outcome {
        if self.plans.len() <= local as usize {
            self.plans.resize(local as usize + 1, SmallVec::new());
        }
        if draft.open.len() > MOST_CHUNKS {
            outcome.memory = Update::Root(outcome.memory.applied(memories, draft.root));
            self.outcomes.insert(
                Key { local, given, plan: WHOLE, chunks: [draft.root; MOST_CHUNKS] },
                outcome.clone(),
            );
            return outcome;
        }
        let (plans, leaves) =
            (&mut self.plans[local as usize], draft.open.iter().map(|open| open.leaf).collect());
        let plan = plans.iter().position(|known| *known == leaves).unwrap_or(plans.len());
        if plan < MOST_PLANS {
            plans.extend((plan == plans.len()).then_some(leaves));
            let mut chunks = [0; MOST_CHUNKS];
            chunks.iter_mut().zip(&draft.open).for_each(|(chunk, open)| *chunk = open.before);
            self.outcomes.insert(Key { local, given, plan: plan as u32, chunks }, outcome.clone());
        }
        outcome
    }

    pub fn bytes(&self) -> usize {
        self.plans.len() * size_of::<SmallVec<[Leaves; 1]>>()
            + self.outcomes.capacity() * size_of::<(Key, Outcome)>()
    }
}
