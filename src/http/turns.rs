//! Lets only so many queries do something at once.

use super::problem::Problem;
use parking_lot::Mutex;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// How long a query waits for its turn, and for a task whose state is being saved.
pub const PATIENCE: Duration = Duration::from_secs(5);
/// How many queries wait for the same instances at once. Each holds connections, and their answers.
const FORWARDED_AT_ONCE: usize = 16;

#[derive(Clone)]
pub struct Turns(Arc<Semaphore>);

impl Turns {
    pub fn new(at_once: usize) -> Turns {
        Turns(Arc::new(Semaphore::new(at_once)))
    }

    pub async fn take(&self) -> Result<OwnedSemaphorePermit, Problem> {
        let turn = tokio::time::timeout(PATIENCE, self.0.clone().acquire_owned()).await;
        turn.ok().and_then(Result::ok).ok_or_else(|| Problem::unavailable("too many queries are waiting; try again"))
    }
}

/// Only queries that ask the very same instances share turns, so one that is frozen holds up none that do without it.
#[derive(Clone, Default)]
pub struct PeerTurns(Arc<Mutex<BTreeMap<Vec<String>, Turns>>>);

impl PeerTurns {
    pub fn among(&self, addresses: Vec<String>) -> Turns {
        let mut all = self.0.lock();
        // Instances come and go, so turns that nobody holds or waits for are forgotten.
        all.retain(|_, turns| Arc::strong_count(&turns.0) > 1);
        all.entry(addresses).or_insert_with(|| Turns::new(FORWARDED_AT_ONCE)).clone()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn queries_that_wait_for_a_frozen_peer_leave_turns_for_the_others() {
        let turns = PeerTurns::default();
        let take = |peers: &[&str]| {
            turns.among(Vec::from_iter(peers.iter().map(|&peer| peer.into()))).0.try_acquire_owned().ok()
        };
        let asked = [&["frozen"][..], &["frozen", "well"], &["well"]];
        let held = asked.map(|peers| Vec::from_iter(std::iter::from_fn(|| take(peers)).take(100)));
        assert_eq!(held.each_ref().map(Vec::len), [FORWARDED_AT_ONCE; 3]);

        drop(held);
        assert!(take(&["new"]).is_some());
        assert_eq!(turns.0.lock().len(), 1);
    }
}
