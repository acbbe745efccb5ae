//! Holds the blocks, the nets and the FSMDs to the same results, and checks their shapes.

mod agreement;
mod generate;
mod listings;
mod structure;

use presv_flow::kernel::Kernel;
use presv_ir::VarId;

/// The kernel of the last function in a text, which is C unless it has a block label.
fn kernel(text: &str) -> Kernel {
    let name = if text.contains("<bb") { "test.tac" } else { "test.c" };
    let program =
        presv_parser::parse(name, text, &Default::default()).unwrap_or_else(|e| panic!("{e}\n{text}"));
    let function = program.defined_functions().last().unwrap();
    Kernel::new(&program, function).unwrap_or_else(|error| panic!("{error}\n{text}"))
}

/// Its parameters, and the static variables that it uses.
fn interface(kernel: &Kernel) -> Vec<VarId> {
    let statics = kernel.variables().into_iter().filter(|&var| kernel.program()[var].is_static());
    kernel.function().parameters.iter().copied().chain(statics).collect()
}
