//! Finds the intervals that hold a point, without looking at most of the others.

/// A binary search tree by lower bound, laid out in order: each slice's middle is its root.
pub(super) struct Intervals<T>(Vec<Interval<T>>);

struct Interval<T> {
    low: u128,
    high: u128,
    /// The highest bound in the tree beneath it, its own included.
    reach: u128,
    value: T,
}

impl<T: Copy> Intervals<T> {
    /// Both bounds of an interval are included.
    pub fn new(intervals: Vec<([u128; 2], T)>) -> Self {
        let interval = |([low, high], value): ([u128; 2], T)| Interval {
            low,
            high,
            reach: high,
            value,
        };
        let mut tree: Vec<_> = intervals.into_iter().map(interval).collect();
        tree.sort_unstable_by_key(|interval| interval.low);
        set_reach(&mut tree);
        Self(tree)
    }

    pub fn holding(&self, point: u128, found: &mut impl FnMut(T)) {
        search(&self.0, point, found);
    }
}

fn set_reach<T>(tree: &mut [Interval<T>]) -> u128 {
    let (left, rest) = tree.split_at_mut(tree.len() / 2);
    let Some((root, right)) = rest.split_first_mut() else {
        return 0;
    };
    root.reach = root.high.max(set_reach(left)).max(set_reach(right));
    root.reach
}

fn search<T: Copy>(mut tree: &[Interval<T>], point: u128, found: &mut impl FnMut(T)) {
    while let (left, [root, right @ ..]) = tree.split_at(tree.len() / 2)
        && point <= root.reach
    {
        if root.low <= point {
            if point <= root.high {
                found(root.value);
            }
            search(right, point, found);
        }
        tree = left;
    }
}
