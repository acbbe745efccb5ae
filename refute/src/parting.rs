//! Finds where two records of calls part. Calls that print count only by their text, however it is split among them.

use itertools::{EitherOrBoth, Itertools};
use presv_ir::library::Role;
use presv_ir::{Pair, Trap};

use super::layout::Target;
use super::records::Calls;
use super::script::{Departure, Made};

impl Calls<'_> {
    /// The first calls, of the script and of this side, at which the two visibly part. Until this side
    /// `has_ended`, it may yet make up for what is missing. `Err` means that they part in a way that
    /// need not show.
    pub(super) fn parting(&self, has_ended: bool) -> Result<Option<Pair<Option<usize>>>, Trap> {
        let script = self.script.as_deref().map_or(&[][..], Vec::as_slice);
        let parts = steps(script).zip_longest(steps(&self.made)).find_map(|pair| match pair {
            EitherOrBoth::Both(expected, found) if expected.1 == found.1 => None,
            EitherOrBoth::Left(_) if !has_ended => None,
            pair => Some(pair.map_any(|step| step.0, |step| step.0).left_and_right()),
        });
        let departed = match self.departure {
            Some(Departure::Call(expected)) => Some((expected, Some(self.made.len() - 1))),
            _ => None,
        };
        let Some((original, transformed)) = parts.or(departed) else { return Ok(None) };
        let calls = [original.map(|at| &script[at]), transformed.map(|at| &self.made[at])];
        // Text that is not known may be any text, unless it comes of the same format.
        let is_unknown_text =
            |call: &&Made| call.printed.is_none() && Role::of(&call.name) == Some(Role::Prints);
        let is_alike = matches!(calls, [Some(a), Some(b)] if a.name == b.name && a.texts().eq(b.texts()));
        let both_print =
            calls.iter().all(|call| call.is_some_and(|call| Role::of(&call.name) == Some(Role::Prints)));
        // Two such accesses may be the same bits, or the same bytes of a word.
        let is_other_view = |a: &Made, b: &Made| {
            a.name == b.name
                && a.access().zip(b.access()).is_some_and(|(x, y)| {
                    (x != y && x.size() == y.size()) || a.arguments.len() != b.arguments.len()
                })
        };
        if matches!(calls, [Some(a), Some(b)] if is_other_view(a, b))
            || calls
                .iter()
                .flatten()
                .any(|call| call.is_pure || (is_unknown_text(call) && both_print && !is_alike))
        {
            return Err(Trap::NotModelled);
        }
        Ok(Some(Pair { original, transformed }))
    }
}

/// What calls show outside, one step for each printed byte and for each other call, with the call's position.
fn steps(calls: &[Made]) -> impl Iterator<Item = (usize, Option<(Option<Target>, u8)>)> {
    calls.iter().enumerate().flat_map(|(position, call)| {
        let bytes = call
            .printed
            .iter()
            .flat_map(|printed| printed.text.iter().map(|&byte| Some((printed.stream, byte))));
        bytes.chain(call.printed.is_none().then_some(None)).map(move |step| (position, step))
    })
}
