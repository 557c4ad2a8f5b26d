//! One copy of each value that many rules have in common. It saves their memory, and stays in the
//! processor's cache, where a copy for each rule would not.

use std::{hash::Hash, sync::Arc};

use foldhash::HashSet;

pub(crate) struct Interner<T: ?Sized>(HashSet<Arc<T>>);

impl<T: ?Sized> Default for Interner<T> {
    fn default() -> Self {
        Self(HashSet::default())
    }
}

impl<T: ?Sized + Eq + Hash> Interner<T> {
    /// Replaces `value` with an equal one that came before it.
    pub fn share(&mut self, value: &mut Arc<T>) {
        if let Some(earlier) = self.0.get(&**value) {
            return *value = earlier.clone();
        }
        if self.0.len() == self.0.capacity() {
            self.0.retain(|known| Arc::strong_count(known) > 1);
            // So that the next search for unused values is as far off as it is long.
            self.0.reserve(self.0.len());
        }
        self.0.insert(value.clone());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_keeps_the_values_in_use_and_forgets_the_others() {
        let mut interner = Interner::<str>::default();
        let mut shared = |text: &str| {
            let mut value = Arc::from(text);
            interner.share(&mut value);
            value
        };
        let kept = shared("kept");
        for number in 0..10_000 {
            assert_eq!(*shared(&number.to_string()), number.to_string());
        }
        assert!(Arc::ptr_eq(&kept, &shared("kept")));
        assert!(interner.0.capacity() < 100);
    }
}
