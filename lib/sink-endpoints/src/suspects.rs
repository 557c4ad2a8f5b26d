//! Finds the rows that a server refuses, by choosing how many of the next to try at once.

pub struct Suspects {
    /// While no row is suspected.
    stride: usize,
    /// One of this many next rows is bad.
    suspected: usize,
    /// Since the last bad row.
    good: usize,
}

impl Suspects {
    pub fn new() -> Self {
        Self {
            stride: usize::MAX,
            suspected: 0,
            good: 0,
        }
    }

    pub fn next_try(&self, left: usize) -> usize {
        match self.suspected {
            0 => self.stride.min(left),
            suspected => suspected.div_ceil(2),
        }
    }

    pub fn accepted(&mut self, count: usize) {
        if self.suspected == 0 {
            self.stride = count.saturating_mul(2);
        }
        self.suspected = self.suspected.saturating_sub(count);
        self.good += count;
    }

    /// After a single row, the next bad one is expected about as far away as the last.
    pub fn refused(&mut self, count: usize) {
        self.suspected = count;
        if count == 1 {
            self.stride = (self.good / 2).max(1);
            (self.suspected, self.good) = (0, 0);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The rows that are blamed, the requests made, and the rows sent in all.
    fn search(bad: &[bool]) -> (Vec<usize>, usize, usize) {
        let (mut suspects, mut at) = (Suspects::new(), 0);
        let (mut blamed, mut requests, mut sent) = (Vec::new(), 0, 0);
        while at < bad.len() {
            let count = suspects.next_try(bad.len() - at);
            (requests, sent) = (requests + 1, sent + count);
            if !bad[at..at + count].contains(&true) {
                suspects.accepted(count);
                at += count;
                continue;
            }
            suspects.refused(count);
            if count == 1 {
                blamed.push(at);
                at += 1;
            }
        }
        (blamed, requests, sent)
    }

    #[test]
    fn exactly_the_bad_rows_are_blamed_and_the_work_stays_linear() {
        let mut random = fastrand::Rng::with_seed(8);
        for _ in 0..300 {
            let (rows, one_in) = (random.usize(1..20_000), 1 << random.usize(..14));
            let bad = Vec::from_iter((0..rows).map(|_| random.usize(..one_in) == 0));
            let (blamed, requests, sent) = search(&bad);
            assert_eq!(blamed, Vec::from_iter((0..rows).filter(|&row| bad[row])));
            assert!(sent <= 8 * rows, "{sent} rows sent for {rows}");
            assert!(requests <= 16 + 30 * blamed.len(), "{requests} requests");
        }
    }

    #[test]
    fn a_batch_without_a_bad_row_is_one_request() {
        assert_eq!(search(&[false; 1000]), (Vec::new(), 1, 1000));
    }
}
