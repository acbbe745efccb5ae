//! Aims the pointers of an input as the equations among the assumptions say.

use itertools::Itertools;
use presv_exec::{Store, address, evaluate};
use presv_ir::{BinaryOp, Expr, ExprKind, Place, Pointer, Scalar, Trap, Value, VarId};

use super::input::{Aim, Destination, Way};
use super::interface::{Interface, Kind};
use super::layout::Layout;

/// Adds the aims that the assumptions force, by equations such as `out == in + n`.
pub(super) fn assumed_aims(interface: &Interface, layout: &Layout, mut aims: Vec<Aim>) -> Vec<Aim> {
    let mut pending = interface.subject.assumptions.iter().collect_vec();
    while let Some(condition) = pending.pop() {
        let sides = match &condition.kind {
            ExprKind::Binary(BinaryOp::And, left, right) => {
                pending.extend([&**left, &**right]);
                continue;
            }
            ExprKind::Binary(BinaryOp::Eq, left, right) if left.ty == Scalar::Pointer => [left, right],
            _ => continue,
        };
        let values = sides.map(|side| evaluate(side, &mut Roots { interface, layout }));
        let [Ok(Value::Pointer(left)), Ok(Value::Pointer(right))] = values else { continue };
        let aim = [(left, right), (right, left)].into_iter().find_map(|(guest, host)| {
            let pointer = Roots::way(interface, guest)
                .filter(|way| guest.object % 2 == 1 && aims.iter().all(|aim| aim.pointer != *way))?;
            let to = match Roots::way(interface, host) {
                Some(way) => {
                    Destination::Into { host: way, index: 0, unit: 1, offset: host.offset - guest.offset }
                }
                None => Destination::Null,
            };
            (guest.object != host.object).then_some(Aim { pointer, to })
        });
        aims.extend(aim);
    }
    aims
}

/// A store in which root `r` lies in object `2r + 2`, and points to the start of object `2r + 3`.
struct Roots<'a> {
    interface: &'a Interface<'a>,
    layout: &'a Layout<'a>,
}

impl Roots<'_> {
    fn way(interface: &Interface, at: Pointer) -> Option<Way> {
        let way = Way::to((at.object as usize / 2).checked_sub(1)?);
        Some(if at.object % 2 == 1 && interface.roots[way.root].kind != Kind::Parameter {
            way.through(0)
        } else {
            way
        })
    }
}

impl Store for Roots<'_> {
    type Error = Trap;

    fn load(&mut self, place: &Place, _: &[i64], ty: Scalar) -> Result<Value, Trap> {
        let var = place.as_var().ok_or(Trap::NotModelled)?;
        if ty != Scalar::Pointer {
            return self.layout.scalars.get(&var).copied().ok_or(Trap::NotModelled);
        }
        Ok(Value::Pointer(Pointer { object: self.variable(var)?.object + 1, offset: 0 }))
    }

    fn variable(&mut self, var: VarId) -> Result<Pointer, Trap> {
        let root = self.interface.root_of(var).ok_or(Trap::NotModelled)?;
        Ok(Pointer { object: 2 * root as u32 + 2, offset: 0 })
    }

    fn pointer(&mut self, expr: &Expr) -> Result<Value, Trap> {
        match &expr.kind {
            ExprKind::Address(place) => address(self.layout.program, place, self).map(Value::Pointer),
            _ => Err(Trap::NotModelled),
        }
    }
}
