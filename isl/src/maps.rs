//! Relations between integer tuples.

use crate::{BasicSet, Constraint, Dim, MultiAff, PwAff, PwMultiAff, Set, Space, UnionSet};

object!(
    /// A conjunction of affine constraints on pairs of tuples.
    pub BasicMap "isl_basic_map_"
);
object!(
    /// A union of [`BasicMap`]s in one space.
    pub Map "isl_map_"
);
object!(
    /// [`Map`]s in several spaces.
    pub UnionMap "isl_union_map_"
);
printable!(BasicMap "isl_basic_map_", Map "isl_map_", UnionMap "isl_union_map_");
parts!(Map basic_maps "isl_map_get_basic_map_list" -> BasicMap "isl_basic_map_list_");
parts!(UnionMap maps "isl_union_map_get_map_list" -> Map "isl_map_list_");

methods! { BasicMap "isl_basic_map_"
    from {
        universe(space: &Space) -> BasicMap;
    }
    take {
        intersect(other: &BasicMap) -> BasicMap;
        add_constraint(constraint: &Constraint) -> BasicMap;
        reverse() -> BasicMap;
        domain() -> BasicSet;
        range() -> BasicSet;
        wrap() -> BasicSet;
        deltas() -> BasicSet;
        intersect_domain(domain: &BasicSet) -> BasicMap;
        intersect_range(range: &BasicSet) -> BasicMap;
        apply_domain(other: &BasicMap) -> BasicMap;
        apply_range(other: &BasicMap) -> BasicMap;
    }
    keep {
        space() -> Space = "get_space";
        dim(kind: Dim) -> usize;
        is_empty() -> bool;
        is_subset(other: &BasicMap) -> bool;
        is_equal(other: &BasicMap) -> bool;
    }
}

methods! { Map "isl_map_"
    create {
        parse(text: &str) -> Map = "read_from_str";
    }
    from {
        universe(space: &Space) -> Map;
        empty(space: &Space) -> Map;
        from_basic_map(map: &BasicMap) -> Map;
        from_domain(domain: &Set) -> Map;
        from_range(range: &Set) -> Map;
        from_domain_and_range(domain: &Set, range: &Set) -> Map;
        from_multi_aff(function: &MultiAff) -> Map;
        from_pw_aff(function: &PwAff) -> Map;
        from_pw_multi_aff(function: &PwMultiAff) -> Map;
        /// Relates each tuple of a set space to the lexicographically later ones.
        lex_lt(space: &Space) -> Map;
        lex_le(space: &Space) -> Map;
        lex_gt(space: &Space) -> Map;
        lex_ge(space: &Space) -> Map;
    }
    take {
        to_union_map() -> UnionMap;
        intersect(other: &Map) -> Map;
        intersect_params(params: &Set) -> Map;
        union(other: &Map) -> Map;
        subtract(other: &Map) -> Map;
        gist(context: &Map) -> Map;
        gist_params(context: &Set) -> Map;
        coalesce() -> Map;
        detect_equalities() -> Map;
        remove_redundancies() -> Map;
        remove_divs() -> Map;
        compute_divs() -> Map;
        lexmin() -> Map;
        lexmax() -> Map;
        params() -> Set;
        align_params(model: &Space) -> Map;
        project_out(kind: Dim, first: usize, count: usize) -> Map;
        complement() -> Map;
        make_disjoint() -> Map;
        flat_product(other: &Map) -> Map;
        eliminate(kind: Dim, first: usize, count: usize) -> Map;
        add_dims(kind: Dim, count: usize) -> Map;
        insert_dims(kind: Dim, position: usize, count: usize) -> Map;
        move_dims(to: Dim, to_position: usize, from: Dim, from_position: usize, count: usize) -> Map;
        set_dim_name(kind: Dim, position: usize, name: &str) -> Map;
        fix(kind: Dim, position: usize, value: i128) -> Map = "fix_val";
        lower_bound(kind: Dim, position: usize, value: i128) -> Map = "lower_bound_val";
        upper_bound(kind: Dim, position: usize, value: i128) -> Map = "upper_bound_val";
        equate(kind: Dim, position: usize, other_kind: Dim, other_position: usize) -> Map;
        add_constraint(constraint: &Constraint) -> Map;
        dim_min(position: usize) -> PwAff;
        dim_max(position: usize) -> PwAff;
        lexmin_pw_multi_aff() -> PwMultiAff;
        lexmax_pw_multi_aff() -> PwMultiAff;
        reverse() -> Map;
        domain() -> Set;
        range() -> Set;
        wrap() -> Set;
        deltas() -> Set;
        intersect_domain(domain: &Set) -> Map;
        intersect_range(range: &Set) -> Map;
        apply_domain(other: &Map) -> Map;
        apply_range(other: &Map) -> Map;
        subtract_domain(domain: &Set) -> Map;
        subtract_range(range: &Set) -> Map;
        gist_domain(context: &Set) -> Map;
        gist_range(context: &Set) -> Map;
        domain_map() -> Map;
        range_map() -> Map;
        range_product(other: &Map) -> Map;
        flat_range_product(other: &Map) -> Map;
        lex_lt_map(other: &Map) -> Map;
        lex_gt_map(other: &Map) -> Map;
        order_lt(kind: Dim, position: usize, other_kind: Dim, other_position: usize) -> Map;
        order_gt(kind: Dim, position: usize, other_kind: Dim, other_position: usize) -> Map;
        set_tuple_name(kind: Dim, name: &str) -> Map;
        reset_tuple_id(kind: Dim) -> Map;
        flatten() -> Map;
        affine_hull() -> BasicMap;
    }
    keep {
        space() -> Space = "get_space";
        dim(kind: Dim) -> usize;
        is_empty() -> bool;
        is_subset(other: &Map) -> bool;
        is_equal(other: &Map) -> bool;
        is_disjoint(other: &Map) -> bool;
        is_single_valued() -> bool;
        is_injective() -> bool;
        is_bijective() -> bool;
        n_basic_map() -> usize;
        tuple_name(kind: Dim) -> Option<String> = "get_tuple_name";
    }
}

methods! { UnionMap "isl_union_map_"
    create {
        parse(text: &str) -> UnionMap = "read_from_str";
        empty() -> UnionMap = "empty_ctx";
    }
    take {
        intersect(other: &UnionMap) -> UnionMap;
        intersect_params(params: &Set) -> UnionMap;
        union(other: &UnionMap) -> UnionMap;
        subtract(other: &UnionMap) -> UnionMap;
        gist(context: &UnionMap) -> UnionMap;
        gist_params(context: &Set) -> UnionMap;
        coalesce() -> UnionMap;
        detect_equalities() -> UnionMap;
        remove_redundancies() -> UnionMap;
        remove_divs() -> UnionMap;
        compute_divs() -> UnionMap;
        lexmin() -> UnionMap;
        lexmax() -> UnionMap;
        params() -> Set;
        align_params(model: &Space) -> UnionMap;
        project_out(kind: Dim, first: usize, count: usize) -> UnionMap;
        reverse() -> UnionMap;
        domain() -> UnionSet;
        range() -> UnionSet;
        wrap() -> UnionSet;
        deltas() -> UnionSet;
        intersect_domain(domain: &UnionSet) -> UnionMap;
        intersect_range(range: &UnionSet) -> UnionMap;
        apply_domain(other: &UnionMap) -> UnionMap;
        apply_range(other: &UnionMap) -> UnionMap;
        subtract_domain(domain: &UnionSet) -> UnionMap;
        subtract_range(range: &UnionSet) -> UnionMap;
        gist_domain(context: &UnionSet) -> UnionMap;
        gist_range(context: &UnionSet) -> UnionMap;
        domain_map() -> UnionMap;
        range_map() -> UnionMap;
        range_product(other: &UnionMap) -> UnionMap;
        flat_range_product(other: &UnionMap) -> UnionMap;
        lex_lt_union_map(other: &UnionMap) -> UnionMap;
        lex_gt_union_map(other: &UnionMap) -> UnionMap;
    }
    keep {
        space() -> Space = "get_space";
        dim(kind: Dim) -> usize;
        is_empty() -> bool;
        is_subset(other: &UnionMap) -> bool;
        is_equal(other: &UnionMap) -> bool;
        is_disjoint(other: &UnionMap) -> bool;
        is_single_valued() -> bool;
        is_injective() -> bool;
        is_bijective() -> bool;
    }
}
