//! Reads C.

use crate::ir::{Expr, FunctionId, Program};
use crate::{Error, Options};

pub(crate) fn parse(name: &str, _text: &str, _options: &Options) -> Result<Program, Error> {
    Err(Error::Unreadable { path: name.into(), source: std::io::ErrorKind::Unsupported.into() })
}

/// Reads a C condition without effects, such as `n >= 100 && m > n`, over the parameters of
/// `function` and the globals. It works on a program in any language. `label` names the text in errors.
pub fn condition(_program: &Program, _function: FunctionId, label: &str, _text: &str) -> Result<Expr, Error> {
    Err(Error::Unreadable { path: label.into(), source: std::io::ErrorKind::Unsupported.into() })
}
