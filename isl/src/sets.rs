//! Sets of integer tuples.

use crate::{Aff, Constraint, Dim, Map, MultiAff, Number, Point, PwAff, PwMultiAff, Result, Space, UnionMap};

object!(
    /// A conjunction of affine constraints.
    pub BasicSet "isl_basic_set_"
);
object!(
    /// A union of [`BasicSet`]s in one space.
    pub Set "isl_set_"
);
object!(
    /// [`Set`]s in several spaces.
    pub UnionSet "isl_union_set_"
);
printable!(BasicSet "isl_basic_set_", Set "isl_set_", UnionSet "isl_union_set_");
parts!(BasicSet constraints "isl_basic_set_get_constraint_list" -> Constraint "isl_constraint_list_");
parts!(Set basic_sets "isl_set_get_basic_set_list" -> BasicSet "isl_basic_set_list_");
parts!(UnionSet sets "isl_union_set_get_set_list" -> Set "isl_set_list_");

impl Set {
    /// Some point of the set, as its parameters and then its coordinates.
    pub fn sample(&self) -> Result<Option<Vec<i128>>> {
        self.sample_point()?.values()
    }
}

methods! { BasicSet "isl_basic_set_"
    create {
        parse(text: &str) -> BasicSet = "read_from_str";
    }
    from {
        universe(space: &Space) -> BasicSet;
        empty(space: &Space) -> BasicSet;
        from_constraint(constraint: &Constraint) -> BasicSet;
    }
    take {
        to_set() -> Set;
        intersect(other: &BasicSet) -> BasicSet;
        gist(context: &BasicSet) -> BasicSet;
        add_constraint(constraint: &Constraint) -> BasicSet;
        project_out(kind: Dim, first: usize, count: usize) -> BasicSet;
        eliminate(kind: Dim, first: usize, count: usize) -> BasicSet;
        remove_divs() -> BasicSet;
        remove_redundancies() -> BasicSet;
        detect_equalities() -> BasicSet;
        affine_hull() -> BasicSet;
        sample_point() -> Point;
    }
    keep {
        space() -> Space = "get_space";
        dim(kind: Dim) -> usize;
        is_empty() -> bool;
        is_subset(other: &BasicSet) -> bool;
        is_equal(other: &BasicSet) -> bool;
        div(position: usize) -> Aff = "get_div";
    }
}

methods! { Set "isl_set_"
    create {
        parse(text: &str) -> Set = "read_from_str";
    }
    from {
        universe(space: &Space) -> Set;
        empty(space: &Space) -> Set;
        from_point(point: &Point) -> Set;
    }
    take {
        to_union_set() -> UnionSet;
        intersect(other: &Set) -> Set;
        intersect_params(params: &Set) -> Set;
        union(other: &Set) -> Set;
        subtract(other: &Set) -> Set;
        gist(context: &Set) -> Set;
        gist_params(context: &Set) -> Set;
        coalesce() -> Set;
        detect_equalities() -> Set;
        remove_redundancies() -> Set;
        remove_divs() -> Set;
        compute_divs() -> Set;
        lexmin() -> Set;
        lexmax() -> Set;
        params() -> Set;
        align_params(model: &Space) -> Set;
        project_out(kind: Dim, first: usize, count: usize) -> Set;
        complement() -> Set;
        make_disjoint() -> Set;
        flat_product(other: &Set) -> Set;
        eliminate(kind: Dim, first: usize, count: usize) -> Set;
        add_dims(kind: Dim, count: usize) -> Set;
        insert_dims(kind: Dim, position: usize, count: usize) -> Set;
        move_dims(to: Dim, to_position: usize, from: Dim, from_position: usize, count: usize) -> Set;
        set_dim_name(kind: Dim, position: usize, name: &str) -> Set;
        fix(kind: Dim, position: usize, value: i128) -> Set = "fix_val";
        lower_bound(kind: Dim, position: usize, value: i128) -> Set = "lower_bound_val";
        upper_bound(kind: Dim, position: usize, value: i128) -> Set = "upper_bound_val";
        equate(kind: Dim, position: usize, other_kind: Dim, other_position: usize) -> Set;
        add_constraint(constraint: &Constraint) -> Set;
        dim_min(position: usize) -> PwAff;
        dim_max(position: usize) -> PwAff;
        lexmin_pw_multi_aff() -> PwMultiAff;
        lexmax_pw_multi_aff() -> PwMultiAff;
        apply(map: &Map) -> Set;
        preimage(function: &MultiAff) -> Set = "preimage_multi_aff";
        from_params() -> Set;
        identity() -> Map;
        unwrap() -> Map;
        flatten() -> Set;
        lift() -> Set;
        set_tuple_name(name: &str) -> Set;
        reset_tuple_id() -> Set;
        affine_hull() -> BasicSet;
        simple_hull() -> BasicSet;
        polyhedral_hull() -> BasicSet;
        indicator_function() -> PwAff;
        sample_point() -> Point;
        dim_min_val(position: usize) -> Number;
        dim_max_val(position: usize) -> Number;
    }
    keep {
        space() -> Space = "get_space";
        dim(kind: Dim) -> usize;
        is_empty() -> bool;
        is_subset(other: &Set) -> bool;
        is_equal(other: &Set) -> bool;
        is_disjoint(other: &Set) -> bool;
        is_singleton() -> bool;
        is_bounded() -> bool;
        plain_is_empty() -> bool;
        plain_is_universe() -> bool;
        involves_dims(kind: Dim, first: usize, count: usize) -> bool;
        n_basic_set() -> usize;
        tuple_name() -> Option<String> = "get_tuple_name";
        min_val(objective: &Aff) -> Number;
        max_val(objective: &Aff) -> Number;
        /// The number of points of a bounded set, by scanning it.
        count_val() -> Number;
    }
}

methods! { UnionSet "isl_union_set_"
    create {
        parse(text: &str) -> UnionSet = "read_from_str";
        empty() -> UnionSet = "empty_ctx";
    }
    take {
        intersect(other: &UnionSet) -> UnionSet;
        intersect_params(params: &Set) -> UnionSet;
        union(other: &UnionSet) -> UnionSet;
        subtract(other: &UnionSet) -> UnionSet;
        gist(context: &UnionSet) -> UnionSet;
        gist_params(context: &Set) -> UnionSet;
        coalesce() -> UnionSet;
        detect_equalities() -> UnionSet;
        remove_redundancies() -> UnionSet;
        remove_divs() -> UnionSet;
        compute_divs() -> UnionSet;
        lexmin() -> UnionSet;
        lexmax() -> UnionSet;
        params() -> Set;
        align_params(model: &Space) -> UnionSet;
        project_out(kind: Dim, first: usize, count: usize) -> UnionSet;
        apply(map: &UnionMap) -> UnionSet;
        identity() -> UnionMap;
        unwrap() -> UnionMap;
        sample_point() -> Point;
    }
    keep {
        space() -> Space = "get_space";
        dim(kind: Dim) -> usize;
        is_empty() -> bool;
        is_subset(other: &UnionSet) -> bool;
        is_equal(other: &UnionSet) -> bool;
        is_disjoint(other: &UnionSet) -> bool;
    }
}
