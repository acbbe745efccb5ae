//! Writes sets in isl's syntax.

use itertools::Itertools;

use super::Polyhedron;
use crate::affine::{Affine, Atom};

/// The points of all `within` that, for some values of `hidden`, lie in one of `pieces`.
#[derive(Clone, Copy)]
pub struct Described<'a> {
    pub within: &'a [&'a Polyhedron],
    pub hidden: &'a [Atom],
    pub pieces: &'a [Polyhedron],
}

impl<'a> Described<'a> {
    pub fn union(within: &'a [&'a Polyhedron], pieces: &'a [Polyhedron]) -> Described<'a> {
        Described { within, hidden: &[], pieces }
    }
}

/// The texts of the sets, all in one space with a dimension for each symbol, joined by ` ; `.
pub fn describe(sets: &[Described<'_>], name: &dyn Fn(&Atom) -> String) -> String {
    let mut symbols = Vec::new();
    for set in sets {
        set.within
            .iter()
            .copied()
            .chain(set.pieces)
            .for_each(|polyhedron| polyhedron.collect_symbols(&mut symbols));
    }
    symbols.sort();
    let names: Vec<_> =
        symbols.iter().enumerate().map(|(position, atom)| format!("{}_{position}", name(atom))).collect();
    let is_hidden = |atom| sets.iter().any(|set| set.hidden.contains(atom));
    let named = |hidden| {
        symbols
            .iter()
            .zip(&names)
            .filter(move |(atom, _)| is_hidden(atom) == hidden)
            .map(|(_, name)| name)
            .join(", ")
    };
    let conjunction = |polyhedron: &Polyhedron| {
        let constraints = polyhedron.constraints.iter().map(|constraint| {
            format!(
                "{} {} 0",
                form(&constraint.form, &symbols, &names),
                if constraint.is_equality { "=" } else { ">=" }
            )
        });
        constraints.pad_using(1, |_| "0 = 0".into()).join(" and ")
    };
    let text = |set: &Described<'_>| {
        let pieces = set.pieces.iter().map(|piece| format!("({})", conjunction(piece)));
        let mut union = format!("({})", pieces.pad_using(1, |_| "0 = 1".into()).join(" or "));
        if !set.hidden.is_empty() && !named(true).is_empty() {
            union = format!("exists ({} : {union})", named(true));
        }
        let within =
            set.within.iter().filter(|part| !part.constraints.is_empty()).map(|part| conjunction(part));
        format!("{{ [{}] : {} }}", named(false), within.chain([union]).join(" and "))
    };
    sets.iter().map(text).join(" ; ")
}

fn form(affine: &Affine, symbols: &[Atom], names: &[String]) -> String {
    let mut text = affine.offset().to_string();
    for (atom, coefficient) in affine.terms() {
        let factor = match atom {
            Atom::Floor(floor) => format!("floor(({})/{})", form(&floor.0, symbols, names), floor.1),
            _ => {
                symbols.binary_search(atom).map_or_else(|_| String::new(), |position| names[position].clone())
            }
        };
        let times = if coefficient.abs() == 1 { String::new() } else { format!("{}*", coefficient.abs()) };
        text += &format!(" {} {times}{factor}", if *coefficient < 0 { '-' } else { '+' });
    }
    text
}
