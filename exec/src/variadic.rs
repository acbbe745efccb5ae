//! Takes variable arguments out of their [slots](presv_ir::variadic), for a function without a body.

use presv_ir::library::plain_name;
use presv_ir::variadic::{MEMBERS, Passing, SLOT_SIZE};
use presv_ir::{Pointer, Scalar, Trap, Value, ops};

use super::format::conversions;
use super::memory::moved;
use super::text::text;
use super::{Call, Host, Memory, Stop};

type Arguments = Vec<(Value, Scalar)>;

/// A call of `vprintf` or one of its kin as one of `printf` or its kin: the name and the arguments.
pub fn without_list(
    call: &Call,
    memory: &mut Memory,
    host: &mut impl Host,
) -> Result<Option<(&'static str, Arguments)>, Stop> {
    let (name, format) = match plain_name(call.name) {
        "vprintf" => ("printf", 0),
        "vfprintf" => ("fprintf", 1),
        "vsprintf" => ("sprintf", 1),
        "vsnprintf" => ("snprintf", 2),
        _ => return Ok(None),
    };
    let (first, template) = (call.pointer(format + 1)?, text(call.pointer(format)?, memory, host)?);
    let mut arguments = call.arguments[..=format].to_vec();
    for (ty, position) in conversions(&template, false).into_iter().zip(0..) {
        let taken = take(moved(first, position * SLOT_SIZE), ty.unwrap_or(Scalar::Pointer), memory, host);
        arguments.push(taken.map_err(|_| Trap::NotModelled)?);
    }
    Ok(Some((name, arguments)))
}

/// The arguments from the slot at `first` on, where the program has filled the slots.
pub fn remaining_arguments(first: Pointer, memory: &mut Memory) -> Arguments {
    let in_slot = |position: i64| {
        let types = [Scalar::LONG, Scalar::INT, Scalar::Double, Scalar::Pointer];
        types.into_iter().find_map(|ty| take(moved(first, position * SLOT_SIZE), ty, memory, &mut ()).ok())
    };
    (0..).map_while(in_slot).collect()
}

fn take(
    slot: Pointer,
    ty: Scalar,
    memory: &mut Memory,
    host: &mut impl Host,
) -> Result<(Value, Scalar), Stop> {
    let passing = Passing::of(ty).ok_or(Trap::NotModelled)?;
    if !matches!(memory.load(slot, MEMBERS[0].1, host)?, Value::Int(types) if types & passing.read_as != 0) {
        return Err(Trap::Precondition.into());
    }
    let stored = memory.load(moved(slot, passing.offset()), passing.stored_as(), host)?;
    Ok((ops::cast(stored, passing.stored_as(), ty)?, ty))
}
