//! The paths to colour for one result: those that its proof paired, or the one that failed.
//!
//! A run or a stuck proof names only the place where a fault shows. The failed path leads there from
//! the code that the other side does not have. It points the reader to the fault, and proves nothing.

use itertools::Itertools;
use presv_equiv::check::{FunctionResult, Verdict};
use presv_ir::{Location, Pair, Side};
use presv_pres::show::{Labels, Paint};
use presv_pres::{Net, Transition, TransitionId};

use crate::report::overlap;

pub struct Path {
    pub paint: Paint,
    pub title: String,
    pub code: Pair<Vec<Location>>,
}

/// Paired paths are numbered from `first`. `nets` are asked for only after a failure.
pub fn of(result: &FunctionResult, first: usize, nets: impl FnOnce() -> Option<Pair<Net>>) -> Vec<Path> {
    if let Some(theorem) = result.theorem() {
        let pairings = theorem.account().pairings.iter().zip(first..);
        let paths = pairings.map(|(it, number)| Path {
            paint: Paint::Paired(number),
            title: it.title.clone(),
            code: it.code.clone(),
        });
        return paths.collect();
    }
    let is_race = result.verdict() == Verdict::Race;
    let findings = result.explanations().into_iter().filter(|(heading, _)| (*heading == "race") == is_race);
    let named = findings.flat_map(|(_, it)| it.labels).map(|label| label.at).collect_vec();
    let mut code = Pair { original: named.clone(), transformed: named.clone() };
    if let Some(nets) = (!is_race).then(nets).flatten() {
        let texts = nets.as_ref().map(texts);
        let counts = texts.as_ref().map(|texts| texts.iter().flatten().counts());
        let differs = |text: &String| counts.original.get(text) != counts.transformed.get(text);
        code = Side::PAIR.map(|side| {
            let changed = texts.of(side).iter().positions(|text| text.as_ref().is_some_and(differs));
            [named.clone(), route(nets.of(side), changed.map(TransitionId::new).collect(), &named)].concat()
        });
    }
    let title = match result.verdict() {
        Verdict::Race => "the accesses that race",
        Verdict::NotEquivalent => "from the code that differs to the result that differs",
        _ => "from the code that differs to where the proof stopped",
    };
    vec![Path { paint: Paint::Failed, title: title.to_owned(), code }]
}

/// The paths that some code of one side lies on. It counts for those that name it or a part of it, if
/// any do, and otherwise for those that name something around it.
pub fn paints(paths: &[Path], side: Side, code: &[Location]) -> Vec<Paint> {
    let of_one = |at: &Location| {
        let naming = |test: &dyn Fn(&Location) -> bool| {
            paths
                .iter()
                .filter(|path| path.code.of(side).iter().any(test))
                .map(|path| path.paint)
                .collect_vec()
        };
        let holds = |it: &Location| at.bytes().start <= it.bytes().start && it.bytes().end <= at.bytes().end;
        let inside = naming(&|it| holds(it) && overlap(it, at));
        if inside.is_empty() { naming(&|it| overlap(it, at)) } else { inside }
    };
    code.iter().flat_map(of_one).sorted().dedup().collect()
}

/// The guard or the action of each transition that has one.
fn texts(net: &Net) -> Vec<Option<String>> {
    let labels = Labels::new(&net.program, net.function);
    let text = |it: &Transition| {
        let guard = it.guard.as_ref().map(|guard| labels.guard(guard, it.span));
        let code = guard.or_else(|| it.action.as_ref().map(|action| labels.action(action)))?;
        Some([vec![code.text], code.region, code.outline].concat().join("\n"))
    };
    net.transitions.iter().map(text).collect()
}

/// The code that `changed` feeds and that feeds `named`, or the out-ports where the net shows none of that.
fn route(net: &Net, changed: Vec<TransitionId>, named: &[Location]) -> Vec<Location> {
    let at = |id: TransitionId| net.program.locate(net[id].span);
    let mut ends =
        net.transition_ids().filter(|&id| named.iter().any(|it| overlap(it, &at(id)))).collect_vec();
    if ends.is_empty() {
        ends = net.out_ports.iter().flat_map(|port| net[port.place].producers.clone()).collect();
    }
    let before =
        reached(net, ends, |it| it.inputs.iter().flat_map(|&place| net[place].producers.clone()).collect());
    let after = reached(net, changed, |it| {
        it.outputs.iter().flat_map(|it| net[it.place].consumers.clone()).collect()
    });
    net.transition_ids().filter(|id| before[id.index()] && after[id.index()]).map(at).collect()
}

fn reached(
    net: &Net,
    mut pending: Vec<TransitionId>,
    next: impl Fn(&Transition) -> Vec<TransitionId>,
) -> Vec<bool> {
    let mut seen = vec![false; net.transitions.len()];
    while let Some(id) = pending.pop() {
        if !std::mem::replace(&mut seen[id.index()], true) {
            pending.extend(next(&net[id]));
        }
    }
    seen
}
