//! Notices tasks that no member of the group owns.
//!
//! A static member's restart causes no rebalance. So it misses partitions that were added while it was down, and the
//! second half of a handover that it died in. Leaving the group and joining again sets both right.

use super::Census;
use super::service::Shared;

/// Between several members a handover leaves a gap for a moment, so only one that is seen this often counts.
const SIGHTINGS: u32 = 15;
/// A process that was given tasks at once, and has seen no rebalance since, has most likely restarted into the gap.
const SIGHTINGS_AFTER_A_RESTART: u32 = 2;

#[derive(Default)]
pub struct Coverage {
    rebalances: u64,
    sightings: u32,
}

impl Coverage {
    /// To be asked about once a second.
    pub fn has_lasting_gap(&mut self, shared: &Shared) -> bool {
        let view = shared.board.view();
        let has_rebalanced = std::mem::replace(&mut self.rebalances, view.rebalances) != view.rebalances;
        let is_sharing = view.assigned && view.tasks.len() < shared.deployment.topology.tasks().count();
        let has_restarted = view.rebalances == 1 && !view.tasks.is_empty();
        drop(view);
        let earlier = if has_rebalanced { 0 } else { self.sightings };
        self.sightings = if is_sharing && gap(shared).is_some() { earlier + 1 } else { 0 };
        self.sightings >= if has_restarted { SIGHTINGS_AFTER_A_RESTART } else { SIGHTINGS }
    }
}

pub fn is_alone_with_a_gap(shared: &Shared) -> bool {
    gap(shared).is_some_and(|census| census.members == 1)
}

fn gap(shared: &Shared) -> Option<Census> {
    let census = shared.log.group_census().inspect_err(|error| tracing::debug!("{error}")).ok()??;
    (census.partitions < shared.deployment.topology.tasks().count()).then_some(census)
}
