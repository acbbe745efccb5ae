//! What one thread knows at one point of the walk, and how two such states join.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use presv_ir::Scalar;
use presv_logic::affine::{Affine, Cond};

use crate::access::memory::{ObjectId, ObjectKind, Value};
use crate::access::{AccessList, Context};

#[derive(Clone, Debug, Default)]
pub(super) struct State {
    /// The cells whose value has a name, by object and offset. All others may hold anything.
    pub cells: BTreeMap<(ObjectId, i128), Cell>,
    /// For the objects that this unit has written whole on some path: when it has not.
    pub unwritten_if: BTreeMap<ObjectId, Cond>,
    pub context: Rc<Context>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Cell {
    pub value: Value,
    pub ty: Scalar,
}

impl State {
    pub fn context_mut(&mut self) -> &mut Context {
        Rc::make_mut(&mut self.context)
    }

    pub fn assume(&mut self, cond: &Cond) {
        self.context_mut().path.extend(cond.conjuncts().iter().cloned());
    }

    pub fn shorten_path(&mut self, length: usize) {
        if self.context.path.len() > length {
            self.context_mut().path.truncate(length);
        }
    }

    pub fn unwritten_if(&self, object: ObjectId) -> Cond {
        self.unwritten_if.get(&object).cloned().unwrap_or(Cond::TRUE)
    }

    /// Joins the states that parted last first, so that the two arms of each `if` cancel.
    pub fn join_all(mut states: Vec<State>, list: &mut AccessList) -> Option<State> {
        while let Some(at) = (1..states.len()).max_by_key(|&at| states[at - 1].common_path(&states[at])) {
            let second = states.remove(at);
            states[at - 1].join(second, list);
        }
        states.pop()
    }

    fn common_path(&self, other: &State) -> usize {
        self.context.path.iter().zip(&other.context.path).take_while(|(a, b)| a == b).count()
    }

    fn join(&mut self, mut other: State, list: &mut AccessList) {
        if other.context.path.len() < self.context.path.len() {
            std::mem::swap(self, &mut other);
        }
        let common = self.common_path(&other);
        let (mine, theirs) = (&self.context.path[common..], &other.context.path[common..]);
        // `a || (!a && b)` is `a || b`.
        let absorbed = usize::from(mine.len() == 1 && theirs.len() > 1 && theirs[0].is_opposite_of(&mine[0]));
        let [first, second, rest] = [mine, theirs, &theirs[absorbed..]].map(|conds| {
            let cond = Cond::all(conds.iter().cloned());
            if cond.is_large() { list.unknown_condition(&cond) } else { cond }
        });
        self.cells.retain(|key, cell| {
            let Some(theirs) = other.cells.get(key).filter(|theirs| theirs.ty == cell.ty) else {
                return false;
            };
            if cell != theirs {
                cell.value = list.merged((&first, &cell.value), (&second, &theirs.value));
            }
            true
        });
        let objects: BTreeSet<_> =
            self.unwritten_if.keys().chain(other.unwritten_if.keys()).copied().collect();
        for object in objects {
            let (a, b) = (self.unwritten_if(object), other.unwritten_if(object));
            if a != b {
                let either = Cond::any([Cond::all([first.clone(), a]), Cond::all([second.clone(), b])]);
                self.unwritten_if.insert(object, if either.is_large() { Cond::TRUE } else { either });
            }
        }
        self.shorten_path(common);
        if !first.is_opposite_of(&rest) {
            self.assume(&Cond::any([first, rest]));
        }
        list.markers_crossed |= self.context.scopes != other.context.scopes;
        let context = self.context_mut();
        context.locks.retain(|lock| other.context.locks.contains(lock));
        context.phases.iter_mut().zip(&other.context.phases).for_each(|(mine, theirs)| mine.extend(theirs));
    }
}

impl AccessList {
    /// The value after a join, where each way in implies its condition.
    pub(super) fn merged(&mut self, (first, a): (&Cond, &Value), (second, b): (&Cond, &Value)) -> Value {
        let offset = self.symbols.merged((first, a.form()), (second, b.form()));
        let (&Value::Pointer(x, _), &Value::Pointer(y, _)) = (a, b) else { return Value::Number(offset) };
        if x == y {
            return Value::Pointer(x, offset);
        }
        let from =
            [first.symbols(), second.symbols(), a.symbols(&self.objects), b.symbols(&self.objects)].concat();
        let identity = self.symbols.fresh(None, from, false);
        let born = self.symbols.tick();
        match (self.objects.members(x), self.objects.members(y)) {
            (Some(mut members), Some(others)) => {
                members.extend(others);
                members.sort_unstable();
                members.dedup();
                let kind = ObjectKind::OneOf { members, identity, group: None };
                Value::Pointer(self.objects.add(kind, born, true), offset)
            }
            _ => {
                let kind = ObjectKind::Unknown { identity, delivered: false };
                Value::Pointer(self.objects.add(kind, born, true), Affine::default())
            }
        }
    }

    /// A condition that stands for `cond`, of which only the symbols that decide it are kept.
    fn unknown_condition(&mut self, cond: &Cond) -> Cond {
        Cond::nonzero(self.symbols.fresh(Some((0, 1)), cond.symbols(), false).into())
    }
}
