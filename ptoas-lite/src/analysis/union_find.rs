//! Disjoint sets of the indices `0..element_count`.

/// A union-find forest in which the representative of a set is its smallest index.
#[derive(Default)]
pub struct UnionFind {
    parents: Vec<usize>,
}

impl UnionFind {
    /// Element `index` starts in the set of `parents[index]`, which must not exceed `index`.
    pub fn from_parents(parents: Vec<usize>) -> Self {
        debug_assert!(parents.iter().enumerate().all(|(index, &parent)| parent <= index));
        Self { parents }
    }

    /// Adds a singleton set, and returns the index of its element.
    pub fn add_element(&mut self) -> usize {
        let index = self.parents.len();
        self.parents.push(index);
        index
    }

    /// Uses path halving.
    pub fn find_representative(&mut self, mut index: usize) -> usize {
        while self.parents[index] != index {
            self.parents[index] = self.parents[self.parents[index]];
            index = self.parents[index];
        }
        index
    }

    pub fn merge_sets(&mut self, first: usize, second: usize) {
        let first = self.find_representative(first);
        let second = self.find_representative(second);
        self.parents[first.max(second)] = first.min(second);
    }
}
