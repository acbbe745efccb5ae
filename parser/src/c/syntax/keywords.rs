//! The reserved words of C11 and GNU C.

use crate::c::preprocess::Unit;
use crate::c::token::Kind;

const KEYWORDS: &[(Kind, &str)] = &[
    (
        Kind::TypeWord,
        "void char short int long float double signed __signed __signed__ unsigned _Bool _Complex __complex__ \
         __int128 __int128_t __uint128_t __float128 __float80 _Float16 _Float32 _Float64 _Float128 _Float32x \
         _Float64x _Decimal32 _Decimal64 _Decimal128 __builtin_va_list __auto_type",
    ),
    (
        Kind::Qualifier,
        "const __const __const__ volatile __volatile __volatile__ restrict __restrict __restrict__",
    ),
    (
        Kind::StorageWord,
        "typedef extern static auto register _Thread_local __thread inline __inline __inline__ _Noreturn",
    ),
    (Kind::Record, "struct union"),
    (Kind::Enum, "enum"),
    (Kind::TypeOf, "typeof __typeof __typeof__"),
    (Kind::AtomicOf, "_Atomic"),
    (Kind::If, "if"),
    (Kind::Else, "else"),
    (Kind::While, "while"),
    (Kind::Do, "do"),
    (Kind::For, "for"),
    (Kind::Switch, "switch"),
    (Kind::Case, "case"),
    (Kind::Default, "default"),
    (Kind::Goto, "goto"),
    (Kind::Break, "break"),
    (Kind::Continue, "continue"),
    (Kind::Return, "return"),
    (Kind::SizeOf, "sizeof"),
    (Kind::AlignOf, "_Alignof __alignof __alignof__"),
    (Kind::Generic, "_Generic"),
    (Kind::StaticAssert, "_Static_assert"),
    (Kind::OffsetOf, "__builtin_offsetof"),
    (Kind::TypeBuiltin, "__builtin_va_arg __builtin_types_compatible_p __builtin_convertvector"),
    (Kind::ComplexPart, "__real __real__ __imag __imag__"),
    (Kind::LocalLabel, "__label__"),
    (Kind::Asm, "asm __asm __asm__"),
    (Kind::Attribute, "__attribute __attribute__ _Alignas"),
    (Kind::Extension, "__extension__"),
];

/// Attributes that leave the meaning of a correct program alone.
const HARMLESS_ATTRIBUTES: &str = "access alloc_align alloc_size always_inline artificial cold const deprecated \
    error externally_visible fallthrough flatten format format_arg gnu gnu_inline hot leaf malloc may_alias \
    maybe_unused no_instrument_function noclone nodiscard noinline noipa nonnull nonstring noreturn nothrow pure \
    returns_nonnull section sentinel unused used visibility warn_unused_result warning weak";

/// The kind of each symbol as a name: that of its keyword, or `Name`.
pub fn kinds(unit: &Unit) -> Vec<Kind> {
    let mut kinds = vec![Kind::Name; unit.names.count()];
    for &(kind, words) in KEYWORDS {
        words.split(' ').filter_map(|word| unit.names.find(word)).for_each(|word| kinds[word.index()] = kind);
    }
    kinds
}

pub fn is_harmless_attribute(name: &str) -> bool {
    HARMLESS_ATTRIBUTES.split(' ').any(|harmless| harmless == name)
}
