//! The wrapper's own parts: conversions, limits and errors.

use std::time::{Duration, Instant};

use presv_isl::{Aff, BasicSet, Ctx, Error, Number, PwAff, Result, Rows, Set, Space, UnionMap, UnionSet};

#[test]
fn rows_go_in_and_come_out() -> Result<()> {
    let ctx = Ctx::new()?;
    let rows = Rows {
        existentials: 1,
        equalities: vec![vec![0, 0, 1, -2]],
        inequalities: vec![vec![-(1 << 70), 0, 1], vec![-1, 1, -1]],
    };
    let space = Space::set(&ctx, 1, 1)?.with_param_names(&["n"])?;
    let set = BasicSet::from_rows(&space, &rows)?;
    assert!(set.is_equal(&BasicSet::parse(&ctx, "[n] -> { [i] : 2^70 <= i < n and i mod 2 = 0 }")?)?);
    assert!(set.is_equal(&BasicSet::from_rows(&space, &set.to_rows()?)?)?);
    let counter = Aff::from_row(&space, &[0, 0, 1])?;
    assert_eq!(set.to_set()?.min_val(&counter)?, Number::Integer(1 << 70));
    assert_eq!(set.to_set()?.max_val(&counter)?, Number::Infinity);
    Ok(())
}

#[test]
fn parts_are_listed() -> Result<()> {
    let ctx = Ctx::new()?;
    assert_eq!(Set::parse(&ctx, "{ [i] : i < 0 or i > 5 }")?.basic_sets()?.len(), 2);
    assert_eq!(PwAff::parse(&ctx, "{ [i] -> [max(i, 0)] }")?.pieces()?.len(), 2);
    Ok(())
}

#[test]
fn an_error_leaves_the_context_usable() -> Result<()> {
    let ctx = Ctx::new()?;
    let (line, plane) = (Set::parse(&ctx, "{ [i] }")?, Set::parse(&ctx, "{ [i, j] }")?);
    assert!(matches!(line.intersect(&plane), Err(Error::Failed(_))));
    assert!(matches!(line.intersect(&Set::parse(&Ctx::new()?, "{ [i] }")?), Err(Error::Failed(_))));
    let triangle = Set::parse(&ctx, "[n] -> { [i, j] : 0 <= 3i <= 2j < n }")?;
    assert!(ctx.within_quota(2, || triangle.lexmax())?.is_none());
    assert!(!triangle.lexmax()?.is_empty()?);
    Ok(())
}

#[test]
fn a_deadline_stops_a_running_operation() -> Result<()> {
    let ctx = Ctx::until(Instant::now() + Duration::from_millis(50))?;
    let count = Set::parse(&ctx, "{ [i, j, k] : 0 <= i <= j <= k <= 10^9 }").and_then(|set| set.count_val());
    assert_eq!(count, Err(Error::Deadline));
    Ok(())
}

#[test]
fn dataflow_scheduling_and_code_generation() -> Result<()> {
    let ctx = Ctx::new()?;
    let map = |text| UnionMap::parse(&ctx, text);
    let (reads, writes) = (map("{ S[i] -> a[i - 1] : 0 < i < 9 }")?, map("{ S[i] -> a[i] : 0 < i < 9 }")?);
    let (flow, inputs) = reads.last_writers(&writes, &map("{ S[i] -> [i] }")?)?;
    assert!(flow.is_equal(&map("{ S[i] -> S[i + 1] : 0 < i < 8 }")?)?);
    assert!(inputs.is_equal(&map("{ S[1] -> a[0] }")?)?);
    let schedule = UnionSet::parse(&ctx, "{ S[i] : 0 < i < 9 }")?.schedule(&flow)?;
    let loops = schedule.to_c_loops(&Set::parse(&ctx, "{ : }")?)?;
    assert_eq!(loops, "for (int c0 = 1; c0 <= 8; c0 += 1)\n  S(c0);\n");
    Ok(())
}
