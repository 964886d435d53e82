//! A task's state as Kafka has committed it: the store's copy, under an overlay of what that still lacks.

mod copy;
mod disk;
mod page;
mod run;
mod saver;
#[cfg(test)]
mod tests;
mod walk;
mod working;

pub use copy::Stamp;
pub use disk::Disk;
pub use run::Run;
pub use saver::Saver;
pub use working::{SealedChanges, Working};

use super::StoreError;
use crate::model::Time;
use crate::model::bytes::Damaged;
use crate::state::{Entries, GroupVisitor, Visitor};
use copy::LocalCopy;
use parking_lot::RwLock;
use std::sync::Arc;
use walk::{Layer, Walk};

pub type SharedCommitted = Arc<RwLock<Committed>>;

pub struct Committed {
    copy: LocalCopy,
    phase: Phase,
    /// Older than the runs.
    saving: Option<Saving>,
    /// Oldest first, and each over twice the size of the next, so that there are few.
    runs: Vec<Run>,
    /// Of the store's copy and the overlay together.
    pub stamp: Stamp,
}

#[derive(PartialEq, Eq)]
enum Phase {
    Unchecked,
    Open,
    /// Another may write to the store's copy.
    Released,
}

/// An overlay that is moving into the store, a batch at a time.
struct Saving {
    run: Run,
    next_key: Vec<u8>,
    stamp: Stamp,
}

impl Committed {
    /// Reads nothing until it is opened.
    pub fn new(disk: Arc<Disk>, name: &str, now: Time) -> Committed {
        let copy = LocalCopy::new(disk, name, now);
        Committed { stamp: copy.stamp, copy, phase: Phase::Unchecked, saving: None, runs: Vec::new() }
    }

    /// Checks the store's copy the first time, and says whether that was intact. If not, it must be wiped.
    pub fn open(&mut self) -> Result<bool, StoreError> {
        if self.phase == Phase::Unchecked && self.copy.load()? {
            (self.phase, self.stamp) = (Phase::Open, self.copy.stamp);
        }
        Ok(self.phase == Phase::Open)
    }

    pub fn wipe(&mut self, now: Time) -> Result<(), StoreError> {
        self.copy.wipe(now)?;
        (self.phase, self.saving, self.runs, self.stamp) = (Phase::Open, None, Vec::new(), self.copy.stamp);
        Ok(())
    }

    /// Saves for as long as there is time, and never again. A disk that fails tells the supervisor itself.
    pub fn release(&mut self, has_time: impl Fn() -> bool) {
        while !self.is_saved() && has_time() && self.save_a_batch().is_ok() {}
        (self.phase, self.saving, self.runs) = (Phase::Released, None, Vec::new());
    }

    pub fn push(&mut self, run: Run) {
        let (mut first, mut bytes) = (self.runs.len(), run.bytes());
        while first > 0 && self.runs[first - 1].bytes() <= 2 * bytes {
            first -= 1;
            bytes += self.runs[first].bytes();
        }
        self.runs.push(run);
        let merged = self.take_runs(first);
        self.runs.push(merged);
    }

    fn take_runs(&mut self, first: usize) -> Run {
        let mut runs = self.runs.split_off(first);
        if runs.len() == 1 { runs.remove(0) } else { Run::merge(&runs) }
    }

    fn overlay_bytes(&self) -> usize {
        self.runs.iter().chain(self.saving.as_ref().map(|saving| &saving.run)).map(Run::bytes).sum()
    }

    fn is_saved(&self) -> bool {
        self.phase != Phase::Open || (self.saving.is_none() && self.runs.is_empty() && self.copy.stamp == self.stamp)
    }

    /// Moves one batch of the overlay into the store, and says whether that ends a save.
    fn save_a_batch(&mut self) -> Result<bool, StoreError> {
        if self.is_saved() {
            return Ok(true);
        }
        if self.saving.is_none() {
            self.saving = Some(Saving { run: self.take_runs(0), next_key: Vec::new(), stamp: self.stamp });
        }
        let Saving { run, next_key, stamp } = self.saving.as_mut().expect("a save has begun");
        match self.copy.apply(run, next_key, *stamp)? {
            Some(rest) => {
                run.drop_before(&rest);
                *next_key = rest;
            }
            None => self.saving = None,
        }
        Ok(self.saving.is_none())
    }

    fn under<'a>(&'a self, sealed: Option<&'a Run>) -> Layers<'a> {
        Layers { sealed, committed: self }
    }
}

struct Layers<'a> {
    sealed: Option<&'a Run>,
    committed: &'a Committed,
}

impl<'a> Layers<'a> {
    fn walk(&self, from: &[u8]) -> Result<Walk<'a>, Damaged> {
        let Committed { copy, phase, saving, runs, .. } = self.committed;
        if *phase != Phase::Open {
            return Err(Damaged("the task no longer runs here"));
        }
        let overlay = self.sealed.into_iter().chain(runs.iter().rev()).chain(saving.as_ref().map(|saving| &saving.run));
        Walk::new(overlay.map(|run| run as &dyn Layer).chain([copy as &dyn Layer]), from)
    }
}

impl Entries for Layers<'_> {
    fn scan(&self, from: &[u8], visit: &mut Visitor) -> Result<(), Damaged> {
        let mut walk = self.walk(from)?;
        while let Some((key, value)) = walk.entry()
            && (value.is_empty() || visit(key, value)?.is_continue())
        {
            walk.advance()?;
        }
        Ok(())
    }

    fn scan_groups(&self, prefixes: &[Vec<u8>], visit: &mut GroupVisitor) -> Result<(), Damaged> {
        let Some(first) = prefixes.first() else { return Ok(()) };
        let mut walk = self.walk(first)?;
        for (group, prefix) in prefixes.iter().enumerate() {
            walk.seek(prefix)?;
            while let Some((key, value)) = walk.entry().filter(|(key, _)| key.starts_with(prefix)) {
                if !value.is_empty() {
                    visit(group, key, value)?;
                }
                walk.advance()?;
            }
        }
        Ok(())
    }
}

impl Entries for Committed {
    fn scan(&self, from: &[u8], visit: &mut Visitor) -> Result<(), Damaged> {
        self.under(None).scan(from, visit)
    }
}
