//! Spaces, points, constraints and affine functions.

use crate::{Dim, Map, Number, Result, Set};

object!(
    /// The parameters and the tuples of a set or a map.
    pub Space "isl_space_"
);
object!(
    /// A [`Space`] with integer divisions.
    pub LocalSpace "isl_local_space_"
);
object!(
    /// One element of a set, or the void point.
    pub Point "isl_point_"
);
object!(
    /// An affine expression that is zero, or at least zero.
    pub Constraint "isl_constraint_"
);
object!(
    /// An affine function, which may hold integer divisions.
    pub Aff "isl_aff_"
);
object!(
    /// An [`Aff`] for each piece of a domain.
    pub PwAff "isl_pw_aff_"
);
object!(
    /// A tuple of [`Aff`]s.
    pub MultiAff "isl_multi_aff_"
);
object!(
    /// A [`MultiAff`] for each piece of a domain.
    pub PwMultiAff "isl_pw_multi_aff_"
);
printable!(
    Space "isl_space_", Point "isl_point_", Aff "isl_aff_", PwAff "isl_pw_aff_",
    MultiAff "isl_multi_aff_", PwMultiAff "isl_pw_multi_aff_"
);

impl Space {
    /// Names the parameters from the first on. isl aligns the parameters of two objects by name.
    pub fn with_param_names<S: AsRef<str>>(&self, names: &[S]) -> Result<Space> {
        let mut named = names.iter().enumerate();
        named.try_fold(self.clone(), |space, (at, name)| space.set_dim_name(Dim::Param, at, name.as_ref()))
    }
}

impl Point {
    /// Its parameters and then its coordinates, unless it is void.
    pub fn values(&self) -> Result<Option<Vec<i128>>> {
        if self.is_void()? {
            return Ok(None);
        }
        let (space, mut values) = (self.space()?, Vec::new());
        for kind in [Dim::Param, Dim::Set] {
            for position in 0..space.dim(kind)? {
                values.push(self.coordinate(kind, position)?);
            }
        }
        Ok(Some(values))
    }
}

impl PwAff {
    /// Its pieces: each domain with the function there.
    pub fn pieces(&self) -> Result<Vec<(Set, Aff)>> {
        use crate::binding::{Operand, Outcome, Raw};
        type Pieces = Vec<(Raw, Raw)>;
        unsafe extern "C" fn collect(set: Raw, aff: Raw, pieces: Raw) -> std::ffi::c_int {
            // SAFETY: `pieces` is the vector below, which nothing else uses during the call.
            unsafe { (*pieces.cast::<Pieces>()).push((set, aff)) };
            0
        }
        type Visit = unsafe extern "C" fn(Raw, Raw, Raw) -> std::ffi::c_int;
        unsafe extern "C" {
            fn isl_pw_aff_foreach_piece(function: Raw, visit: Visit, user: Raw) -> std::ffi::c_int;
        }
        let (ctx, mut raw) = (self.ctx(), Pieces::new());
        // SAFETY: isl hands over each set and function, and each is received once.
        unsafe {
            let status = isl_pw_aff_foreach_piece(self.hold(ctx)?, collect, (&raw mut raw).cast());
            let owned: Vec<_> =
                raw.iter().map(|&(set, aff)| (Set::receive(set, ctx), Aff::receive(aff, ctx))).collect();
            ctx.check(status < 0)?;
            owned.into_iter().map(|(set, aff)| Ok((set?, aff?))).collect()
        }
    }
}

methods! { Space "isl_space_"
    create {
        set(params: usize, dims: usize) -> Space = "set_alloc";
        map(params: usize, inputs: usize, outputs: usize) -> Space = "alloc";
    }
    take {
        params() -> Space;
        domain() -> Space;
        range() -> Space;
        map_from_set() -> Space;
        map_from_domain_and_range(range: &Space) -> Space;
        add_dims(kind: Dim, count: usize) -> Space;
        set_dim_name(kind: Dim, position: usize, name: &str) -> Space;
        set_tuple_name(kind: Dim, name: &str) -> Space;
    }
    keep {
        dim(kind: Dim) -> usize;
        dim_name(kind: Dim, position: usize) -> Option<String> = "get_dim_name";
    }
}

methods! { LocalSpace "isl_local_space_"
    from {
        from_space(space: &Space) -> LocalSpace;
    }
}

methods! { Point "isl_point_"
    keep {
        space() -> Space = "get_space";
        is_void() -> bool;
        coordinate(kind: Dim, position: usize) -> i128 = "get_coordinate_val";
    }
}

methods! { Constraint "isl_constraint_"
    from {
        equality(space: &LocalSpace) -> Constraint = "alloc_equality";
        inequality(space: &LocalSpace) -> Constraint = "alloc_inequality";
    }
    take {
        set_constant(value: i128) -> Constraint = "set_constant_val";
        set_coefficient(kind: Dim, position: usize, value: i128) -> Constraint = "set_coefficient_val";
    }
    keep {
        is_equality() -> bool;
        constant() -> i128 = "get_constant_val";
        coefficient(kind: Dim, position: usize) -> i128 = "get_coefficient_val";
        aff() -> Aff = "get_aff";
    }
}

methods! { Aff "isl_aff_"
    create {
        parse(text: &str) -> Aff = "read_from_str";
    }
    from {
        zero(domain: &LocalSpace) -> Aff = "zero_on_domain";
        value(domain: &LocalSpace, value: i128) -> Aff = "val_on_domain";
        variable(domain: &LocalSpace, kind: Dim, position: usize) -> Aff = "var_on_domain";
    }
    take {
        add(other: &Aff) -> Aff;
        sub(other: &Aff) -> Aff;
        /// One factor must be a constant.
        mul(other: &Aff) -> Aff;
        neg() -> Aff;
        floor() -> Aff;
        ceil() -> Aff;
        add_constant(value: i128) -> Aff = "add_constant_val";
        scale(factor: i128) -> Aff = "scale_val";
        scale_down(divisor: i128) -> Aff = "scale_down_val";
        modulo(divisor: i128) -> Aff = "mod_val";
        gist(context: &Set) -> Aff;
        pullback(function: &MultiAff) -> Aff = "pullback_multi_aff";
        eq_set(other: &Aff) -> Set;
        ne_set(other: &Aff) -> Set;
        lt_set(other: &Aff) -> Set;
        le_set(other: &Aff) -> Set;
        gt_set(other: &Aff) -> Set;
        ge_set(other: &Aff) -> Set;
        set_coefficient(kind: Dim, position: usize, value: i128) -> Aff = "set_coefficient_val";
        eval(point: &Point) -> Number;
    }
    keep {
        dim(kind: Dim) -> usize;
        is_cst() -> bool;
        constant() -> Number = "get_constant_val";
        coefficient(kind: Dim, position: usize) -> Number = "get_coefficient_val";
        denominator() -> i128 = "get_denominator_val";
        div(position: usize) -> Aff = "get_div";
    }
}

methods! { PwAff "isl_pw_aff_"
    create {
        parse(text: &str) -> PwAff = "read_from_str";
    }
    from {
        from_aff(function: &Aff) -> PwAff;
    }
    take {
        add(other: &PwAff) -> PwAff;
        sub(other: &PwAff) -> PwAff;
        /// One factor must be a constant.
        mul(other: &PwAff) -> PwAff;
        neg() -> PwAff;
        floor() -> PwAff;
        ceil() -> PwAff;
        add_constant(value: i128) -> PwAff = "add_constant_val";
        scale(factor: i128) -> PwAff = "scale_val";
        scale_down(divisor: i128) -> PwAff = "scale_down_val";
        modulo(divisor: i128) -> PwAff = "mod_val";
        gist(context: &Set) -> PwAff;
        pullback(function: &MultiAff) -> PwAff = "pullback_multi_aff";
        eq_set(other: &PwAff) -> Set;
        ne_set(other: &PwAff) -> Set;
        lt_set(other: &PwAff) -> Set;
        le_set(other: &PwAff) -> Set;
        gt_set(other: &PwAff) -> Set;
        ge_set(other: &PwAff) -> Set;
        min(other: &PwAff) -> PwAff;
        max(other: &PwAff) -> PwAff;
        union_min(other: &PwAff) -> PwAff;
        union_max(other: &PwAff) -> PwAff;
        union_add(other: &PwAff) -> PwAff;
        /// C's `/` by a constant.
        tdiv_q(divisor: &PwAff) -> PwAff;
        /// C's `%` by a constant.
        tdiv_r(divisor: &PwAff) -> PwAff;
        cond(then: &PwAff, otherwise: &PwAff) -> PwAff;
        intersect_domain(domain: &Set) -> PwAff;
        coalesce() -> PwAff;
        domain() -> Set;
        nonneg_set() -> Set;
        zero_set() -> Set;
        non_zero_set() -> Set;
        eval(point: &Point) -> Number;
        min_val() -> Number;
        max_val() -> Number;
    }
    keep {
        is_cst() -> bool;
        is_equal(other: &PwAff) -> bool;
        n_piece() -> usize;
    }
}

methods! { MultiAff "isl_multi_aff_"
    create {
        parse(text: &str) -> MultiAff = "read_from_str";
    }
    from {
        zero(space: &Space) -> MultiAff;
        identity(space: &Space) -> MultiAff;
    }
    take {
        set_at(position: usize, function: &Aff) -> MultiAff;
    }
    keep {
        at(position: usize) -> Aff = "get_at";
    }
}

methods! { PwMultiAff "isl_pw_multi_aff_"
    from {
        from_map(map: &Map) -> PwMultiAff;
    }
    keep {
        at(position: usize) -> PwAff = "get_at";
    }
}
