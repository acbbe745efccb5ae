//! The functions of the C library that only compute: no observation, and no input.
//!
//! OpenMP's functions answer as in a team of one thread, and a `volatile` object holds what was stored in it.

mod strings;

use presv_ir::library::{
    LIST_AFTER_CALL, LibraryFunction, Role, Usage, VOLATILE_LOAD, VOLATILE_STORE, plain_name,
};
use presv_ir::variadic::SLOT_SIZE;
use presv_ir::{Pointer, Scalar, Trap, Value};

use super::memory::moved;
pub use super::text::text;
pub(super) use super::text::text_up_to;
use super::text::{BYTE, LONGEST_TEXT};
use super::variadic::without_list;
use super::{Access, Breach, Call, Host, Memory, Origin, Reply, Stop};

/// The fuel for any call, and for each byte that it may have to ask the host for.
const PRICE: u64 = 200;
const PRICE_OF_BYTE: u64 = 2;
/// What `posix_memalign` returns when it fails.
const ENOMEM: i64 = 12;

/// Does [`call`] take it, to run it or to say that it cannot?
pub fn knows(name: &str) -> bool {
    let name = plain_name(name);
    match LibraryFunction::named(name) {
        Some(function) if function.role == Role::Stops || function.role == Role::Unmodelled => true,
        Some(function) => !function.is_observed() || name.starts_with("omp_test_"),
        None => matches!(name, "assert" | "unreachable" | "polybench_alloc_data") || name.starts_with("omp_"),
    }
}

/// Runs a call, or gives `None` when the function is not one of these. The host sees the accesses.
pub fn call<H: Host>(call: &Call, memory: &mut Memory, host: &mut H) -> Result<Option<Reply>, Stop> {
    let mut library = Library { call, memory, host };
    let size = |position| call.integer(position).map(|size| size as u64);
    let value = match plain_name(call.name) {
        "malloc" => library.request(size(0)?, false)?,
        "calloc" => library.request(size(0)?.saturating_mul(size(1)?), true)?,
        "polybench_alloc_data" => library.allocate(size(0)?.saturating_mul(size(1)?), Origin::Heap, false)?,
        "aligned_alloc" | "memalign" => library.request(size(1)?, false)?,
        "alloca" => library.allocate(size(0)?, Origin::Stack, false)?,
        "posix_memalign" => {
            let block = library.request(size(2)?, false)?;
            if !block.is_true() {
                return Ok(Some(Reply::Value(Value::Int(ENOMEM))));
            }
            library.touch(call.pointer(0)?, 8, true)?;
            library.memory.store(call.pointer(0)?, Scalar::Pointer, block)?;
            Value::Int(0)
        }
        "realloc" => library.reallocate(call.pointer(0)?, size(1)?)?,
        "free" => library.free(call.pointer(0)?)?,
        "memset" => library.set(call.pointer(0)?, call.integer(1)? as u8, size(2)?)?,
        "bzero" => library.set(call.pointer(0)?, 0, size(1)?)?,
        "memmove" => library.copy(call.pointer(0)?, call.pointer(1)?, size(2)?)?,
        "memcpy" => library.copy_apart(size(2)?)?,
        "strlen" => Value::Int(library.text(0)?.len() as i64),
        "strcpy" => {
            let size = library.text(1)?.len() as u64 + 1;
            library.copy_apart(size)?
        }
        "strcmp" => library.compare(u64::MAX, true)?,
        "strncmp" => library.compare(size(2)?, true)?,
        "memcmp" => library.compare(size(2)?, false)?,
        "atoi" | "atol" | "atoll" => Value::Int(leading_integer(&library.text(0)?, 10)?.0),
        "strtol" | "strtoll" | "strtoul" | "strtoull" => {
            let (value, length) = leading_integer(&library.text(0)?, call.integer(2)?)?;
            if call.pointer(1)? != Pointer::NULL {
                let end = Value::Pointer(moved(call.pointer(0)?, length as i64));
                library.touch(call.pointer(1)?, 8, true)?;
                library.memory.store(call.pointer(1)?, Scalar::Pointer, end)?;
            }
            Value::Int(value)
        }
        "abs" if call.integer(0)? == i64::from(i32::MIN) => return Err(Trap::Overflow.into()),
        "abs" | "labs" | "llabs" => Value::Int(call.integer(0)?.checked_abs().ok_or(Trap::Overflow)?),
        "vsprintf" | "vsnprintf" => {
            let (name, arguments) =
                without_list(call, library.memory, library.host)?.ok_or(Trap::NotModelled)?;
            Library { call: &Call { name, arguments: &arguments, ..*call }, ..library }.on_strings(name)?
        }

        VOLATILE_LOAD | VOLATILE_STORE => call.arguments.get(1).ok_or(Trap::NotModelled)?.0,
        // The callee has taken one argument.
        LIST_AFTER_CALL => Value::Pointer(moved(call.pointer(0)?, SLOT_SIZE)),
        "exit" | "_Exit" | "_exit" | "quick_exit" => return Err(Stop::Exit(call.integer(0)? as i32)),
        "assert" if call.arguments.first().is_some_and(|(value, _)| value.is_true()) => Value::Int(0),
        "abort" | "assert" | "__assert_fail" | "trap" => return Err(Stop::Abort),
        "unreachable" => return Err(Trap::Precondition.into()),
        "expect" | "assume_aligned" => call.arguments.first().ok_or(Trap::NotModelled)?.0,
        "omp_get_num_threads"
        | "omp_get_max_threads"
        | "omp_get_num_procs"
        | "omp_get_thread_limit"
        | "omp_test_lock"
        | "omp_test_nest_lock" => Value::Int(1),
        name if !knows(name) => return Ok(None),
        name if name == "prefetch" || name.starts_with("omp_") => Value::Int(0),
        name => library.on_strings(name)?,
    };
    Ok(Some(Reply::Value(value)))
}

/// The fuel that a call takes. A length past the end of an object costs nothing, as it ends the run.
pub(super) fn cost(
    function: Option<LibraryFunction>,
    arguments: impl Iterator<Item = Value> + Clone,
    memory: &Memory,
) -> u64 {
    let Some(function) = function.filter(|function| function.role == Role::Computes) else { return PRICE };
    let length = function.positions(Usage::Length).find_map(|position| arguments.clone().nth(position));
    let Some(Value::Int(length)) = length else { return PRICE };
    let fits = |argument| !matches!(argument, Value::Pointer(at) if memory.check(at, length as u64).is_err());
    if arguments.clone().all(fits) { PRICE + PRICE_OF_BYTE * length as u64 } else { PRICE }
}

/// The number that a text starts with, as `strtol` reads it, and how many bytes that takes.
fn leading_integer(text: &[u8], base: i64) -> Result<(i64, usize), Trap> {
    let blanks = text.iter().take_while(|byte| matches!(byte, b' ' | b'\t'..=b'\r')).count();
    let start = blanks + usize::from(matches!(text.get(blanks), Some(b'+' | b'-')));
    let (base, start) = match (base, &text[start..]) {
        (0 | 16, [b'0', b'x' | b'X', digit, ..]) if digit.is_ascii_hexdigit() => (16, start + 2),
        (0, [b'0', ..]) => (8, start),
        (0, _) => (10, start),
        (2..=36, _) => (base as u32, start),
        _ => return Err(Trap::NotModelled),
    };
    let end = start + text[start..].iter().take_while(|&&byte| char::from(byte).is_digit(base)).count();
    if end == start {
        return Ok((0, 0));
    }
    let size = i64::from_str_radix(&String::from_utf8_lossy(&text[start..end]), base)
        .map_err(|_| Trap::NotModelled)?;
    Ok((if text[blanks] == b'-' { -size } else { size }, end))
}

struct Library<'a, H> {
    call: &'a Call<'a>,
    memory: &'a mut Memory,
    host: &'a mut H,
}

impl<H: Host> Library<'_, H> {
    fn allocate(&mut self, size: u64, origin: Origin, zeroed: bool) -> Result<Value, Stop> {
        self.host.allocate(size, origin, zeroed, self.memory).map(Value::Pointer)
    }

    /// An allocation that may fail.
    fn request(&mut self, size: u64, zeroed: bool) -> Result<Value, Stop> {
        if self.host.may_allocate(size) {
            self.allocate(size, Origin::Heap, zeroed)
        } else {
            Ok(Value::Pointer(Pointer::NULL))
        }
    }

    fn reallocate(&mut self, old: Pointer, size: u64) -> Result<Value, Stop> {
        // The size of the caller's memory is not known, and C leaves a size of zero open.
        if size == 0 || matches!(self.memory.origin(old.object), Origin::Host(_)) {
            return Err(Trap::NotModelled.into());
        }
        let block = self.request(size, false)?;
        if let Value::Pointer(to @ Pointer { object: 1.., .. }) = block {
            self.copy(to, old, size.min(self.memory.bounds(old.object).end as u64))?;
            self.free(old)?;
        }
        Ok(block)
    }

    fn free(&mut self, block: Pointer) -> Result<Value, Stop> {
        match self.memory.origin(block.object) {
            _ if block == Pointer::NULL => {}
            Origin::Heap if block.offset == 0 => self.memory.free(block.object),
            Origin::Host(_) => {
                self.host.frees(self.memory.resolve(block), self.memory)?;
                self.memory.free(block.object);
            }
            _ => return Err(Breach::Free.into()),
        }
        Ok(Value::Int(0))
    }

    fn set(&mut self, start: Pointer, byte: u8, size: u64) -> Result<Value, Stop> {
        self.touch(start, size, true)?;
        let (words, pattern) = (size as i64 / 8, Value::Int(i64::from_le_bytes([byte; 8])));
        (0..words).try_for_each(|word| self.memory.store(moved(start, word * 8), Scalar::LONG, pattern))?;
        (words * 8..size as i64).try_for_each(|at| self.memory.store(moved(start, at), BYTE, pattern))?;
        Ok(Value::Pointer(start))
    }

    fn copy(&mut self, to: Pointer, from: Pointer, size: u64) -> Result<Value, Stop> {
        self.touch(from, size, false)?;
        self.touch(to, size, true)?;
        self.memory.copy(to, from, size, self.host)?;
        Ok(Value::Pointer(to))
    }

    /// Copies from the second argument to the first. The very same range is allowed, as it is when
    /// a struct is assigned to itself.
    fn copy_apart(&mut self, size: u64) -> Result<Value, Stop> {
        let (to, from) = (self.call.pointer(0)?, self.call.pointer(1)?);
        self.memory.check(to, size).and(self.memory.check(from, size))?;
        let is_shared = self.memory.resolve(to).object == self.memory.resolve(from).object;
        if is_shared && (1..size).contains(&to.offset.abs_diff(from.offset)) {
            return Err(Breach::OverlappingCopy.into());
        }
        self.copy(to, from, size)
    }

    /// C gives only the sign of the result a meaning, so this is -1, 0 or 1.
    fn compare(&mut self, most: u64, until_zero: bool) -> Result<Value, Stop> {
        let starts = [self.call.pointer(0)?, self.call.pointer(1)?];
        for at in 0..most.min(i64::MAX as u64) as i64 {
            let mut bytes = [0; 2];
            for (byte, start) in bytes.iter_mut().zip(starts) {
                self.touch(moved(start, at), 1, false)?;
                *byte = self.memory.load(moved(start, at), BYTE, self.host)?.to_integer(BYTE).unwrap_or(0);
            }
            if bytes[0] != bytes[1] || (until_zero && bytes[0] == 0) {
                return Ok(Value::Int((bytes[0] - bytes[1]).signum() as i64));
            } else if at as usize > LONGEST_TEXT << 8 {
                return Err(Stop::OutOfMemory);
            }
        }
        Ok(Value::Int(0))
    }

    fn text(&mut self, position: usize) -> Result<Vec<u8>, Stop> {
        let start = self.call.pointer(position)?;
        let bytes = text(start, self.memory, self.host)?;
        self.touch(start, bytes.len() as u64 + 1, false)?;
        Ok(bytes)
    }

    fn touch(&mut self, at: Pointer, size: u64, write: bool) -> Result<(), Stop> {
        self.memory.check(at, size)?;
        if H::WATCHES && size > 0 {
            self.host.access(Access { at, size, write, site: self.call.site }, self.memory)
        } else {
            Ok(())
        }
    }
}
