//! What lies outside a running program: its inputs, the functions without a body, and watchers.

use presv_ir::{FunctionId, Marker, Pointer, Scalar, Trap, Value};

use super::{Code, Memory, Origin, Site, Stop, Taint, Thread, Use, library};

/// The surroundings of a run. Every method has a default, and `()` is the host that keeps them all.
pub trait Host {
    /// Are [`Host::access`] and [`Host::marker`] called? When not, they cost nothing.
    const WATCHES: bool = false;

    /// Comes before each access to memory, which may yet be out of bounds. Variables held in
    /// registers have none: see [`Settings::in_memory`](super::Settings::in_memory).
    #[inline]
    fn access(&mut self, _access: Access, _: &mut Memory) -> Result<(), Stop> {
        Ok(())
    }

    /// The thread stands at this marker.
    fn marker(&mut self, _marker: Marker, _: &Thread, _: &Code, _: &Memory) -> Result<(), Stop> {
        Ok(())
    }

    /// An object starts a lifetime: a local is declared, a function entered, or `malloc` called.
    #[inline]
    fn created(&mut self, _object: u32) {}

    /// Makes the object of a local or of an allocation. A host that keeps many states of the memory
    /// takes over this method and the next two, to give objects names that all its states agree on.
    #[inline]
    fn allocate(
        &mut self,
        size: u64,
        origin: Origin,
        zeroed: bool,
        memory: &mut Memory,
    ) -> Result<Pointer, Stop> {
        memory.allocate(size, origin, zeroed).inspect(|start| self.created(start.object))
    }

    /// A local is declared anew with this size. Without one, its block is left.
    #[inline]
    fn renew(
        &mut self,
        object: u32,
        size: Option<u64>,
        origin: Origin,
        memory: &mut Memory,
    ) -> Result<(), Stop> {
        memory.renew(object, size.unwrap_or(0), origin, false).inspect(|()| self.created(object))
    }

    /// The frame that an object belongs to has ended.
    #[inline]
    fn release(&mut self, object: u32, memory: &mut Memory) -> Result<(), Stop> {
        memory.release(object);
        Ok(())
    }

    /// A tainted value is about to be put to this use.
    fn tainted(&mut self, _usage: Use, _: Taint, _: Site) -> Result<(), Stop> {
        Ok(())
    }

    /// The taint of what the function without a body of this name delivers, whatever its arguments.
    fn delivers(&self, function: &str) -> Taint {
        if library::knows(function) { Taint::NONE } else { Taint::OUTSIDE }
    }

    /// Nothing has written the byte at `at`, and a value of type `ty` is read there. The host may
    /// [`Memory::provide`] it; otherwise the run stops with [`Stop::Uninitialised`].
    fn fill(&mut self, _at: Pointer, _ty: Scalar, _memory: &mut Memory) -> Result<(), Stop> {
        Ok(())
    }

    /// Does an allocation of this many bytes succeed?
    fn may_allocate(&mut self, _size: u64) -> bool {
        true
    }

    /// The program frees memory that the host made. An error stops the run instead.
    fn frees(&mut self, _at: Pointer, _memory: &Memory) -> Result<(), Stop> {
        Err(Trap::NotModelled.into())
    }

    /// Does this call to the outside fall short? With 0 it fails outright, and with `k + 1` it gets
    /// through `k` bytes, items or fields.
    fn fails(&mut self) -> Option<usize> {
        None
    }

    /// A function without a body is called.
    fn call(&mut self, call: &Call, memory: &mut Memory) -> Result<Reply, Stop>
    where
        Self: Sized,
    {
        library::call(call, memory, self)?.ok_or(Stop::Trap(Trap::NotModelled))
    }
}

impl Host for () {}

/// A read or write of `size` bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Access {
    pub at: Pointer,
    pub size: u64,
    pub write: bool,
    pub site: Site,
}

/// A call to a function without a body.
#[derive(Clone, Copy, Debug)]
pub struct Call<'a> {
    pub function: FunctionId,
    pub name: &'a str,
    pub arguments: &'a [(Value, Scalar)],
    /// Those of the arguments, and of what it delivers. All are clean unless taints are followed.
    pub taints: &'a [Taint],
    pub delivered: Taint,
    /// The type that the function returns.
    pub result: Option<Scalar>,
    pub site: Site,
}

/// How a [`Call`] went.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reply {
    /// It returned this, which is converted to its result type.
    Value(Value),
    /// It returned nothing, or zero.
    Done,
    /// It cannot go on yet. The thread stays at the call.
    Blocked,
}

impl Taint {
    /// Tells the host of a use, unless the value is clean.
    #[inline]
    pub(super) fn report(self, usage: Use, site: Site, host: &mut impl Host) -> Result<(), Stop> {
        if self == Taint::NONE { Ok(()) } else { host.tainted(usage, self, site) }
    }
}

impl Call<'_> {
    pub fn taint(&self, position: usize) -> Taint {
        self.taints.get(position).copied().unwrap_or_default()
    }

    pub fn integer(&self, position: usize) -> Result<i64, Trap> {
        match self.arguments.get(position) {
            Some((Value::Int(value), _)) => Ok(*value),
            _ => Err(Trap::NotModelled),
        }
    }

    /// An integer zero counts as null, as it must where no prototype converts it.
    pub fn pointer(&self, position: usize) -> Result<Pointer, Trap> {
        match self.arguments.get(position) {
            Some((Value::Pointer(pointer), _)) => Ok(*pointer),
            Some((Value::Int(0), _)) => Ok(Pointer::NULL),
            _ => Err(Trap::NotModelled),
        }
    }
}
