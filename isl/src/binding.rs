//! The macros that declare isl's types and functions, and the conversions at the boundary.
//!
//! isl either takes an operand (`__isl_take`) or only looks at it (`__isl_keep`). A `take` method
//! hands isl a new reference to each operand, and a `keep` method lends them. Every function
//! accepts null and then fails, so one check after the call covers its operands too.

use std::ffi::{CStr, CString, c_char, c_int, c_long, c_uint, c_void};

use crate::{Ctx, Error, Result};

/// A kind of dimension.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dim {
    Param,
    /// Of a map's domain, or of an [`Aff`](crate::Aff)'s.
    In,
    Out,
    Set,
    /// An integer division or an existential variable.
    Div,
}

/// A value that isl computed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Number {
    Integer(i128),
    /// A numerator, and a denominator above 1.
    Fraction(i128, i128),
    Infinity,
    NegativeInfinity,
    /// The extreme of an empty set, for one.
    Undefined,
}

impl Number {
    pub fn integer(self) -> Option<i128> {
        match self {
            Number::Integer(value) => Some(value),
            _ => None,
        }
    }
}

pub(crate) type Raw = *mut c_void;

/// An operand of a C function.
pub(crate) trait Operand: Sized {
    type Raw;
    /// What must live for the length of the call.
    type Held;

    fn hold(self, ctx: &Ctx) -> Result<Self::Held>;
    fn take(held: &Self::Held, ctx: &Ctx) -> Self::Raw;
    fn keep(held: &Self::Held, ctx: &Ctx) -> Self::Raw {
        Self::take(held, ctx)
    }
}

/// The result of a C function.
pub(crate) trait Outcome: Sized {
    type Raw;

    /// # Safety
    /// `raw` must be what a function of `ctx` has just given, with the ownership.
    unsafe fn receive(raw: Self::Raw, ctx: &Ctx) -> Result<Self>;
}

macro_rules! plain_operands {
    ($($rust:ty => $c:ty, $convert:expr;)*) => {$(
        impl Operand for $rust {
            type Raw = $c;
            type Held = $c;

            fn hold(self, _: &Ctx) -> Result<$c> {
                $convert(self).ok_or(Error::TooLarge)
            }

            fn take(held: &$c, _: &Ctx) -> $c {
                *held
            }
        }
    )*};
}

plain_operands! {
    // Small enough to be passed as `int` or as `unsigned`.
    usize => c_uint, |count: usize| c_int::try_from(count).ok().map(c_int::unsigned_abs);
    i32 => c_int, Some;
    Dim => c_int, |dim| Some(match dim { Dim::Param => 1, Dim::In => 2, Dim::Out | Dim::Set => 3, Dim::Div => 4 });
}

impl Operand for &str {
    type Raw = *const c_char;
    type Held = CString;

    fn hold(self, _: &Ctx) -> Result<CString> {
        CString::new(self).map_err(|error| Error::Failed(error.to_string()))
    }

    fn take(held: &CString, _: &Ctx) -> *const c_char {
        held.as_ptr()
    }
}

/// Passed as an `isl_val`, to `take` methods only.
impl Operand for i128 {
    type Raw = Raw;
    type Held = i128;

    fn hold(self, _: &Ctx) -> Result<i128> {
        Ok(self)
    }

    fn take(held: &i128, ctx: &Ctx) -> Raw {
        // SAFETY: the context is alive, and the one chunk has the stated size.
        unsafe {
            if let Ok(small) = c_long::try_from(*held) {
                return isl_val_int_from_si(ctx.raw(), small);
            }
            let magnitude = held.unsigned_abs();
            let value = isl_val_int_from_chunks(ctx.raw(), 1, 16, (&raw const magnitude).cast());
            if *held < 0 { isl_val_neg(value) } else { value }
        }
    }
}

impl Outcome for bool {
    type Raw = c_int;

    unsafe fn receive(raw: c_int, ctx: &Ctx) -> Result<bool> {
        ctx.check(raw < 0).map(|()| raw > 0)
    }
}

impl Outcome for usize {
    type Raw = c_int;

    unsafe fn receive(raw: c_int, ctx: &Ctx) -> Result<usize> {
        ctx.check(raw < 0).map(|()| raw as usize)
    }
}

impl Outcome for String {
    type Raw = *mut c_char;

    unsafe fn receive(raw: *mut c_char, ctx: &Ctx) -> Result<String> {
        // SAFETY: isl gives a C string from `malloc`, or null.
        unsafe {
            let text = (!raw.is_null()).then(|| CStr::from_ptr(raw).to_string_lossy().into_owned());
            free(raw.cast());
            ctx.check(text.is_none()).map(|()| text.unwrap_or_default())
        }
    }
}

/// A name that isl goes on owning.
impl Outcome for Option<String> {
    type Raw = *const c_char;

    unsafe fn receive(raw: *const c_char, ctx: &Ctx) -> Result<Option<String>> {
        ctx.check(false)?;
        // SAFETY: the name lives as long as the object that it was asked of.
        Ok((!raw.is_null()).then(|| unsafe { CStr::from_ptr(raw) }.to_string_lossy().into_owned()))
    }
}

impl Outcome for Number {
    type Raw = Raw;

    unsafe fn receive(raw: Raw, ctx: &Ctx) -> Result<Number> {
        // SAFETY: `raw` is an `isl_val` of ours or null, and it is freed once.
        unsafe {
            let number = ctx.check(raw.is_null()).and_then(|()| read_number(raw, ctx));
            isl_val_free(raw);
            number
        }
    }
}

impl Outcome for i128 {
    type Raw = Raw;

    unsafe fn receive(raw: Raw, ctx: &Ctx) -> Result<i128> {
        // SAFETY: as the caller promises.
        unsafe { Number::receive(raw, ctx) }?.integer().ok_or_else(|| Error::Failed("not an integer".into()))
    }
}

/// # Safety
/// `value` must be a live `isl_val`.
unsafe fn read_number(value: Raw, ctx: &Ctx) -> Result<Number> {
    // SAFETY: these calls only look at the value.
    let text = unsafe {
        if isl_val_is_int(value) > 0 && isl_val_n_abs_num_chunks(value, 4) <= 1 {
            return Ok(Number::Integer(isl_val_get_num_si(value).into()));
        }
        String::receive(isl_val_to_str(value), ctx)?
    };
    let integer = |digits: &str| digits.parse().map_err(|_| Error::TooLarge);
    Ok(match (text.as_str(), text.split_once('/')) {
        ("infty", _) => Number::Infinity,
        ("-infty", _) => Number::NegativeInfinity,
        ("NaN", _) => Number::Undefined,
        (_, Some((top, bottom))) => Number::Fraction(integer(top)?, integer(bottom)?),
        (whole, None) => Number::Integer(integer(whole)?),
    })
}

unsafe extern "C" {
    fn free(memory: Raw);
    fn isl_val_int_from_si(ctx: Raw, value: c_long) -> Raw;
    fn isl_val_int_from_chunks(ctx: Raw, count: usize, size: usize, chunks: *const c_void) -> Raw;
    fn isl_val_neg(value: Raw) -> Raw;
    fn isl_val_free(value: Raw) -> Raw;
    fn isl_val_is_int(value: Raw) -> c_int;
    fn isl_val_n_abs_num_chunks(value: Raw, size: usize) -> c_int;
    fn isl_val_get_num_si(value: Raw) -> c_long;
    fn isl_val_to_str(value: Raw) -> *mut c_char;
}

/// Calls the C function `$symbol`, after the raw operands in brackets.
macro_rules! call {
    ($ctx:expr, $symbol:expr, $pass:ident, [$($raw:expr)?] $($operand:ident: $ty:ty),* => $result:ty) => {{
        #[allow(unused_imports)]
        use $crate::binding::{Operand, Outcome, Raw};
        #[allow(clashing_extern_declarations)]
        unsafe extern "C" {
            #[link_name = $symbol]
            fn foreign($(_: call!(@raw $raw),)? $(_: <$ty as Operand>::Raw),*) -> <$result as Outcome>::Raw;
        }
        let ctx: &$crate::Ctx = $ctx;
        $(let $operand = <$ty as Operand>::hold($operand, ctx)?;)*
        // SAFETY: the declaration matches isl's header, and the operands are alive and of this context.
        unsafe { <$result as Outcome>::receive(foreign($($raw,)? $(<$ty as Operand>::$pass(&$operand, ctx)),*), ctx) }
    }};
    (@raw $raw:expr) => { Raw };
}

/// Declares a reference-counted type whose functions start with `$prefix`.
macro_rules! object {
    ($(#[$doc:meta])* $vis:vis $name:ident $prefix:literal) => {
        $(#[$doc])*
        $vis struct $name {
            raw: $crate::binding::Raw,
            ctx: $crate::Ctx,
        }

        const _: () = {
            use $crate::binding::{Operand, Outcome, Raw};
            use $crate::{Ctx, Error, Result};

            unsafe extern "C" {
                #[link_name = concat!($prefix, "copy")]
                fn copy(object: Raw) -> Raw;
                #[link_name = concat!($prefix, "free")]
                fn free(object: Raw) -> Raw;
            }

            impl $name {
                #[allow(dead_code)]
                pub fn ctx(&self) -> &Ctx {
                    &self.ctx
                }
            }

            impl Clone for $name {
                fn clone(&self) -> $name {
                    // SAFETY: the object is alive.
                    $name { raw: unsafe { copy(self.raw) }, ctx: self.ctx.clone() }
                }
            }

            impl Drop for $name {
                fn drop(&mut self) {
                    // SAFETY: this gives up our one reference.
                    unsafe { free(self.raw) };
                }
            }

            impl Operand for &$name {
                type Raw = Raw;
                type Held = Raw;

                fn hold(self, ctx: &Ctx) -> Result<Raw> {
                    let same = self.ctx.raw() == ctx.raw();
                    if same { Ok(self.raw) } else { Err(Error::Failed("operands of two contexts".into())) }
                }

                fn take(held: &Raw, _: &Ctx) -> Raw {
                    // SAFETY: the object is borrowed for the whole call.
                    unsafe { copy(*held) }
                }

                fn keep(held: &Raw, _: &Ctx) -> Raw {
                    *held
                }
            }

            impl Outcome for $name {
                type Raw = Raw;

                unsafe fn receive(raw: Raw, ctx: &Ctx) -> Result<$name> {
                    let object = $name { raw, ctx: ctx.clone() };
                    ctx.check(raw.is_null()).map(|()| object)
                }
            }
        };
    };
}

/// Declares methods. `= "name"` gives a C name that differs from the method's.
macro_rules! methods {
    ($name:ident $prefix:literal $($pass:ident {$(
        $(#[$doc:meta])* $method:ident($($operand:ident: $ty:ty),*) -> $result:ty $(= $symbol:literal)?;
    )*})*) => {
        impl $name {$($(
            methods!(@one $pass $name [$(#[$doc])*] $method($($operand: $ty),*) -> $result,
                concat!($prefix, methods!(@symbol $method $($symbol)?)));
        )*)*}
    };
    (@symbol $method:ident) => { stringify!($method) };
    (@symbol $method:ident $symbol:literal) => { $symbol };
    // A constructor that takes the context first.
    (@one create $name:ident [$($doc:tt)*] $method:ident($($operand:ident: $ty:ty),*) -> $result:ty, $symbol:expr) => {
        $($doc)*
        pub fn $method(ctx: &$crate::Ctx, $($operand: $ty),*) -> $crate::Result<$result> {
            call!(ctx, $symbol, take, [ctx.raw()] $($operand: $ty),* => $result)
        }
    };
    // A constructor that takes another object first.
    (@one from $name:ident [$($doc:tt)*] $method:ident($first:ident: $of:ty $(, $operand:ident: $ty:ty)*) -> $result:ty, $symbol:expr) => {
        $($doc)*
        pub fn $method($first: $of, $($operand: $ty),*) -> $crate::Result<$result> {
            call!($first.ctx(), $symbol, take, [] $first: $of $(, $operand: $ty)* => $result)
        }
    };
    (@one $pass:ident $name:ident [$($doc:tt)*] $method:ident($($operand:ident: $ty:ty),*) -> $result:ty, $symbol:expr) => {
        $($doc)*
        #[allow(clippy::should_implement_trait)]
        pub fn $method(&self, $($operand: $ty),*) -> $crate::Result<$result> {
            let this = self;
            call!(self.ctx(), $symbol, $pass, [] this: &$name $(, $operand: $ty)* => $result)
        }
    };
}

/// Gives types their text in isl's syntax.
macro_rules! printable {
    ($($name:ident $prefix:literal),*) => {$(
        methods!($name $prefix keep { to_text() -> String = "to_str"; });

        impl std::fmt::Debug for $name {
            fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                out.write_str(&self.to_text().unwrap_or_else(|error| format!("<{error}>")))
            }
        }
    )*};
}

/// Declares a method that gives the parts of an object, through the C function that lists them.
macro_rules! parts {
    ($name:ident $method:ident $symbol:literal -> $item:ident $prefix:literal) => {
        impl $name {
            pub fn $method(&self) -> $crate::Result<Vec<$item>> {
                object!(List $prefix);
                methods!(List $prefix keep { size() -> usize; get_at(position: usize) -> $item; });
                let this = self;
                let list = call!(self.ctx(), $symbol, keep, [] this: &$name => List)?;
                (0..list.size()?).map(|position| list.get_at(position)).collect()
            }
        }
    };
}
