//! Dead letters on their way. They go to another sink than their lane's deliveries, and one letter
//! may stand for several lanes.

use std::sync::{Arc, Mutex};

use smallvec::SmallVec;

use crate::{Ack, ack::Receipt, lock, run::Run};

/// The offsets of one lane's letters that are not written yet.
#[derive(Default)]
pub(crate) struct Unwritten(Mutex<SmallVec<i64, 2>>);

/// While it lives, the event at an offset counts as a letter that is not written yet.
pub struct Doubt {
    run: Arc<Run>,
    offset: i64,
}

/// One dead letter, whose outcome becomes that of its event in each lane that it stands for.
pub struct Letter {
    receipt: Arc<Receipt>,
    offset: i64,
}

/// The lanes that wait for a letter. The ack is first, so that it fails before the doubt ends.
#[derive(Default)]
pub(crate) struct Followers(Mutex<Vec<(Ack, Doubt)>>);

impl Ack {
    /// Hold this while the event at `offset`, or a later one, may yet become a dead letter.
    pub fn doubt(&self, offset: i64) -> Doubt {
        let run = self.receipt.run.clone();
        lock(&run.unwritten.0).push(offset);
        Doubt { run, offset }
    }

    /// Whether a dead letter of the lane, at or before `offset`, is not written yet. A sink that
    /// stores its own progress must not move that past one. Ask this before [`Ack::is_void`].
    pub fn awaits_letter(&self, offset: i64) -> bool {
        let unwritten = lock(&self.receipt.run.unwritten.0);
        unwritten.iter().any(|&letter| letter <= offset)
    }
}

impl Letter {
    /// The ack is for the sink that writes it.
    pub fn new(offset: i64) -> (Self, Ack) {
        let receipt = Receipt::new(Arc::default());
        let ack = receipt.ack(offset);
        (Self { receipt, offset }, ack)
    }

    /// The lane of `ack` gets its answer once this is dropped and the sink has answered.
    pub fn stand_for(&self, ack: &Ack) {
        let follower = (ack.split(self.offset), ack.doubt(self.offset));
        lock(&self.receipt.followers.0).push(follower);
    }
}

impl Drop for Receipt {
    fn drop(&mut self) {
        if self.failed_at().is_none() {
            for (ack, _doubt) in lock(&self.followers.0).drain(..) {
                ack.done();
            }
        }
    }
}

impl Drop for Doubt {
    fn drop(&mut self) {
        let mut unwritten = lock(&self.run.unwritten.0);
        if let Some(place) = unwritten.iter().position(|&offset| offset == self.offset) {
            unwritten.swap_remove(place);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Checkpoint, LaneId, Ledger, Route};

    /// Two lanes get offsets 0 to 20, with one letter for both at 10.
    fn two_lanes_with_a_letter() -> (Ledger, [Ack; 2], Ack) {
        let mut ledger = Ledger::resume(&Checkpoint::at(0));
        let pass = ledger.begin_live(20);
        let lanes = [1, 2].map(|lane| ledger.admit(&pass, LaneId(lane), 0, Route(0)).unwrap());
        let (letter, ack) = Letter::new(10);
        lanes.iter().for_each(|lane| letter.stand_for(lane));
        ledger.finish(pass);
        (ledger, lanes, ack)
    }

    #[test]
    fn only_later_events_wait_for_a_letter() {
        let (_ledger, lanes, letter) = two_lanes_with_a_letter();
        assert!(!lanes[1].awaits_letter(9));
        assert!(lanes[1].awaits_letter(10));
        letter.done();
        assert!(!lanes[1].awaits_letter(19) && !lanes[1].is_void());
    }

    #[test]
    fn a_letter_that_fails_rewinds_every_lane_that_it_stood_for() {
        let (mut ledger, lanes, letter) = two_lanes_with_a_letter();
        lanes.into_iter().for_each(Ack::done);
        drop(letter);
        ledger.settle(|_| Some(Route(0)));
        let mut behind: Vec<_> = ledger.behind().collect();
        behind.sort();
        assert_eq!(behind, [(LaneId(1), 10), (LaneId(2), 10)]);
    }
}
