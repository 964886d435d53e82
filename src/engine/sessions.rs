//! Session windows, which merge.

mod key_sessions;
mod spill;

use super::group::{Contribution, too_late};
use super::panes::Panes;
use crate::model::bytes::Writer;
use crate::model::{DisplayMillis, Key, Millis, Reason, Rejection, Time, Window};
use crate::state::{Part, Place, Standing, Timers};
use indexmap::IndexMap;
use key_sessions::{KeySessions, Session};
use smallvec::SmallVec;
use std::collections::BTreeMap;

#[derive(Debug)]
pub struct SessionWindows {
    /// Those in memory.
    keys: IndexMap<Key, KeySessions, foldhash::fast::RandomState>,
    /// One live timer for each key. A session that grows leaves it early, and it is set again when it goes off.
    timers: Timers<()>,
    dirty: Vec<Key>,
    pub indexes: Indexes,
    gap: Millis,
    has_bags: bool,
}

/// What is kept in step with the sessions of all keys, in memory or not.
#[derive(Debug)]
pub struct Indexes {
    /// By each session's anchor.
    pub deadlines: Timers<Time>,
    /// The times of standing panes whose sessions have since merged, with how many there are of each.
    holds: BTreeMap<Time, usize>,
    pub sessions: usize,
}

impl SessionWindows {
    pub fn new(gap: Millis, has_bags: bool) -> SessionWindows {
        let indexes = Indexes { deadlines: Timers::new(), holds: BTreeMap::new(), sessions: 0 };
        SessionWindows { keys: Default::default(), timers: Timers::new(), dirty: Vec::new(), indexes, gap, has_bags }
    }

    /// No watermark before this passes or expires a session.
    #[inline]
    pub fn due(&self) -> Time {
        self.timers.earliest()
    }

    /// The time of the earliest retraction that is owed.
    #[inline]
    pub fn hold(&self) -> Time {
        self.indexes.holds.first_key_value().map_or(Time::END, |(time, _)| *time)
    }

    #[inline]
    pub fn join(&mut self, row: &Contribution, panes: &mut Panes) -> Result<(), Rejection> {
        let (own, lateness) = (Window::new(row.time, row.session_end), panes.windowing.allowed_lateness);
        if panes.has_expired(own) {
            return Err(too_late(own, lateness, panes.watermark, panes.watermark));
        }
        let found = self.find(row.key, panes);
        let index = found.unwrap_or_else(|| self.insert(Key::new(row.key), KeySessions::default(), panes));
        let keyed = &mut self.keys[index];
        if self.has_bags {
            keyed.overlapping(own).try_for_each(|session| panes.admit(&session.cell, row))?;
        }
        // The record's own window has not expired, so it ends after every session that has.
        if row.time < keyed.expired_end {
            return Err(overlaps_expired(keyed.expired_end, lateness, panes.watermark));
        }

        let indexes = &mut self.indexes;
        let due = if let Some(session) = keyed.only_overlap(own) {
            indexes.change(row.key, session, |session| {
                let window = session.window.span(own);
                if window != session.window {
                    let trigger =
                        panes.windowing.trigger.merge(&[&session.cell.trigger], window.has_passed(panes.watermark));
                    session.become_window(window, trigger, panes.watermark);
                }
                session.take_record(row, panes);
            });
            session.due(lateness)
        } else {
            let mut session = indexes.merge(keyed.take_overlapping(own), own, row.key, panes);
            session.take_record(row, panes);
            indexes.enter(row.key, &session);
            let due = session.due(lateness);
            keyed.insert(session);
            due
        };
        if due < keyed.timer {
            self.timers.reset((), row.key, std::mem::replace(&mut keyed.timer, due), due);
        }
        if panes.journal.mark(&mut keyed.dirty) {
            self.dirty.push(Key::new(row.key));
        }
        Ok(())
    }

    pub fn fire_deadlines(&mut self, budget: &mut usize, panes: &mut Panes) {
        while *budget > 0
            && let Some((_, anchor, key)) = self.indexes.deadlines.pop_due(panes.clock)
        {
            let Some(keyed) = self.find(key.as_bytes(), panes).map(|index| &mut self.keys[index]) else { continue };
            let Some(session) = keyed.first_ending_after(anchor) else { continue };
            session.cell.charge(budget);
            self.indexes.change(key.as_bytes(), session, |session| {
                panes.ask(key.as_bytes(), session.window, &mut session.cell);
            });
            if panes.journal.mark(&mut keyed.dirty) {
                self.dirty.push(key);
            }
        }
        if self.indexes.deadlines.need_a_survey(panes.clock) {
            panes.await_survey(budget);
        }
    }

    /// Passes and expires sessions, earliest first, until all are done or the budget is spent.
    pub fn follow_watermark(&mut self, budget: &mut usize, panes: &mut Panes) {
        while *budget > 0
            && let Some((time, (), key)) = self.timers.pop_due(panes.watermark)
        {
            *budget -= 1;
            // Reading a key back sets its timer anew, so the one that it left behind is not acted on.
            let Some(index) = self.keys.get_index_of(&key) else {
                self.find(key.as_bytes(), panes);
                continue;
            };
            if self.keys[index].timer == time {
                self.keys[index].timer = Time::END;
                self.advance(index, key, budget, panes);
            }
        }
        if self.timers.need_a_survey(panes.watermark) {
            panes.await_survey(budget);
        }
    }

    fn advance(&mut self, index: usize, key: Key, budget: &mut usize, panes: &mut Panes) {
        let mut has_changed = self.indexes.advance(key.as_bytes(), &mut self.keys[index], budget, panes);
        let end = self.keys[index].expired_end;
        if end != Time::START && self.forget_at(end, panes.windowing.allowed_lateness) <= panes.watermark {
            (self.keys[index].expired_end, has_changed) = (Time::START, true);
        }
        self.set_timer(index, panes);
        let keyed = &mut self.keys[index];
        // Until its deletions are sealed, a key that has left memory would be read back as it was.
        if keyed.stored_cells() == 0 && panes.cache.spilled == 0 {
            seal_expired_end(key.as_bytes(), keyed, panes);
            self.remove(index, panes);
        } else if has_changed && panes.journal.mark(&mut keyed.dirty) {
            self.dirty.push(key);
        }
    }

    /// By then even the latest record that could overlap a session that expired has an expired window of its own.
    fn forget_at(&self, expired_end: Time, lateness: Millis) -> Time {
        expired_end - 1 + self.gap + lateness
    }

    fn set_timer(&mut self, index: usize, panes: &Panes) {
        let (end, lateness) = (self.keys[index].expired_end, panes.windowing.allowed_lateness);
        let forget_at = (end != Time::START).then(|| self.forget_at(end, lateness));
        let (key, keyed) = self.keys.get_index_mut(index).expect("the key is in memory");
        self.timers.reset((), key.as_bytes(), keyed.timer, Time::END);
        let due = keyed.due(lateness).into_iter().chain(forget_at).min();
        keyed.timer = due.unwrap_or(Time::END);
        due.into_iter().for_each(|due| self.timers.set((), key.as_bytes(), due));
    }

    fn remove(&mut self, index: usize, panes: &mut Panes) {
        panes.cache.cell_bytes -= self.keys.swap_remove_index(index).map_or(0, |(_, keyed)| keyed.bytes());
    }

    pub fn seal(&mut self, panes: &mut Panes) {
        for key in std::mem::take(&mut self.dirty) {
            let Some((index, _, keyed)) = self.keys.get_full_mut(&key) else { continue };
            keyed.dirty = false;
            seal_expired_end(key.as_bytes(), keyed, panes);
            for Session { anchor, window, cell } in keyed.iter_mut().filter(|session| session.cell.dirty) {
                let address = panes.address(Place::Session(*anchor), key.as_bytes());
                cell.seal(address, Some(*window), panes.windowing, panes.journal);
            }
            keyed.weigh(key.as_bytes(), panes.cache);
            keyed.sealed_in = Some(panes.journal.seals);
            if keyed.stored_cells() == 0 {
                self.remove(index, panes);
            }
        }
    }

    /// What its timers and holds take in memory.
    pub fn index_bytes(&self) -> usize {
        self.timers.bytes() + self.indexes.deadlines.bytes() + self.indexes.holds.len() * 2 * size_of::<(Time, usize)>()
    }

    pub fn forget_timers(&mut self) {
        (self.timers, self.indexes.deadlines) = (Timers::new(), Timers::new());
    }
}

impl Indexes {
    fn enter(&mut self, key: &[u8], session: &Session) {
        self.sessions += 1;
        self.deadlines.reset(session.anchor, key, Time::END, session.cell.deadline);
        session.owed().into_iter().for_each(|time| self.hold(time));
    }

    fn leave(&mut self, key: &[u8], session: &Session) {
        self.sessions -= 1;
        self.deadlines.reset(session.anchor, key, session.cell.deadline, Time::END);
        session.owed().into_iter().for_each(|time| self.release(time));
    }

    #[inline]
    fn change(&mut self, key: &[u8], session: &mut Session, change: impl FnOnce(&mut Session)) {
        let (deadline, hold) = (session.cell.deadline, session.owed());
        change(session);
        session.cell.dirty = true;
        self.deadlines.reset(session.anchor, key, deadline, session.cell.deadline);
        if hold != session.owed() {
            hold.into_iter().for_each(|time| self.release(time));
            session.owed().into_iter().for_each(|time| self.hold(time));
        }
    }

    fn hold(&mut self, time: Time) {
        *self.holds.entry(time).or_default() += 1;
    }

    fn release(&mut self, time: Time) {
        let count = self.holds.get_mut(&time).expect("each release has its hold");
        *count -= 1;
        if *count == 0 {
            self.holds.remove(&time);
        }
    }

    /// The session that a record's own window makes with the parts that it overlaps, which come earliest first.
    fn merge(&mut self, mut parts: SmallVec<[Session; 2]>, own: Window, key: &[u8], panes: &mut Panes) -> Session {
        parts.iter().for_each(|part| self.leave(key, part));
        let window = parts.iter().fold(own, |window, part| window.span(part.window));
        // The largest part keeps its address, so the fewest stored elements move.
        let Some(largest) = (0..parts.len()).max_by_key(|&part| parts[part].cell.elements()) else {
            return Session { anchor: own.start, window, cell: panes.new_cell(window) };
        };
        if parts[largest].window == window {
            return parts.remove(largest);
        }
        let triggers: SmallVec<[_; 2]> = parts.iter().map(|part| &part.cell.trigger).collect();
        let trigger = panes.windowing.trigger.merge(&triggers, window.has_passed(panes.watermark));
        drop(triggers);
        let standing = parts.iter_mut().map(|part| std::mem::take(&mut part.cell.standing)).fold(Vec::new(), joined);
        let mut merged = parts.remove(largest);
        for part in parts {
            merged.cell.absorb(panes.windowing, &part.cell.accumulators, part.cell.rows);
            part.cell.erase(panes.address(Place::Session(part.anchor), key), panes.journal);
        }
        merged.cell.standing = standing;
        merged.become_window(window, trigger, panes.watermark);
        merged
    }

    /// Expires or passes the key's earliest session that is due, and says whether there was one.
    fn advance(&mut self, key: &[u8], keyed: &mut KeySessions, budget: &mut usize, panes: &mut Panes) -> bool {
        if let Some(mut session) = keyed.take_first_if(|session| panes.has_expired(session.window)) {
            self.leave(key, &session);
            session.cell.charge(budget);
            panes.expire(key, session.window, &mut session.cell);
            session.cell.erase(panes.address(Place::Session(session.anchor), key), panes.journal);
            keyed.expired_end = session.window.end;
            return true;
        }
        let Some(session) = keyed.first_unpassed().filter(|session| session.window.has_passed(panes.watermark)) else {
            return false;
        };
        session.cell.charge(budget);
        self.change(key, session, |session| panes.pass(key, session.window, &mut session.cell));
        true
    }
}

/// Keeps the longer list's memory, since a session that grows without firing can owe very many retractions.
fn joined(mut earlier: Vec<Standing>, mut later: Vec<Standing>) -> Vec<Standing> {
    if earlier.len() >= later.len() {
        earlier.append(&mut later);
        return earlier;
    }
    later.splice(..0, earlier);
    later
}

fn seal_expired_end(key: &[u8], keyed: &mut KeySessions, panes: &mut Panes) {
    if std::mem::replace(&mut keyed.stored_expired_end, keyed.expired_end) == keyed.expired_end {
        return;
    }
    let mut value = Vec::new();
    if keyed.expired_end != Time::START {
        value.put_time(keyed.expired_end);
    }
    panes.journal.put(panes.address(Place::ExpiredSession, key), Part::Head(0), &value);
}

#[cold]
fn overlaps_expired(end: Time, lateness: Millis, watermark: Time) -> Rejection {
    let needed = watermark.since(end) + 1;
    let detail = format!(
        "it overlaps a session of its key that ended at {end} and expired {} before the watermark, {watermark}. \
         `allowed_lateness: {}` or more would have kept it",
        DisplayMillis(watermark.since(end + lateness)),
        DisplayMillis(needed)
    );
    Rejection::new(Reason::TooLate, detail)
}
