//! C's types. Unlike those of the blocks, they have qualifiers and signatures.

use std::rc::Rc;

use presv_ir::{Expr, Scalar, StructId, Type};

#[derive(Clone)]
pub(super) struct CType {
    pub shape: Shape,
    /// An array's qualifiers are on its elements.
    pub qualifiers: Qualifiers,
    /// How many pointers, arrays and functions it is made of, one within the other.
    pub depth: usize,
    pub is_enum: bool,
}

#[derive(Clone)]
pub(super) enum Shape {
    Void,
    Number(Scalar),
    Pointer(Rc<CType>),
    Array(Rc<CType>, Option<Rc<Expr>>),
    Record(StructId),
    Function(Rc<Signature>),
    /// Its name and its size, which is 0 when it is not known.
    Opaque(Rc<str>, u64),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Qualifiers {
    pub constant: bool,
    pub volatile: bool,
    pub atomic: bool,
    pub restrict: bool,
    /// The alignment that an attribute has given it.
    pub alignment: Option<u64>,
}

pub(super) struct Signature {
    pub result: CType,
    /// `None` without a prototype.
    pub parameters: Option<Vec<CType>>,
    pub variadic: bool,
}

impl Qualifiers {
    /// The qualifier that a keyword stands for, if any.
    pub fn of(word: &str) -> Qualifiers {
        let word = word.trim_matches('_');
        Qualifiers {
            constant: word == "const",
            volatile: word == "volatile",
            atomic: word == "Atomic",
            restrict: word == "restrict",
            alignment: None,
        }
    }

    pub fn and(self, other: Qualifiers) -> Qualifiers {
        Qualifiers {
            constant: self.constant || other.constant,
            volatile: self.volatile || other.volatile,
            atomic: self.atomic || other.atomic,
            restrict: self.restrict || other.restrict,
            alignment: other.alignment.or(self.alignment),
        }
    }
}

impl From<Shape> for CType {
    fn from(shape: Shape) -> CType {
        let depth = match &shape {
            Shape::Pointer(inner) | Shape::Array(inner, _) => inner.depth + 1,
            Shape::Function(signature) => {
                let parts = signature.parameters.iter().flatten().chain([&signature.result]);
                parts.map(|part| part.depth + 1).max().unwrap_or(1)
            }
            _ => 0,
        };
        CType { shape, qualifiers: Qualifiers::default(), depth, is_enum: false }
    }
}

impl CType {
    pub fn number(scalar: Scalar) -> CType {
        Shape::Number(scalar).into()
    }

    pub fn opaque(name: &str, size: u64) -> CType {
        Shape::Opaque(name.into(), size).into()
    }

    pub fn pointer(self) -> CType {
        Shape::Pointer(Rc::new(self)).into()
    }

    pub fn array(self, extent: Option<Expr>) -> CType {
        Shape::Array(Rc::new(self), extent.map(Rc::new)).into()
    }

    /// The type of a value of the blocks, with pointers to `void`.
    pub fn of_scalar(scalar: Scalar) -> CType {
        if scalar == Scalar::Pointer { CType::from(Shape::Void).pointer() } else { CType::number(scalar) }
    }

    pub fn from_ir(ty: &Type) -> CType {
        match ty {
            Type::Void => Shape::Void.into(),
            Type::Scalar(scalar) => CType::number(*scalar),
            Type::Pointer(pointee) => CType::from_ir(pointee).pointer(),
            Type::Array { element, extent } => CType::from_ir(element).array(extent.as_deref().cloned()),
            Type::Struct(id) => Shape::Record(*id).into(),
            Type::Function => CType::opaque("function", 1),
            Type::Opaque { name, size } => CType::opaque(name, *size),
        }
    }

    pub fn to_ir(&self) -> Type {
        match &self.shape {
            Shape::Void => Type::Void,
            Shape::Number(scalar) => Type::Scalar(*scalar),
            Shape::Pointer(pointee) => Type::Pointer(Box::new(pointee.to_ir())),
            Shape::Array(element, extent) => Type::Array {
                element: Box::new(element.to_ir()),
                extent: extent.as_deref().cloned().map(Box::new),
            },
            Shape::Record(id) => Type::Struct(*id),
            Shape::Function(_) => Type::Function,
            Shape::Opaque(name, size) => Type::Opaque { name: name.to_string(), size: *size },
        }
    }

    pub fn qualified(self, more: Qualifiers) -> CType {
        match &self.shape {
            _ if more == Qualifiers::default() => self,
            Shape::Array(element, extent) => {
                Shape::Array(Rc::new((**element).clone().qualified(more)), extent.clone()).into()
            }
            _ => CType { qualifiers: self.qualifiers.and(more), ..self },
        }
    }

    pub fn unqualified(&self) -> CType {
        CType { qualifiers: Qualifiers::default(), ..self.clone() }
    }

    /// What an array or a function becomes as a value or a parameter.
    pub fn decayed(self) -> CType {
        match self.shape {
            Shape::Array(element, _) => Shape::Pointer(element).into(),
            Shape::Function(_) => self.pointer(),
            _ => self,
        }
    }

    pub fn scalar(&self) -> Option<Scalar> {
        match self.shape {
            Shape::Number(scalar) => Some(scalar),
            Shape::Pointer(_) => Some(Scalar::Pointer),
            _ => None,
        }
    }

    pub fn as_number(&self) -> Option<Scalar> {
        self.scalar().filter(|&scalar| scalar != Scalar::Pointer)
    }

    pub fn is_integer(&self) -> bool {
        self.scalar().is_some_and(Scalar::is_integer)
    }

    pub fn is_void(&self) -> bool {
        matches!(self.shape, Shape::Void)
    }

    pub fn pointee(&self) -> Option<&CType> {
        match &self.shape {
            Shape::Pointer(pointee) => Some(pointee),
            _ => None,
        }
    }

    /// What is left after all subscripts.
    pub fn innermost(&self) -> &CType {
        match &self.shape {
            Shape::Array(element, _) => element.innermost(),
            _ => self,
        }
    }
}

/// The type in which C computes with a value of type `ty`.
pub(super) fn promoted(ty: Scalar) -> Scalar {
    if Scalar::INT.holds(ty) { Scalar::INT } else { ty }
}

/// The usual arithmetic conversions.
pub(super) fn common(left: Scalar, right: Scalar) -> Scalar {
    let rank = |ty: Scalar| (ty.is_floating(), ty.size(), !ty.is_signed());
    std::cmp::max_by_key(promoted(left), promoted(right), |&ty| rank(ty))
}
