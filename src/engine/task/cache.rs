//! Keeps a task's steps within the memory that its driver allows them.

use super::{Task, windows, windows_mut};
use crate::engine::windows::{Surroundings, Windows};
use crate::model::bytes::Damaged;
use crate::state::SharedEntries;

/// The most cells that a survey reads before the driver has a turn.
const SURVEY_BUDGET: usize = 8192;

impl Task {
    /// Lets it spill. Whenever it works, `entries` must show all that it has sealed.
    pub fn stored_in(mut self, entries: &SharedEntries) -> Task {
        for local in &self.local_steps {
            windows_mut(&mut self.targets, local.step).cache.entries = Some(entries.clone());
        }
        self
    }

    /// About what each of its windowed steps takes in memory.
    pub fn step_bytes(&self) -> impl Iterator<Item = usize> {
        self.all_windows().map(Windows::bytes)
    }

    /// Makes each step fit in `room` bytes, as far as it can. It does nothing while cells are unsealed, and may leave
    /// the task busy.
    pub fn shed(&mut self, room: usize) {
        if self.unsealed_cells() > 0 {
            return;
        }
        for local in &self.local_steps {
            let windows = windows_mut(&mut self.targets, local.step);
            if windows.cache.entries.is_some() {
                let around = Surroundings { plan: &self.topology.plan, clock: self.clock, journal: &mut self.journal };
                windows.shed(room, around);
                windows.cache.review_filter(windows.cell_count());
                self.busy |= windows.cache.survey.is_some();
            }
        }
    }

    /// Grows with the time that it spends on spilled cells, by as many bytes of input as take that long.
    #[inline]
    pub fn read_back(&self) -> usize {
        self.journal.read_back
    }

    /// Whether it is busy, and can do nothing until it has been sealed.
    pub fn wants_seal(&self) -> bool {
        self.all_windows().any(|windows| windows.cache.wants_seal)
    }

    /// Fails once spilled cells could not be read. Nothing that it has put out since the last seal may be committed.
    pub fn check(&self) -> Result<(), Damaged> {
        self.all_windows().find_map(|windows| windows.cache.damage).map_or(Ok(()), Err)
    }

    /// Goes on with a step's survey, and says whether there was one. Nothing else happens in the task meanwhile.
    pub(super) fn survey(&mut self) -> bool {
        let mut steps = self.local_steps.iter().map(|local| local.step);
        let Some(step) = steps.find(|&step| windows(&self.targets, step).cache.survey.is_some()) else { return false };
        let (is_sealed, windows) = (self.unsealed_cells() == 0, windows_mut(&mut self.targets, step));
        if is_sealed {
            let around = Surroundings { plan: &self.topology.plan, clock: self.clock, journal: &mut self.journal };
            windows.survey(SURVEY_BUDGET, around);
        } else {
            windows.cache.wants_seal = true;
        }
        true
    }

    fn all_windows(&self) -> impl Iterator<Item = &Windows> {
        self.local_steps.iter().map(|local| windows(&self.targets, local.step))
    }
}
