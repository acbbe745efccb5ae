//! Writes what the proofs rest on: a file for each obligation, and an index that ties it to the source.

use std::path::{Path, PathBuf};

use presv_equiv::check::Report;
use presv_ir::Location;
use presv_proof::ObligationFormat;
use serde::Serialize;

use crate::exit::Failure;
use crate::{interrupt, output, results};

#[derive(Serialize)]
struct Index<'a> {
    obligations: Vec<Entry<'a>>,
}

#[derive(Serialize)]
struct Entry<'a> {
    file: String,
    format: &'static str,
    function: &'a str,
    claim: &'a str,
    at: &'a [Location],
}

pub fn write(folder: &Path, report: &Report, inputs: &[PathBuf]) -> Result<(), Failure> {
    std::fs::create_dir_all(folder)
        .map_err(|error| Failure::new(format!("cannot create {}: {error}", folder.display())))?;
    // The next run finds the files by the index, so a signal waits for it.
    let _guard = interrupt::Guard::new();
    let mut obligations = Vec::new();
    for function in &report.functions {
        let Some(account) = function.theorem().map(|theorem| theorem.account()) else { continue };
        for obligation in &account.obligations {
            let (format, extension) = match obligation.format {
                ObligationFormat::SmtLib => ("smt-lib", "smt2"),
                ObligationFormat::Isl => ("isl", "isl"),
            };
            let file = format!("{:04}.{extension}", obligations.len() + 1);
            output::write_file(&folder.join(&file), &obligation.text, inputs)?;
            obligations.push(Entry {
                file,
                format,
                function: &function.names.original,
                claim: &obligation.claim,
                at: &obligation.at,
            });
        }
    }
    // Last, so that an index never names a file that is missing.
    output::write_file(&folder.join(results::INDEX), output::json(&Index { obligations })?, inputs)
}
