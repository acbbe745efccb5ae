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
    (Kind::VaArg, "__builtin_va_arg"),
    (Kind::TypeBuiltin, "__builtin_types_compatible_p __builtin_convertvector"),
    (Kind::ComplexPart, "__real __real__ __imag __imag__"),
    (Kind::LocalLabel, "__label__"),
    (Kind::Asm, "asm __asm __asm__"),
    (Kind::Attribute, "__attribute __attribute__ _Alignas"),
    (Kind::Extension, "__extension__"),
];

/// Attributes that leave the meaning of a correct program alone.
const HINTS: &str = "access alloc_size always_inline artificial clang cold counted_by deprecated designated_init \
    error externally_visible fallthrough fd_arg fd_arg_read fd_arg_write flatten format format_arg gnu hot likely \
    maybe_unused no_icf no_instrument_function no_profile_instrument_function no_reorder no_sanitize \
    no_sanitize_address no_sanitize_thread no_sanitize_undefined no_stack_protector noclone nodiscard noinline \
    noipa nonstring noplt nothrow null_terminated_string_arg sentinel simd stack_protect tls_model unavailable \
    unlikely unused used warn_if_not_aligned warn_unused warn_unused_result warning";

/// The starts of the arguments of `optimize` that bear only on speed.
const OPTIMISATIONS: &str = "O0 O1 O2 O3 Os Og Oz 0 1 2 3 align- gcse graphite inline ipa- ivopts loop- \
    omit-frame-pointer peel-loops predictive-commoning prefetch-loop-arrays rename-registers schedule-insns \
    split-loops stack-protector tracer tree- unroll- unswitch-loops vect-cost-model";

/// The kind of each symbol as a name: that of its keyword, or `Name`.
pub fn kinds(unit: &Unit) -> Vec<Kind> {
    let mut kinds = vec![Kind::Name; unit.names.count()];
    for &(kind, words) in KEYWORDS {
        words.split(' ').filter_map(|word| unit.names.find(word)).for_each(|word| kinds[word.index()] = kind);
    }
    kinds
}

/// Does an attribute with these tokens as its arguments leave the meaning of a correct program alone?
pub fn is_hint<'a>(name: &str, arguments: impl Iterator<Item = &'a str>) -> bool {
    let is_about_speed = |flag: &str| {
        let flag = flag.trim_matches(['"', ' ', '(', ')']);
        let flag =
            flag.strip_prefix("-f").or(flag.strip_prefix('-')).unwrap_or(flag).trim_start_matches("no-");
        flag.is_empty() || OPTIMISATIONS.split(' ').any(|start| flag.starts_with(start))
    };
    match name {
        "optimize" => arguments.flat_map(|text| text.split(',')).all(is_about_speed),
        _ => HINTS.split(' ').any(|hint| hint == name),
    }
}
