//! The functions of the C library that only compute: no observation, and no input.
//!
//! OpenMP's functions answer as in a team of one thread.

use presv_ir::{Pointer, Scalar, Trap, Value};

use super::memory::moved;
use super::{Access, Call, Host, Memory, Origin, Reply, Stop};

const BYTE: Scalar = Scalar::Int { bits: 8, signed: false };
const LONGEST_TEXT: usize = 1 << 16;

/// Is it one of the functions that [`call`] runs?
pub fn knows(name: &str) -> bool {
    const NAMES: &str = "malloc calloc realloc free aligned_alloc memalign posix_memalign alloca memset bzero \
        memcpy memmove memcmp strlen strcmp strncmp strcpy atoi atol atoll abs labs llabs exit _Exit _exit abort \
        assert __assert_fail unreachable trap expect prefetch assume_aligned polybench_alloc_data";
    let name = plain(name);
    is_listed(name, NAMES) || (name.starts_with("omp_") && !name.starts_with("omp_get_wt"))
}

/// Runs a call, or gives `None` when the function is not one of these. The host sees the accesses.
pub fn call<H: Host>(call: &Call, memory: &mut Memory, host: &mut H) -> Result<Option<Reply>, Stop> {
    let mut library = Library { call, memory, host };
    let size = |position| call.integer(position).map(|size| size as u64);
    let value = match plain(call.name) {
        "malloc" => library.allocate(size(0)?, Origin::Heap, false)?,
        "calloc" => library.allocate(size(0)?.saturating_mul(size(1)?), Origin::Heap, true)?,
        "polybench_alloc_data" => library.allocate(size(0)?.saturating_mul(size(1)?), Origin::Heap, false)?,
        "aligned_alloc" | "memalign" => library.allocate(size(1)?, Origin::Heap, false)?,
        "alloca" => library.allocate(size(0)?, Origin::Stack, false)?,
        "posix_memalign" => {
            let block = library.allocate(size(2)?, Origin::Heap, false)?;
            library.touch(call.pointer(0)?, 8, true)?;
            library.memory.store(call.pointer(0)?, Scalar::Pointer, block)?;
            Value::Int(0)
        }
        "realloc" => library.reallocate(call.pointer(0)?, size(1)?)?,
        "free" => library.free(call.pointer(0)?)?,
        "memset" => library.set(call.pointer(0)?, call.integer(1)? as u8, size(2)?)?,
        "bzero" => library.set(call.pointer(0)?, 0, size(1)?)?,
        "memcpy" | "memmove" => {
            let (to, from, size) = (call.pointer(0)?, call.pointer(1)?, size(2)?);
            let overlap = to.object == from.object && (1..size).contains(&to.offset.abs_diff(from.offset));
            if overlap && plain(call.name) == "memcpy" {
                return Err(Trap::NotModelled.into());
            }
            library.copy(to, from, size)?
        }
        "strlen" => Value::Int(library.text(0)?.len() as i64),
        "strcpy" => {
            let size = library.text(1)?.len() as u64 + 1;
            library.copy(call.pointer(0)?, call.pointer(1)?, size)?
        }
        "strcmp" => library.compare(u64::MAX, true)?,
        "strncmp" => library.compare(size(2)?, true)?,
        "memcmp" => library.compare(size(2)?, false)?,
        "atoi" | "atol" | "atoll" => Value::Int(leading_integer(&library.text(0)?)?),
        "abs" if call.integer(0)? == i64::from(i32::MIN) => return Err(Trap::Overflow.into()),
        "abs" | "labs" | "llabs" => Value::Int(call.integer(0)?.checked_abs().ok_or(Trap::Overflow)?),
        "exit" | "_Exit" | "_exit" => return Err(Stop::Exit(call.integer(0)? as i32)),
        "assert" if call.arguments.first().is_some_and(|(value, _)| value.is_true()) => Value::Int(0),
        "abort" | "assert" | "__assert_fail" | "trap" => return Err(Stop::Abort),
        "unreachable" => return Err(Trap::NotModelled.into()),
        "expect" | "assume_aligned" => call.arguments.first().ok_or(Trap::NotModelled)?.0,
        "omp_get_num_threads"
        | "omp_get_max_threads"
        | "omp_get_num_procs"
        | "omp_get_thread_limit"
        | "omp_test_lock"
        | "omp_test_nest_lock" => Value::Int(1),
        name if knows(name) => Value::Int(0),
        _ => return Ok(None),
    };
    Ok(Some(Reply::Value(value)))
}

/// The bytes from `start` up to a zero.
pub fn text(start: Pointer, memory: &mut Memory, host: &mut impl Host) -> Result<Vec<u8>, Stop> {
    let mut bytes = Vec::new();
    while bytes.len() < LONGEST_TEXT {
        match memory.load(moved(start, bytes.len() as i64), BYTE, host)? {
            Value::Int(byte @ 1..) => bytes.push(byte as u8),
            _ => return Ok(bytes),
        }
    }
    Err(Stop::OutOfMemory)
}

/// The fuel that a call takes.
pub(super) fn cost(call: &Call) -> i64 {
    let bytes = if plain(call.name).starts_with("mem") { call.integer(2).unwrap_or(0) } else { 0 };
    200 + bytes.clamp(0, 1 << 30)
}

pub(super) fn is_listed(name: &str, words: &str) -> bool {
    words.contains(name) && words.split(' ').any(|word| word == name)
}

fn plain(name: &str) -> &str {
    name.strip_prefix("__builtin_").unwrap_or(name)
}

fn leading_integer(text: &[u8]) -> Result<i64, Trap> {
    let text = text.trim_ascii_start();
    let sign = usize::from(matches!(text.first(), Some(b'+' | b'-')));
    match text[sign..].iter().take_while(|byte| byte.is_ascii_digit()).count() {
        0 => Ok(0),
        digits => String::from_utf8_lossy(&text[..sign + digits]).parse().map_err(|_| Trap::NotModelled),
    }
}

struct Library<'a, H> {
    call: &'a Call<'a>,
    memory: &'a mut Memory,
    host: &'a mut H,
}

impl<H: Host> Library<'_, H> {
    fn allocate(&mut self, size: u64, origin: Origin, zeroed: bool) -> Result<Value, Stop> {
        let block = self.memory.allocate(size, origin, zeroed)?;
        self.host.created(block.object);
        Ok(Value::Pointer(block))
    }

    fn reallocate(&mut self, old: Pointer, size: u64) -> Result<Value, Stop> {
        let block = self.allocate(size, Origin::Heap, false)?;
        if let Value::Pointer(to) = block {
            self.copy(to, old, size.min(self.memory.bounds(old.object).end as u64))?;
        }
        self.free(old).and(Ok(block))
    }

    fn free(&mut self, block: Pointer) -> Result<Value, Stop> {
        match self.memory.origin(block.object) {
            _ if block == Pointer::NULL => {}
            Origin::Heap if block.offset == 0 => self.memory.free(block.object),
            // Whether the caller's memory came from `malloc` is not known.
            Origin::Host(_) => return Err(Trap::NotModelled.into()),
            _ => return Err(Trap::OutOfBounds.into()),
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
            self.host.access(Access { at, size, write, site: self.call.site })
        } else {
            Ok(())
        }
    }
}
