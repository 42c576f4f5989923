//! Infallible choices from the input. Zero bytes and exhausted input select the first, simplest alternative.

use std::ops::RangeInclusive;

use arbitrary::Unstructured;

pub struct Choices<'a, 'data>(pub &'a mut Unstructured<'data>);

impl Choices<'_, '_> {
    pub fn choose_integer(&mut self, range: RangeInclusive<i64>) -> i64 {
        let min = *range.start();
        self.0.int_in_range(range).unwrap_or(min)
    }

    /// True with a probability of 1 in `denominator`.
    pub fn choose_one_in(&mut self, denominator: i64) -> bool {
        self.choose_integer(1..=denominator) == denominator
    }

    /// `items` must not be empty.
    pub fn choose_item<T: Clone>(&mut self, items: &[T]) -> T {
        items[self.choose_integer(0..=items.len() as i64 - 1) as usize].clone()
    }

    /// Prefers the last item, so that ops form chains.
    pub fn choose_recent<T: Clone>(&mut self, items: &[T]) -> Option<T> {
        let last = items.last()?;
        Some(if self.choose_one_in(2) { self.choose_item(items) } else { last.clone() })
    }

    /// Each item has a probability proportional to its weight.
    pub fn choose_weighted<T: Copy>(&mut self, items: &[(usize, T)]) -> T {
        let expanded: Vec<T> = items.iter().flat_map(|&(weight, item)| std::iter::repeat_n(item, weight)).collect();
        self.choose_item(&expanded)
    }
}
