//! Initialisers, with designators and with braces left out.
//!
//! An initialiser is first flattened to the value of each cell that it names. Static storage keeps
//! that list; for a local it becomes assignments.

use std::collections::BTreeMap;

use indexmap::IndexMap;
use presv_ir::{Expr, ExprKind, Place, Scalar, Span, Step, Value, VarId};

use super::assign::Yield;
use super::bits::{BYTE, shifted};
use super::object::{Object, Operand, Rvalue};
use super::types::{CType, Shape};
use super::{Lowered, Lowerer, invalid, size_of_tree, unmodelled};
use crate::c::syntax::ast::{Designator, Entry, Initialiser, InitialiserId};

/// By the positions that lead to them from the whole variable.
type Parts = BTreeMap<Vec<Position>, Part>;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Position {
    Element(u64),
    Member(u32),
}

#[derive(Clone)]
enum Part {
    Scalar(Expr),
    Copy(Object),
}

/// An aggregate that is being filled, and the next element or member of it.
struct Level {
    ty: CType,
    next: u64,
}

/// What stands at one place in an initialiser.
enum Source<'a> {
    Operand(Operand),
    List(&'a [Entry]),
}

impl<'a> Lowerer<'a> {
    pub(super) fn initialise(&mut self, var: VarId, initialiser: InitialiserId, span: Span) -> Lowered<()> {
        let (mut ty, mut parts, start) =
            (self.variables[var.index()].ty.clone(), Parts::new(), self.code.position());
        let tokens = self.ast.initialiser_tokens(initialiser);
        let count = self.in_any_order(tokens, |this| {
            this.source(initialiser).and_then(|source| this.fill(&ty, source, &[], &mut parts, span))
        })?;
        if let Shape::Array(element, None) = &ty.shape {
            ty = (**element).clone().array(Some(subscript(count)));
            self.set_type(var, ty.clone());
        }
        if self.program[var].is_static() {
            let (mut constants, mut bytes) = (Vec::with_capacity(parts.len()), IndexMap::<_, i128>::new());
            for (path, part) in parts {
                let Part::Scalar(mut value) = part else {
                    return unmodelled("a static struct that is a copy of another");
                };
                if self.code.position() != start || !self.fold_static(&mut value) {
                    return invalid(span, "the initialiser of a static variable must be constant");
                }
                let Object { place, bits, .. } = self.part_of(var, &path);
                match (bits, value.as_integer()) {
                    (None, _) => constants.push((place.path, value)),
                    (Some(bits), Some(value)) => bits.pieces().for_each(|(byte, mask, shift)| {
                        let path = [&place.path[..], &[Step::Index(subscript(byte))]].concat();
                        *bytes.entry(path).or_default() |= shifted(value, shift) & mask;
                    }),
                    (Some(_), None) => return unmodelled("this initialiser of a bit-field"),
                }
            }
            constants.extend(bytes.into_iter().map(|(path, byte)| (path, Expr::integer(byte, BYTE))));
            self.program[var].initialiser = constants;
            return Ok(());
        }
        if ty.innermost().qualifiers.volatile && ty.scalar().is_none() {
            return unmodelled("this initialiser of a volatile object");
        }
        let whole = self.variable(var, span).place;
        let is_cell =
            |path, part: &Part| matches!(part, Part::Scalar(_)) && self.part_of(var, path).bits.is_none();
        let stated = parts.iter().filter(|(path, part)| is_cell(path, part)).count();
        if !parts.contains_key(&[][..]) && self.count_cells(&ty, span)? != Some(stated as u64) {
            self.for_each_cell(&ty, &mut Vec::new(), span, &mut |this, path, ty| {
                if let Some(scalar) = ty.scalar() {
                    let zero = Expr { kind: ExprKind::Const(Value::zero(scalar)), ty: scalar };
                    this.code.assign(Place { path: path.to_vec(), ..whole.clone() }, zero, span);
                }
                Ok(())
            })?;
        }
        for (path, part) in parts {
            // The members of a struct start with their values, in no order that could be observed.
            let to = self.part_of(var, &path);
            let to = if path.is_empty() { to } else { to.without_volatile() };
            match part {
                Part::Scalar(value) if to.bits.is_some() || to.is_volatile() => {
                    let ty = CType::of_scalar(value.ty);
                    self.update(to, None, Rvalue::new(value, ty), Yield::Nothing, span)?;
                }
                Part::Scalar(value) => self.assign_place(to.place, value, span),
                Part::Copy(from) => self.copy(Object { ty: from.ty.unqualified(), ..to }, from, span)?,
            }
        }
        Ok(())
    }

    fn part_of(&self, var: VarId, path: &[Position]) -> Object {
        path.iter().fold(self.variable(var, self.program[var].span), |mut object, position| {
            match (*position, object.ty.shape.clone()) {
                (Position::Member(at), Shape::Record(id)) => {
                    return object.member(&self.members_of(id)[at as usize]);
                }
                (Position::Element(at), Shape::Array(element, _)) => {
                    object.place.path.push(Step::Index(subscript(at)));
                    object.ty = (*element).clone();
                }
                _ => {}
            }
            object
        })
    }

    fn source(&mut self, initialiser: InitialiserId) -> Lowered<Source<'a>> {
        Ok(match &self.ast[initialiser] {
            Initialiser::Expr(expr) => Source::Operand(self.operand(*expr, true)?),
            Initialiser::List(entries, _) => Source::List(entries),
        })
    }

    /// Fills the part of type `ty` at `path`. For an array, gives how many elements the source has.
    fn fill(
        &mut self,
        ty: &CType,
        source: Source<'a>,
        path: &[Position],
        parts: &mut Parts,
        span: Span,
    ) -> Lowered<u64> {
        self.charge(path.len() / 4, span)?;
        if (0..path.len()).any(|length| matches!(parts.get(&path[..length]), Some(Part::Copy(_)))) {
            // GCC drops the rest of the copy, and Clang keeps it.
            return unmodelled("a designator into a struct that was given as a whole");
        }
        remove_within(parts, path, |_| true);
        let part = match (source, &ty.shape) {
            (Source::List(entries), _) => {
                return self.deeper(span, |this| this.fill_list(ty, entries, path, parts, span));
            }
            (Source::Operand(Operand::Text(units, _)), Shape::Array(element, extent))
                if element.is_integer() =>
            {
                let room = extent
                    .as_ref()
                    .and_then(|extent| extent.as_integer())
                    .map_or(usize::MAX, |room| room as usize);
                for (&unit, at) in units.iter().chain(&[0]).take(room).zip(0..) {
                    let value = Expr::integer(unit.into(), element.scalar().unwrap_or(Scalar::CHAR));
                    parts.insert([path, &[Position::Element(at)]].concat(), Part::Scalar(value));
                }
                return Ok(units.len() as u64 + 1);
            }
            (Source::Operand(_), Shape::Array(..)) => {
                return invalid(span, "an array needs an initialiser in braces");
            }
            (Source::Operand(from), _) if self.wide_sign(ty).is_some() => {
                let signed = self.wide_sign(ty) == Some(true);
                let [low, high] = self.widened(from, signed, span)?.words;
                for (word, at) in [low, high.cast(Scalar::Int { bits: 64, signed })].into_iter().zip(0..) {
                    parts.insert([path, &[Position::Member(at)]].concat(), Part::Scalar(word));
                }
                return Ok(0);
            }
            (Source::Operand(from), Shape::Record(_)) => Part::Copy(self.same_record(from, ty, span)?),
            (Source::Operand(operand), _) => {
                let value = self.load_for(operand, ty, span)?;
                // All zeros, as in `PTHREAD_MUTEX_INITIALIZER`, is how a type of the library starts.
                if matches!(ty.shape, Shape::Opaque(_, 1..)) && value.expr.as_integer() == Some(0) {
                    return Ok(0);
                }
                Part::Scalar(self.convert(value, ty, span)?)
            }
        };
        parts.insert(path.to_vec(), part);
        Ok(0)
    }

    fn fill_list(
        &mut self,
        ty: &CType,
        entries: &'a [Entry],
        path: &[Position],
        parts: &mut Parts,
        span: Span,
    ) -> Lowered<u64> {
        if !matches!(ty.shape, Shape::Array(..) | Shape::Record(_)) || self.wide_sign(ty).is_some() {
            let source = match entries {
                [only] => self.source(only.value)?,
                [] => Source::Operand(Operand::constant(0, Scalar::INT)),
                _ if matches!(ty.shape, Shape::Opaque(..)) => {
                    for entry in entries {
                        let source = self.source(entry.value)?;
                        self.fill(ty, source, path, parts, span)?;
                    }
                    return Ok(0);
                }
                _ => return unmodelled(format!("this initialiser of `{}`", self.show(ty))),
            };
            return self.fill(ty, source, path, parts, span);
        }
        let (mut levels, mut count) = (vec![Level { ty: ty.clone(), next: 0 }], 0);
        for (position, entry) in entries.iter().enumerate() {
            let repeats = self.designate(&mut levels, &entry.designators, span)?;
            while levels.len() > 1 && self.next_part(&levels)?.is_none() {
                levels.pop();
                self.advance(&mut levels);
            }
            let source = self.source(entry.value)?;
            if position == 0
                && entry.designators.is_empty()
                && matches!(source, Source::Operand(Operand::Text(..)))
                && takes_whole(ty, &source)
            {
                return self.fill(ty, source, path, parts, span);
            }
            // Without braces, a value goes to the first part within that can take it.
            let mut target = self.next_part(&levels)?;
            while let Some(ty) =
                target.take_if(|ty| !takes_whole(ty, &source) && self.wide_sign(ty).is_none())
            {
                levels.push(Level { ty, next: 0 });
                target = self.next_part(&levels)?;
            }
            let Some(target) = target else { continue };
            let mut inner = path.to_vec();
            for level in &levels {
                let position = if let Shape::Record(id) = level.ty.shape {
                    let (member, depth) = (Position::Member(level.next as u32), inner.len());
                    if self.program.structs[id.index()].is_union {
                        remove_within(parts, &inner, |key| key.get(depth) != Some(&member));
                    }
                    member
                } else {
                    Position::Element(level.next)
                };
                inner.push(position);
            }
            self.fill(&target, source, &inner, parts, span)?;
            for _ in 0..repeats {
                self.repeat_part(&mut inner, parts, span)?;
                self.advance(&mut levels);
            }
            count = count.max(levels[0].next + 1);
            self.advance(&mut levels);
        }
        Ok(count)
    }

    /// Moves to the part that the designators name. Gives how many more elements a range names.
    fn designate(&mut self, levels: &mut Vec<Level>, designators: &[Designator], span: Span) -> Lowered<u64> {
        let mut repeats = 0;
        for (depth, designator) in designators.iter().enumerate() {
            match self.next_part(levels)? {
                _ if depth == 0 => levels.truncate(1),
                Some(ty) if repeats == 0 => levels.push(Level { ty, next: 0 }),
                _ => return unmodelled("a designator after a range"),
            }
            let top = levels.len() - 1;
            match (*designator, levels[top].ty.shape.clone()) {
                (Designator::Index(first, last), Shape::Array(_, extent)) => {
                    let first = self.integer_constant(first)?;
                    let last = last.map_or(Ok(first), |last| self.integer_constant(last))?;
                    let room = extent.and_then(|extent| extent.as_integer()).unwrap_or(1 << 48);
                    if first < 0 || last < first || last >= room {
                        return invalid(span, "a designator lies outside the array");
                    }
                    (levels[top].next, repeats) = (first as u64, (last - first) as u64);
                }
                (Designator::Field(name), Shape::Record(id)) => {
                    let Some(positions) = self.find_member(id, self.text(name.text)) else {
                        return invalid(name.span, format!("there is no member `{}`", self.text(name.text)));
                    };
                    levels[top].next = positions[0].into();
                    for &position in &positions[1..] {
                        let inner = self.next_part(levels)?.map(|ty| Level { ty, next: position.into() });
                        levels.extend(inner);
                    }
                }
                (_, Shape::Opaque(name, _)) => return unmodelled(format!("this initialiser of `{name}`")),
                _ => return invalid(span, "a designator does not fit the type"),
            }
        }
        Ok(repeats)
    }

    /// The type of the next part of the innermost level, unless that is full.
    fn next_part(&self, levels: &[Level]) -> Lowered<Option<CType>> {
        let Some(Level { ty, next }) = levels.last() else { return Ok(None) };
        match &ty.shape {
            Shape::Array(element, extent) => match extent.as_ref().map(|extent| extent.as_integer()) {
                Some(Some(room)) => Ok((i128::from(*next) < room).then(|| (**element).clone())),
                None if levels.len() == 1 => Ok(Some((**element).clone())),
                Some(None) if *next == 0 => Ok(Some((**element).clone())),
                _ => unmodelled("an initialiser for an array whose extent is no constant"),
            },
            Shape::Record(id) => match self.members_of(*id).get(*next as usize) {
                Some(member) if matches!(member.ty.shape, Shape::Array(_, None)) => {
                    unmodelled("an initialiser for a flexible array")
                }
                member => Ok(member.map(|member| member.ty.clone())),
            },
            _ => Ok(None),
        }
    }

    fn advance(&self, levels: &mut [Level]) {
        let Some(level) = levels.last_mut() else { return };
        level.next = match level.ty.shape {
            Shape::Record(id) if self.program.structs[id.index()].is_union => {
                self.members_of(id).len() as u64
            }
            _ => level.next + 1,
        };
    }

    /// Gives the next element the value of the one at `path`, and moves `path` on to it.
    fn repeat_part(&mut self, path: &mut [Position], parts: &mut Parts, span: Span) -> Lowered<()> {
        let copies: Vec<_> =
            within(parts, path).map(|(key, part)| (key[path.len()..].to_vec(), part.clone())).collect();
        if let Some(Position::Element(at)) = path.last_mut() {
            *at += 1;
        }
        self.charge(8, span)?;
        remove_within(parts, path, |_| true);
        for (rest, part) in copies {
            self.charge(
                if let Part::Scalar(value) = &part { size_of_tree(value) } else { 1 } + path.len(),
                span,
            )?;
            parts.insert([path, &rest[..]].concat(), part);
        }
        Ok(())
    }
}

/// Does a part of this type take the source as a whole?
fn takes_whole(ty: &CType, source: &Source) -> bool {
    match (&ty.shape, source) {
        (_, Source::List(_)) => true,
        (Shape::Array(element, _), Source::Operand(Operand::Text(_, unit))) => {
            element.is_integer() && element.scalar().map(Scalar::size) == Some(unit.size())
        }
        (Shape::Record(id), Source::Operand(from)) => {
            matches!(from.ty().shape, Shape::Record(other) if other == *id)
        }
        (shape, _) => !matches!(shape, Shape::Array(..)),
    }
}

fn within<'p>(parts: &'p Parts, path: &'p [Position]) -> impl Iterator<Item = (&'p Vec<Position>, &'p Part)> {
    parts.range(path.to_vec()..).take_while(move |(key, _)| key.starts_with(path))
}

fn remove_within(parts: &mut Parts, path: &[Position], remove: impl Fn(&[Position]) -> bool) {
    let keys: Vec<_> = within(parts, path).map(|(key, _)| key).filter(|key| remove(key)).cloned().collect();
    for key in keys {
        parts.remove(&key);
    }
}

fn subscript(value: u64) -> Expr {
    Expr::integer(value.into(), if i32::try_from(value).is_ok() { Scalar::INT } else { Scalar::LONG })
}
