//! PLuTo's command line: what presv must know of it, and how passes are turned off.

use crate::exit::Failure;

#[derive(Clone)]
pub struct PlutoOptions {
    arguments: Vec<String>,
    turned_off: Vec<&'static str>,
}

struct Pass {
    name: &'static str,
    /// The first is enough to show that the pass is off.
    off: &'static [&'static str],
    /// The options that ask for it, or that imply it whatever follows them.
    on: &'static [&'static str],
}

/// In the order in which they are given up: the least gain first.
const PASSES: [Pass; 3] = [
    Pass { name: "unroll-and-jam", off: &["--nounrolljam"], on: &["--unrolljam"] },
    Pass {
        name: "parallelisation",
        // `ivdep` claims independence too.
        off: &["--noparallel", "--noprevector"],
        on: &["--parallel", "--parallelize", "--multipar", "--innerpar", "--prevector"],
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
        Ok(PlutoOptions { arguments: arguments.to_vec(), turned_off: Vec::new() })
    }

    pub fn arguments(&self) -> &[String] {
        &self.arguments
    }

    pub fn passes_turned_off(&self) -> &[&'static str] {
        &self.turned_off
    }

    /// The same options with the next pass turned off, if one is left.
    pub fn with_fewer_passes(&self) -> Option<PlutoOptions> {
        let has = |option: &&str| self.arguments.iter().any(|argument| argument == option);
        let pass = PASSES.iter().find(|pass| !has(&pass.off[0]) || pass.on.iter().any(has))?;
        let kept = self
            .arguments
            .iter()
            .map(String::as_str)
            .filter(|argument| ![pass.on, pass.off].concat().contains(argument));
        Some(PlutoOptions {
            arguments: kept.chain(pass.off.iter().copied()).map(str::to_owned).collect(),
            turned_off: [&self.turned_off[..], &[pass.name]].concat(),
        })
    }

    /// The value below which PLuTo was told that no parameter lies.
    pub fn codegen_context(&self) -> Result<Option<i32>, Failure> {
        let (mut least, mut arguments) = (None, self.arguments.iter().map(String::as_str));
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
