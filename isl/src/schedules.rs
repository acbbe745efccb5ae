//! What needs an order of execution: dataflow analysis, scheduling and code generation.

use crate::{Result, Set, UnionMap, UnionSet};

impl UnionMap {
    /// Taking `self` as reads, relates each to the last of `writes` to its cell before it under
    /// `schedule`. Gives these dependences, from writer to reader, and the reads that have none.
    pub fn last_writers(&self, writes: &UnionMap, schedule: &UnionMap) -> Result<(UnionMap, UnionMap)> {
        let flow = AccessInfo::from_sink(self)?
            .set_must_source(writes)?
            .set_schedule_map(schedule)?
            .compute_flow()?;
        Ok((flow.get_must_dependence()?, flow.get_may_no_source()?))
    }

    /// Taking `self` as a schedule, the C loops that run its domain in that order for parameters
    /// in `context`. They call each statement as `S(i, j);`, and may use `min`, `max` and `floord`.
    pub fn to_c_loops(&self, context: &Set) -> Result<String> {
        let build = Build::from_context(context)?;
        let (build, schedule) = (&build, &self.clone());
        // The one function here that keeps its first operand and takes its second.
        let node = call!(self.ctx(), "isl_ast_build_node_from_schedule_map", take, [build.raw] schedule: &UnionMap => Node)?;
        node.to_c()
    }
}

impl UnionSet {
    /// A schedule of these statement instances that respects `dependences` and keeps them short.
    pub fn schedule(&self, dependences: &UnionMap) -> Result<UnionMap> {
        let constraints =
            Constraints::on_domain(self)?.set_validity(dependences)?.set_proximity(dependences)?;
        constraints.compute_schedule()?.get_map()?.intersect_domain(self)
    }
}

object!(AccessInfo "isl_union_access_info_");
methods! { AccessInfo "isl_union_access_info_"
    from {
        from_sink(reads: &UnionMap) -> AccessInfo;
    }
    take {
        set_must_source(writes: &UnionMap) -> AccessInfo;
        set_schedule_map(schedule: &UnionMap) -> AccessInfo;
        compute_flow() -> Flow;
    }
}

object!(Flow "isl_union_flow_");
methods! { Flow "isl_union_flow_"
    keep {
        get_must_dependence() -> UnionMap;
        get_may_no_source() -> UnionMap;
    }
}

object!(Constraints "isl_schedule_constraints_");
methods! { Constraints "isl_schedule_constraints_"
    from {
        on_domain(domain: &UnionSet) -> Constraints;
    }
    take {
        set_validity(dependences: &UnionMap) -> Constraints;
        set_proximity(dependences: &UnionMap) -> Constraints;
        compute_schedule() -> Schedule;
    }
}

object!(Schedule "isl_schedule_");
methods!(Schedule "isl_schedule_" keep { get_map() -> UnionMap; });

object!(Build "isl_ast_build_");
methods!(Build "isl_ast_build_" from { from_context(context: &Set) -> Build; });

object!(Node "isl_ast_node_");
methods!(Node "isl_ast_node_" keep { to_c() -> String = "to_C_str"; });
