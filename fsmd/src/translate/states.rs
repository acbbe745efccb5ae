//! Grows the graph of states, making a state only where paths part or meet.

use presv_ir::{BinaryOp, Expr, ExprKind, InstrKind, Span, UnaryOp, VarId};
use presv_pres::{Action, TransitionId};

use crate::{Edge, EdgeId, Fsmd, State, StateId, Update};

/// Where the machine is.
pub(super) enum Cursor {
    At(StateId),
    /// On one of these edges, which lead nowhere yet. Never empty.
    On(Vec<EdgeId>),
}

pub(super) struct States {
    pub states: Vec<State>,
    pub edges: Vec<Edge>,
    pub cursor: Cursor,
}

impl States {
    pub fn new() -> States {
        States { states: vec![State::default()], edges: Vec::new(), cursor: Cursor::At(Fsmd::RESET) }
    }

    pub fn update(&mut self, update: Update) {
        if matches!(&self.cursor, Cursor::On(edges) if edges.len() > 1) {
            self.new_state();
        }
        let edges = self.take();
        self.edges[edges[0].index()].updates.push(update);
        self.cursor = Cursor::On(edges);
    }

    /// Goes on where `guard` holds, and gives the edges on which it does not.
    pub fn branch(&mut self, guard: Expr, origin: TransitionId, span: Span) -> Vec<EdgeId> {
        let from = match self.cursor {
            Cursor::At(state) => state,
            Cursor::On(_) => self.new_state(),
        };
        self.cursor = Cursor::On(vec![self.edge(from, Some((guard.clone(), origin)), span)]);
        vec![self.edge(from, Some((Expr::unary(UnaryOp::Not, guard), origin)), span)]
    }

    /// Like [`States::branch`] for a test of a selector that each edge at hand has just set: the
    /// edges are sorted by its outcome, and no state is made.
    pub fn follow_jumps(&mut self, guard: &Expr) -> Option<Vec<EdgeId>> {
        let (Cursor::On(edges), ExprKind::Binary(BinaryOp::Eq, left, right)) = (&self.cursor, &guard.kind)
        else {
            return None;
        };
        let (selector, wanted) = (left.as_var()?, right.as_integer()?);
        let (mut taken, mut others) = (Vec::new(), Vec::new());
        for &edge in edges {
            if self.last_constant(edge, selector)? == wanted { &mut taken } else { &mut others }.push(edge);
        }
        (!taken.is_empty() && !others.is_empty()).then(|| {
            self.cursor = Cursor::On(taken);
            others
        })
    }

    /// Also goes on from `others`.
    pub fn join(&mut self, mut others: Vec<EdgeId>) {
        let mut edges = self.take();
        if edges.len() < others.len() {
            std::mem::swap(&mut edges, &mut others);
        }
        edges.append(&mut others);
        self.cursor = Cursor::On(edges);
    }

    /// Goes on from `edges` instead, and gives the edges that were at hand.
    pub fn switch(&mut self, edges: Vec<EdgeId>) -> Vec<EdgeId> {
        let left = self.take();
        self.cursor = Cursor::On(edges);
        left
    }

    pub fn new_state(&mut self) -> StateId {
        let (edges, state) = (self.take(), StateId::new(self.states.len()));
        self.states.push(State::default());
        self.lead(edges, state);
        self.cursor = Cursor::At(state);
        state
    }

    pub fn lead(&mut self, edges: Vec<EdgeId>, to: StateId) {
        edges.iter().for_each(|edge| self.edges[edge.index()].to = to);
        self.states[to.index()].incoming.extend(edges);
    }

    /// The edges at hand. The caller sets the cursor anew.
    fn take(&mut self) -> Vec<EdgeId> {
        match &mut self.cursor {
            &mut Cursor::At(state) => vec![self.edge(state, None, Span::default())],
            Cursor::On(edges) => std::mem::take(edges),
        }
    }

    fn edge(&mut self, from: StateId, guard: Option<(Expr, TransitionId)>, guard_span: Span) -> EdgeId {
        let (guard, guard_origin) = guard.unzip();
        let id = EdgeId::new(self.edges.len());
        self.edges.push(Edge { from, to: from, guard, guard_span, guard_origin, updates: Vec::new() });
        self.states[from.index()].outgoing.push(id);
        id
    }

    /// No call and no region writes a selector.
    fn last_constant(&self, edge: EdgeId, selector: VarId) -> Option<i128> {
        self.edges[edge.index()].updates.iter().rev().find_map(|update| match &update.action {
            Action::Instr(instr) if instr.target() == Some(selector) => match &instr.kind {
                InstrKind::Assign { value, .. } => Some(value.as_integer()),
                _ => Some(None),
            },
            _ => None,
        })?
    }
}
