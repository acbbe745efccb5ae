//! What C knows of a struct beyond its fields in the blocks.

use std::rc::Rc;

use presv_ir::{Field, Struct};

use super::bits::Bits;
use super::types::CType;

#[derive(Default)]
pub(super) struct Record {
    /// `None` while it is incomplete.
    pub members: Option<Vec<Member>>,
    /// How many types lie within each other in it.
    pub depth: usize,
}

#[derive(Clone)]
pub(super) struct Member {
    pub name: Rc<str>,
    pub ty: CType,
    /// The field of the blocks that holds it.
    pub field: u32,
    pub bits: Option<Bits>,
}

impl Record {
    pub fn from_ir(record: &Struct) -> Record {
        let member = |(written, field): (&Field, u32)| Member {
            name: written.name.as_str().into(),
            ty: CType::from_ir(&written.ty),
            field,
            bits: None,
        };
        Record { members: Some(record.fields.iter().zip(0..).map(member).collect()), depth: 0 }
    }
}
