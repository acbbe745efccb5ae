//! A set of short word sequences, each numbered in order of arrival.
//!
//! Sequences are compared in full, so two that hash alike are never taken for one.

use std::hash::BuildHasher;

use rustc_hash::FxBuildHasher;

#[derive(Default)]
pub(crate) struct Table {
    words: Vec<u32>,
    /// Where each sequence ends in `words`.
    ends: Vec<usize>,
    /// Open addressing: part of the hash, and the number plus one. Zero is an empty bucket.
    buckets: Vec<(u32, u32)>,
}

impl Table {
    pub fn len(&self) -> usize {
        self.ends.len()
    }

    pub fn get(&self, id: u32) -> &[u32] {
        let start = id.checked_sub(1).map_or(0, |before| self.ends[before as usize]);
        &self.words[start..self.ends[id as usize]]
    }

    /// The number of a sequence, and whether it is new.
    pub fn intern(&mut self, sequence: &[u32]) -> (u32, bool) {
        self.intern_hashed(
            sequence,
            (FxBuildHasher.hash_one(sequence).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) as u32,
        )
    }

    pub fn bytes(&self) -> usize {
        4 * self.words.len() + 8 * self.ends.len() + 8 * self.buckets.len()
    }

    fn intern_hashed(&mut self, sequence: &[u32], hash: u32) -> (u32, bool) {
        if 3 * self.len() >= 2 * self.buckets.len() {
            self.grow();
        }
        let mask = self.buckets.len() - 1;
        let mut at = hash as usize & mask;
        while let (known, number @ 1..) = self.buckets[at] {
            if known == hash && self.get(number - 1) == sequence {
                return (number - 1, false);
            }
            at = (at + 1) & mask;
        }
        self.words.extend_from_slice(sequence);
        self.ends.push(self.words.len());
        self.buckets[at] = (hash, self.len() as u32);
        (self.len() as u32 - 1, true)
    }

    fn grow(&mut self) {
        let mut buckets = vec![(0, 0); (2 * self.buckets.len()).max(64)];
        let mask = buckets.len() - 1;
        for &(hash, number) in self.buckets.iter().filter(|bucket| bucket.1 != 0) {
            let mut at = hash as usize & mask;
            while buckets[at].1 != 0 {
                at = (at + 1) & mask;
            }
            buckets[at] = (hash, number);
        }
        self.buckets = buckets;
    }
}

#[cfg(test)]
mod tests {
    use super::Table;

    #[test]
    fn sequences_with_one_hash_stay_apart() {
        let mut table = Table::default();
        for new in [true, false] {
            for word in 0..200 {
                assert_eq!(table.intern_hashed(&[7, word], 42), (word, new));
            }
        }
        assert_eq!(table.get(199), [7, 199]);
    }
}
