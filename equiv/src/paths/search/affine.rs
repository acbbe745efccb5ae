//! Linear dependences among columns of numbers, with small integer factors.

/// Elimination is modulo this prime, so nothing overflows.
const PRIME: i128 = (1 << 61) - 1;
const LARGEST_FACTOR: i128 = 1 << 16;
const LARGEST_DENOMINATOR: i128 = 24;

/// For each column that is a combination of earlier ones: a factor for each column up to and
/// including it, with which they add up to zero in every row.
pub fn dependences(columns: &[Vec<i128>]) -> Vec<Vec<i128>> {
    // Reduced columns: the row of their leading 1, their entries, and the combination that gives them.
    let mut basis = Vec::<(usize, Vec<i128>, Vec<i128>)>::new();
    let mut found = Vec::new();
    for (position, column) in columns.iter().enumerate() {
        let mut entries: Vec<_> = column.iter().map(|entry| entry.rem_euclid(PRIME)).collect();
        let mut factors = vec![0; position + 1];
        factors[position] = 1;
        for (lead, known, combination) in &basis {
            let times = PRIME - entries[*lead];
            let pairs = entries.iter_mut().zip(known).chain(factors.iter_mut().zip(combination));
            pairs.filter(|_| times != PRIME).for_each(|(own, other)| *own = (*own + times * other) % PRIME);
        }
        match entries.iter().position(|&entry| entry != 0) {
            Some(lead) => {
                let inverse = power(entries[lead], PRIME - 2);
                entries.iter_mut().chain(&mut factors).for_each(|entry| *entry = *entry * inverse % PRIME);
                basis.push((lead, entries, factors));
            }
            None => found.extend(small_multiple(&factors)),
        }
    }
    found
}

fn power(base: i128, exponent: i128) -> i128 {
    (0..61).rev().fold(1, |result, bit| {
        let squared = result * result % PRIME;
        if exponent >> bit & 1 == 1 { squared * base % PRIME } else { squared }
    })
}

fn small_multiple(factors: &[i128]) -> Option<Vec<i128>> {
    (1..=LARGEST_DENOMINATOR).find_map(|times| {
        let signed = factors.iter().map(|factor| (factor * times + LARGEST_FACTOR) % PRIME - LARGEST_FACTOR);
        signed.map(|factor| (factor <= LARGEST_FACTOR).then_some(factor)).collect()
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn finds_a_triangular_number() {
        let columns = [|k: i128| k, |k| k * k, |k| k * (k + 1) / 2, |k| 1i128 << k]
            .map(|column| (0..9).map(column).collect());
        assert_eq!(super::dependences(&columns), [[-1, -1, 2]]);
    }
}
