//! Calls to the outside world, kept as a list, with the values that the world delivers.

use presv_ir::{Pointer, Scalar, Trap, Value};

use super::memory::moved;
use super::{Access, Call, Host, Memory, Origin, Reply, Site, Stop, library};

/// A run that makes more calls than this is stopped.
const MOST_EVENTS: usize = 1 << 20;

/// A call to a function without a body that is not in the [`library`].
#[derive(Clone, Debug)]
pub struct Event {
    pub name: String,
    pub arguments: Vec<Argument>,
    pub site: Site,
}

/// An argument, as far as it can be told from outside the program.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Argument {
    Number(Value, Scalar),
    /// A string literal, or what a `%s` prints.
    Text(Vec<u8>),
    Pointer(Pointer, Origin),
}

/// A value that the world is asked for.
#[derive(Clone, Copy, Debug)]
pub struct Delivery<'a> {
    pub function: &'a str,
    pub ty: Scalar,
    /// The pointer argument that it is stored behind, and how many bytes behind. `None` for the result.
    pub into: Option<(usize, i64)>,
}

/// A host that records calls, and delivers the given values in order and zeros after them.
#[derive(Clone, Debug, Default)]
pub struct Recorder {
    pub events: Vec<Event>,
    pub delivered: std::collections::VecDeque<Value>,
}

impl Host for Recorder {
    fn call(&mut self, call: &Call, memory: &mut Memory) -> Result<Reply, Stop> {
        if let Some(reply) = library::call(call, memory, self)? {
            return Ok(reply);
        }
        let (event, reply) = Event::perform(call, memory, self, |recorder, wanted, _| {
            Ok(recorder.delivered.pop_front().unwrap_or(Value::zero(wanted.ty)))
        })?;
        event.add_to(&mut self.events)?;
        Ok(reply)
    }
}

impl Event {
    /// Makes a call as a world does that changes no more than it must. `scanf` converts all its
    /// fields, the functions that print return zero, and `deliver` gives every other value.
    pub fn perform<H: Host>(
        call: &Call,
        memory: &mut Memory,
        host: &mut H,
        mut deliver: impl FnMut(&mut H, Delivery, &mut Memory) -> Result<Value, Stop>,
    ) -> Result<(Event, Reply), Stop> {
        let name =
            call.name.strip_prefix("__isoc99_").or(call.name.strip_prefix("__builtin_")).unwrap_or(call.name);
        let event =
            Event { name: name.to_owned(), arguments: arguments(name, call, memory, host)?, site: call.site };
        let mut store = |argument: usize, offset: i64, ty: Scalar, memory: &mut Memory| {
            let at = moved(call.pointer(argument)?, offset);
            let value =
                deliver(host, Delivery { function: name, ty, into: Some((argument, offset)) }, memory)?;
            if H::WATCHES {
                host.access(Access { at, size: ty.size(), write: true, site: call.site })?;
            }
            memory.store(at, ty, value)
        };
        let reply = match (name, call.result) {
            ("scanf" | "fscanf", _) => {
                let format = usize::from(name == "fscanf");
                let Some(Argument::Text(text)) = event.arguments.get(format) else {
                    return Err(Trap::NotModelled.into());
                };
                let fields = conversions(text, true);
                for (position, field) in fields.iter().enumerate() {
                    store(format + 1 + position, 0, field.ok_or(Trap::NotModelled)?, memory)?;
                }
                Reply::Value(Value::Int(fields.len() as i64))
            }
            ("gettimeofday" | "clock_gettime", _) => {
                let time = usize::from(name == "clock_gettime");
                store(time, 0, Scalar::LONG, memory)?;
                store(time, 8, Scalar::LONG, memory)?;
                Reply::Done
            }
            _ if is_unmatched(name) => return Err(Trap::NotModelled.into()),
            (_, None) | ("printf" | "fprintf" | "puts" | "fputs" | "putchar" | "fputc" | "putc", _) => {
                Reply::Done
            }
            ("fflush" | "fclose", _) => Reply::Done,
            (_, Some(ty)) => {
                Reply::Value(deliver(host, Delivery { function: name, ty, into: None }, memory)?)
            }
        };
        Ok((event, reply))
    }

    /// Appends it to a list of bounded length.
    pub fn add_to(self, events: &mut Vec<Event>) -> Result<(), Stop> {
        events.push(self);
        if events.len() > MOST_EVENTS { Err(Stop::OutOfMemory) } else { Ok(()) }
    }
}

/// The types of the arguments that a format of `printf` takes, or that one of `scanf` stores into.
/// `None` is a string.
pub fn conversions(format: &[u8], scanning: bool) -> Vec<Option<Scalar>> {
    let (mut types, mut rest) = (Vec::new(), format.iter().copied());
    while rest.any(|byte| byte == b'%') {
        let (mut bits, mut skipped) = (32, false);
        for byte in rest.by_ref() {
            let ty = match byte {
                b'%' => break,
                b'd' | b'i' => Some(Scalar::Int { bits, signed: true }),
                b'u' | b'x' | b'X' | b'o' => Some(Scalar::Int { bits, signed: false }),
                b'c' => Some(if scanning { Scalar::CHAR } else { Scalar::INT }),
                b'f' | b'F' | b'e' | b'E' | b'g' | b'G' | b'a' | b'A' => {
                    Some(if scanning && bits < 64 { Scalar::Float } else { Scalar::Double })
                }
                b'p' => Some(Scalar::Pointer),
                b's' | b'[' | b'n' | b'L' => None,
                _ => {
                    match byte {
                        b'l' | b'z' | b'j' | b't' => bits = 64,
                        b'h' if scanning => bits = (bits / 2).max(8),
                        b'*' if scanning => skipped = true,
                        b'*' => types.push(Some(Scalar::INT)),
                        _ => {}
                    }
                    continue;
                }
            };
            types.extend((!skipped).then_some(ty));
            break;
        }
    }
    types
}

/// Does the C standard say what it computes, so that no world may deliver just any value for it?
fn is_unmatched(name: &str) -> bool {
    const NAMES: &str = "sprintf snprintf vsprintf vsnprintf sscanf fgets gets fread read qsort bsearch atof div \
        ldiv lldiv frexp frexpf modf modff remquo sincos toupper tolower isalpha isdigit isalnum isspace isupper \
        islower ispunct isprint isxdigit iscntrl isgraph isblank setjmp longjmp _setjmp atexit ffs strcat strncat \
        strncpy strchr strrchr strstr strdup strndup strnlen strtok strspn strcspn strpbrk strtol strtoul strtoll \
        strtoull strtod strtof strcasecmp strncasecmp memchr va_start va_arg va_end va_copy cbrt erf erfc tgamma \
        lgamma asinh acosh atanh remainder nextafter creal cimag cabs conj";
    const PREFIXES: [&str; 9] =
        ["pthread_", "thrd_", "mtx_", "atomic_", "__", "popcount", "clz", "ctz", "bswap"];
    library::is_listed(name, NAMES) || PREFIXES.iter().any(|prefix| name.starts_with(prefix))
}

fn arguments(
    name: &str,
    call: &Call,
    memory: &mut Memory,
    host: &mut impl Host,
) -> Result<Vec<Argument>, Stop> {
    let mut texts = Vec::new();
    match name {
        "puts" | "fputs" | "scanf" => texts.push(0),
        "fscanf" => texts.push(1),
        "printf" | "fprintf" => {
            let format = usize::from(name == "fprintf");
            let fields = conversions(&library::text(call.pointer(format)?, memory, host)?, false);
            texts.extend(
                (0..fields.len()).filter(|&field| fields[field].is_none()).map(|field| format + 1 + field),
            );
            texts.push(format);
        }
        _ => {}
    }
    let describe = |(position, &(value, ty)): (usize, &(Value, Scalar))| match value {
        Value::Pointer(at) if texts.contains(&position) || memory.origin(at.object) == Origin::Text => {
            library::text(at, memory, host).map(Argument::Text).map_err(|_| Trap::NotModelled.into())
        }
        Value::Pointer(at) => Ok(Argument::Pointer(at, memory.origin(at.object))),
        _ => Ok(Argument::Number(value, ty)),
    };
    call.arguments.iter().enumerate().map(describe).collect()
}
