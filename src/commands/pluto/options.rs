//! PLuTo's command line: what presv must know of it, and how passes are turned off.

use std::collections::BTreeSet;

use itertools::Itertools;

use crate::exit::Failure;

/// The user's options, less some passes.
#[derive(Clone)]
pub struct PlutoOptions {
    given: Vec<String>,
    /// Positions in [`PASSES`].
    turned_off: BTreeSet<usize>,
}

struct Pass {
    name: &'static str,
    /// The first is enough to show that the pass is off. A pass that is off by default has none.
    off: &'static [&'static str],
    /// The options that ask for it, or that imply it whatever follows them.
    on: &'static [&'static str],
}

/// In the order in which they are given up: the least gain first.
const PASSES: [Pass; 6] = [
    Pass { name: "unroll-and-jam", off: &["--nounrolljam"], on: &["--unrolljam"] },
    Pass { name: "vectorisation", off: &["--noprevector"], on: &["--prevector"] },
    Pass { name: "second-level tiling", off: &[], on: &["--second-level-tile"] },
    Pass {
        name: "diamond tiling",
        off: &["--nodiamond-tile"],
        on: &["--diamond-tile", "--full-diamond-tile"],
    },
    Pass {
        name: "parallelisation",
        off: &["--noparallel"],
        on: &["--parallel", "--parallelize", "--multipar", "--innerpar"],
    },
    Pass {
        name: "tiling",
        off: &["--notile", "--nodiamond-tile"],
        on: &[
            "--tile",
            "--second-level-tile",
            "--diamond-tile",
            "--full-diamond-tile",
            "--determine-tile-size",
        ],
    },
];

impl PlutoOptions {
    pub fn new(arguments: &[String]) -> Result<PlutoOptions, Failure> {
        if arguments.iter().any(|argument| argument.starts_with("-o")) {
            return Err(Failure::new("give -o before `--`: presv writes the output, once it is proved"));
        }
        Ok(PlutoOptions { given: arguments.to_vec(), turned_off: BTreeSet::new() })
    }

    pub fn arguments(&self) -> Vec<String> {
        let passes = || self.turned_off.iter().map(|&pass| &PASSES[pass]);
        let is_kept =
            |option: &&str| passes().all(|pass| !pass.on.contains(option) && !pass.off.contains(option));
        let added = passes().flat_map(|pass| pass.off.iter().copied()).unique();
        self.given.iter().map(String::as_str).filter(is_kept).chain(added).map(str::to_owned).collect()
    }

    /// Do both ask the same of PLuTo?
    pub fn means(&self, other: &PlutoOptions) -> bool {
        self.arguments().into_iter().sorted().eq(other.arguments().into_iter().sorted())
    }

    pub fn passes_turned_off(&self) -> Vec<&'static str> {
        self.turned_off.iter().map(|&pass| PASSES[pass].name).collect()
    }

    /// The same options with the next pass turned off, if one is left.
    pub fn with_fewer_passes(&self) -> Option<PlutoOptions> {
        let arguments = self.arguments();
        let has = |option: &&str| arguments.iter().any(|argument| argument == option);
        let is_on = |pass: &Pass| pass.off.first().is_some_and(|off| !has(off)) || pass.on.iter().any(has);
        let mut fewer = self.clone();
        fewer.turned_off.insert(PASSES.iter().position(is_on)?);
        Some(fewer)
    }

    /// The passes that were turned off before the last one, and so may be blameless: the most gain first.
    pub fn bystanders(&self) -> Vec<usize> {
        self.turned_off.iter().rev().skip(1).copied().collect()
    }

    /// The same options with one of the [bystanders](Self::bystanders) as the user had it.
    pub fn with_pass(&self, pass: usize) -> PlutoOptions {
        let mut more = self.clone();
        more.turned_off.remove(&pass);
        more
    }

    /// The value below which PLuTo was told that no parameter lies.
    pub fn codegen_context(&self) -> Result<Option<i32>, Failure> {
        let (mut least, mut arguments) = (None, self.given.iter().map(String::as_str));
        while let Some(argument) = arguments.next() {
            let (name, attached) = match argument.strip_prefix("-c") {
                Some(rest) => ("--codegen-context", Some(rest).filter(|rest| !rest.is_empty())),
                None => {
                    argument.split_once('=').map_or((argument, None), |(name, value)| (name, Some(value)))
                }
            };
            // PLuTo takes any prefix that fits only one option.
            if name.starts_with("--cod") && "--codegen-context".starts_with(name) {
                let value = attached.or_else(|| arguments.next()).and_then(|value| value.parse().ok());
                least = Some(value.ok_or_else(|| Failure::new("--codegen-context needs a whole number"))?);
            }
        }
        // PLuTo's own way of saying that there is none.
        Ok(least.filter(|&least| least != -1))
    }
}
