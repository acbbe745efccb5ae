//! The functions of `string.h` and `ctype.h` that search, join and classify, and `sprintf`, in the C locale.

use presv_ir::library::{LibraryFunction, Usage};
use presv_ir::{Pointer, Trap, Value};

use super::Library;

use crate::memory::moved;
use crate::text::{BYTE, LONGEST_TEXT, text_up_to};
use crate::{Argument, Host, Origin, Stop, format, read_arguments};

impl<H: Host> Library<'_, H> {
    pub(super) fn on_strings(&mut self, name: &str) -> Result<Value, Stop> {
        let call = self.call;
        let size = |position| call.integer(position).map(|size| size as usize);
        let within = |found: Option<usize>| {
            Ok::<_, Stop>(Value::Pointer(
                found.map_or(Ok(Pointer::NULL), |at| call.pointer(0).map(|start| moved(start, at as i64)))?,
            ))
        };
        match name {
            "strnlen" => Ok(Value::Int(self.bounded_text(0, size(1)?)?.len() as i64)),
            "strchr" | "strrchr" => {
                let (text, wanted) = ([self.text(0)?, vec![0]].concat(), call.integer(1)? as u8);
                let (mut bytes, is_wanted) = (text.iter(), |byte: &u8| *byte == wanted);
                within(if name == "strchr" { bytes.position(is_wanted) } else { bytes.rposition(is_wanted) })
            }
            "memchr" => within(self.find_byte(call.integer(1)? as u8, size(2)?)?),
            "strstr" => {
                let (text, part) = (self.text(0)?, self.text(1)?);
                within((0..=text.len()).find(|&at| text[at..].starts_with(&part)))
            }
            "strspn" | "strcspn" | "strpbrk" => {
                let (text, set) = (self.text(0)?, self.text(1)?);
                let end = text.iter().position(|byte| set.contains(byte) != (name == "strspn"));
                if name == "strpbrk" { within(end) } else { Ok(Value::Int(end.unwrap_or(text.len()) as i64)) }
            }
            "strcat" | "strncat" => {
                let more = if name == "strcat" { self.text(1)? } else { self.bounded_text(1, size(2)?)? };
                let end = self.text(0)?.len();
                self.put(end, &[more, vec![0]].concat()).and(within(Some(0)))
            }
            "stpcpy" => {
                let text = self.text(1)?;
                self.put(0, &[&text[..], &[0]].concat()).and(within(Some(text.len())))
            }
            "strncpy" if size(2)? <= LONGEST_TEXT => {
                let mut bytes = self.bounded_text(1, size(2)?)?;
                bytes.resize(size(2)?, 0);
                self.put(0, &bytes).and(within(Some(0)))
            }
            "strdup" | "strndup" => {
                let text = if name == "strdup" { self.text(0)? } else { self.bounded_text(0, size(1)?)? };
                let copy = self.allocate(text.len() as u64 + 1, Origin::Heap, true)?;
                let Value::Pointer(start) = copy else { return Ok(copy) };
                self.write(start, &text).map(|()| copy)
            }
            "sprintf" | "snprintf" => self.print(name),
            _ => Ok(Value::Int(on_character(name, call.integer(0)?).ok_or(Trap::NotModelled)?)),
        }
    }

    fn print(&mut self, name: &str) -> Result<Value, Stop> {
        let position = LibraryFunction::named(name)
            .and_then(|it| it.positions(Usage::PrintFormat).next())
            .ok_or(Trap::NotModelled)?;
        let arguments = read_arguments(self.call, self.memory, self.host)?;
        let Some([Argument::Text(template), rest @ ..]) = arguments.get(position..) else {
            return Err(Trap::NotModelled.into());
        };
        let text = format::print(template, rest)?;
        let room = if name == "snprintf" { self.call.integer(1)? as usize } else { usize::MAX };
        if room > 0 {
            self.put(0, &[&text[..text.len().min(room - 1)], &[0]].concat())?;
        }
        Ok(Value::Int(text.len() as i64))
    }

    fn bounded_text(&mut self, position: usize, most: usize) -> Result<Vec<u8>, Stop> {
        let start = self.call.pointer(position)?;
        let bytes = text_up_to(start, Some(most), self.memory, self.host)?;
        self.touch(start, most.min(bytes.len() + 1) as u64, false)?;
        Ok(bytes)
    }

    /// It reads no further than the byte that it finds.
    fn find_byte(&mut self, wanted: u8, count: usize) -> Result<Option<usize>, Stop> {
        for position in 0..count.min(LONGEST_TEXT) {
            let at = moved(self.call.pointer(0)?, position as i64);
            self.touch(at, 1, false)?;
            if self.memory.load(at, BYTE, self.host)? == Value::Int(wanted.into()) {
                return Ok(Some(position));
            }
        }
        if count > LONGEST_TEXT { Err(Stop::OutOfMemory) } else { Ok(None) }
    }

    /// Writes behind the first argument. Where another leads into that object, the two may overlap.
    fn put(&mut self, offset: usize, bytes: &[u8]) -> Result<(), Stop> {
        let start = self.call.pointer(0)?;
        let object = |at: Pointer| self.memory.resolve(at).object;
        let is_shared =
            |(value, _): &(Value, _)| matches!(*value, Value::Pointer(at) if object(at) == object(start));
        if self.call.arguments[1..].iter().any(is_shared) {
            return Err(Trap::NotModelled.into());
        }
        self.write(moved(start, offset as i64), bytes)
    }

    fn write(&mut self, start: Pointer, bytes: &[u8]) -> Result<(), Stop> {
        self.touch(start, bytes.len() as u64, true)?;
        let mut cells = bytes.iter().zip(0..);
        cells.try_for_each(|(&byte, at)| self.memory.store(moved(start, at), BYTE, Value::Int(byte.into())))
    }
}

/// A test that holds gives the bit of its class, as in glibc.
fn on_character(name: &str, code: i64) -> Option<i64> {
    // `EOF` is in no class, like the last byte.
    let byte = (-1..=255).contains(&code).then_some(code as u8)?;
    let (holds, bit) = match name {
        "tolower" => return Some(if byte.is_ascii_uppercase() { code + 32 } else { code }),
        "toupper" => return Some(if byte.is_ascii_lowercase() { code - 32 } else { code }),
        "isblank" => (matches!(byte, b' ' | b'\t'), 0),
        "iscntrl" => (byte.is_ascii_control(), 1),
        "ispunct" => (byte.is_ascii_punctuation(), 2),
        "isalnum" => (byte.is_ascii_alphanumeric(), 3),
        "isupper" => (byte.is_ascii_uppercase(), 8),
        "islower" => (byte.is_ascii_lowercase(), 9),
        "isalpha" => (byte.is_ascii_alphabetic(), 10),
        "isdigit" => (byte.is_ascii_digit(), 11),
        "isxdigit" => (byte.is_ascii_hexdigit(), 12),
        "isspace" => (matches!(byte, b' ' | b'\t'..=b'\r'), 13),
        "isprint" => (matches!(byte, b' '..=b'~'), 14),
        "isgraph" => (byte.is_ascii_graphic(), 15),
        _ => return None,
    };
    Some(i64::from(holds) << bit)
}
