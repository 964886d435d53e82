//! Fixed, sliding, calendar and global windows.
//!
//! All keys share their bounds, so the ordered tables are also the timers in event time. Overlapping windows share
//! slices: a record that is on time for all its windows changes one cell, and a window takes its slices when it passes.

mod slices;

pub use slices::Sliced;

use super::group::{Contribution, Partial, Spans, too_late};
use super::panes::Panes;
use super::table::{self, Miss, TableMut, Tables};
use crate::model::bytes::Damaged;
use crate::model::{Key, Rejection, Time, Window};
use crate::state::{Cell, Place, Stored, Timers};
use crate::window::Aligned;
use std::ops::Bound::{Excluded, Unbounded};

#[derive(Debug)]
pub struct AlignedWindows {
    function: Aligned,
    spans: Spans,
    windows: Tables,
    slices: Tables,
    /// Until a window passes, records only add to its cells.
    only_adds: bool,
    shares_slices: bool,
    /// Whether accumulators can refuse a row.
    has_bags: bool,
    pub sliced: Sliced,
    /// Every cell of the windows up to this one has been passed.
    passed_to: Window,
    /// How many cells of the next window have been.
    passed_cells: usize,
    /// No watermark before this passes or expires a window.
    pub due: Time,
    pub deadlines: Timers<Window>,
    /// The cells that the arriving bundle has reached.
    touched: Vec<(Window, usize)>,
}

impl AlignedWindows {
    pub fn new(function: &Aligned, only_adds: bool, has_bags: bool) -> AlignedWindows {
        AlignedWindows {
            function: function.clone(),
            spans: Spans::new(function),
            windows: Tables::new(Place::Window),
            slices: Tables::new(Place::Slice),
            only_adds,
            shares_slices: only_adds && function.windows_per_record() > 1,
            has_bags,
            sliced: Sliced::NONE,
            passed_to: Window::new(Time::START, Time::START),
            passed_cells: 0,
            due: Time::END,
            deadlines: Timers::new(),
            touched: Vec::new(),
        }
    }

    #[inline]
    pub fn join(&mut self, row: &Contribution, panes: &mut Panes) -> Result<(), Rejection> {
        if self.has_bags {
            self.admit(row, panes)?;
        }
        self.join_with(row.key, row.time, row.watermark, row.alone, panes, |panes, cell| panes.add(cell, row))
    }

    pub fn join_partial(&mut self, partial: &Partial, panes: &mut Panes) -> Result<(), Rejection> {
        self.join_with(partial.key, partial.time, Time::START, true, panes, |panes, cell| {
            cell.absorb(panes.windowing, partial.accumulators, partial.rows as i64);
        })
    }

    fn admit(&mut self, row: &Contribution, panes: &mut Panes) -> Result<(), Rejection> {
        let (lateness, span) = (panes.windowing.allowed_lateness, self.spans.around(row.time));
        if span.windows.is_some_and(|(first, _)| self.joins_its_slice(first, row.watermark, panes)) {
            return self.slices.get(span.slice, row.key, panes).map_or(Ok(()), |cell| panes.admit(cell, row));
        }
        let mut open = self.function.assign(row.time).filter(|window| !window.has_expired(row.watermark, lateness));
        open.try_for_each(|window| match self.windows.get(window, row.key, panes) {
            Some(cell) => panes.admit(cell, row),
            None => panes.admit(&panes.new_cell(window), row),
        })
    }

    /// Whether a row is on time for all its windows, of which this is the first, and they share slices.
    #[inline]
    fn joins_its_slice(&self, first: Window, watermark: Time, panes: &Panes) -> bool {
        let lateness = panes.windowing.allowed_lateness;
        self.shares_slices && !first.has_passed(panes.watermark) && !first.has_expired(watermark, lateness)
    }

    #[inline]
    fn join_with(
        &mut self,
        key: &[u8],
        time: Time,
        watermark: Time,
        alone: bool,
        panes: &mut Panes,
        add: impl Fn(&Panes, &mut Cell),
    ) -> Result<(), Rejection> {
        let (watermark, lateness) = (watermark.max(panes.watermark), panes.windowing.allowed_lateness);
        let span = self.spans.around(time);
        let Some((first, last)) = span.windows else { return Ok(()) };
        if last.has_expired(watermark, lateness) {
            return Err(too_late(last, lateness, watermark, watermark));
        }
        if self.joins_its_slice(first, watermark, panes) {
            let mut table = self.slices.open(span.slice);
            let index = table.find_or_insert(key, false, Miss::Defer, panes);
            let (_, cell) = table.change(index, panes.journal);
            add(panes, cell);
            self.due = self.due.min(first.end);
        } else if first == last {
            self.join_window(first, key, alone, panes, &add);
        } else {
            for window in self.function.assign(time).filter(|window| !window.has_expired(watermark, lateness)) {
                self.join_window(window, key, alone, panes, &add);
            }
        }
        Ok(())
    }

    #[inline]
    fn join_window(
        &mut self,
        window: Window,
        key: &[u8],
        alone: bool,
        panes: &mut Panes,
        add: &impl Fn(&Panes, &mut Cell),
    ) {
        let (mut table, passed) = (self.windows.open(window), window.has_passed(panes.watermark));
        let miss = if self.only_adds && !passed { Miss::Defer } else { Miss::Read };
        let index = table.find_or_insert(key, passed, miss, panes);
        let (_, cell) = table.change(index, panes.journal);
        add(panes, cell);
        self.due = self.due.min(if cell.passed { window.expiry(panes.windowing.allowed_lateness) } else { window.end });
        if alone {
            let deadline = cell.deadline;
            panes.note_record(cell);
            panes.ask(key, window, cell);
            self.deadlines.reset(window, key, deadline, cell.deadline);
        } else if !std::mem::replace(&mut cell.touched, true) {
            self.touched.push((window, index));
        }
    }

    /// Counts the bundle as one record in each cell that it reached.
    pub fn end_bundle(&mut self, panes: &mut Panes) {
        for (window, index) in self.touched.drain(..) {
            let mut table = self.windows.open(window);
            let (key, cell) = table.change(index, panes.journal);
            let deadline = cell.deadline;
            cell.touched = false;
            panes.note_record(cell);
            panes.ask(key.as_bytes(), window, cell);
            self.deadlines.reset(window, key.as_bytes(), deadline, cell.deadline);
        }
    }

    pub fn fire_deadlines(&mut self, budget: &mut usize, panes: &mut Panes) {
        while *budget > 0
            && let Some((_, window, key)) = self.deadlines.pop_due(panes.clock)
        {
            let mut table = self.windows.open(window);
            let Some(index) = table.find(key.as_bytes(), panes) else { continue };
            let (_, cell) = table.change(index, panes.journal);
            cell.charge(budget);
            panes.ask(key.as_bytes(), window, cell);
            self.deadlines.reset(window, key.as_bytes(), Time::END, cell.deadline);
        }
        if self.deadlines.need_a_survey(panes.clock) {
            panes.await_survey(budget);
        }
    }

    /// Passes and expires windows, earliest first, until all are done or the budget is spent.
    pub fn follow_watermark(&mut self, budget: &mut usize, panes: &mut Panes) {
        while *budget > 0 {
            if let Some(slice) = self.spent_slice() {
                self.slices.drain(slice, budget, panes, |_, _, _| {});
                continue;
            }
            let oldest = self.windows.first();
            let unpassed =
                self.windows.by_window.range((Excluded(self.passed_to), Unbounded)).next().map(|next| *next.0);
            let sliced = self.next_sliced();
            let due = [
                oldest.filter(|window| panes.has_expired(*window)),
                unpassed.filter(|window| window.has_passed(panes.watermark)),
                sliced.filter(|window| window.has_passed(panes.watermark)),
            ];
            match due.into_iter().flatten().min() {
                Some(window) if Some(window) == sliced => self.take_slices(window, budget, panes),
                Some(window) if panes.has_expired(window) => self.expire(window, budget, panes),
                Some(window) => self.pass(window, budget, panes),
                None => {
                    let expiry = oldest.map(|window| window.expiry(panes.windowing.allowed_lateness));
                    let ends = [unpassed, sliced].into_iter().flatten().map(|window| window.end);
                    self.due = ends.chain(expiry).min().unwrap_or(Time::END);
                    return;
                }
            }
        }
    }

    fn pass(&mut self, window: Window, budget: &mut usize, panes: &mut Panes) {
        let mut table = self.windows.open(window);
        let mut pass = |table: &mut TableMut, index, panes: &mut Panes| {
            let (key, cell) = table.change(index, panes.journal);
            let deadline = cell.deadline;
            panes.pass(key.as_bytes(), window, cell);
            self.deadlines.reset(window, key.as_bytes(), deadline, cell.deadline);
        };
        if table.has_spilled() {
            self.passed_cells = 0;
            for (key, cell) in table.read_on(budget, panes).into_iter().filter(|(_, cell)| !cell.passed) {
                let index = table.take_back(key, cell, panes.cache);
                pass(&mut table, index, panes);
            }
            if *budget == 0 {
                return;
            }
        } else {
            while let Some((_, cell)) = table.cells().get_index(self.passed_cells) {
                if *budget == 0 {
                    return;
                }
                if !cell.passed {
                    cell.charge(budget);
                    pass(&mut table, self.passed_cells, panes);
                }
                self.passed_cells += 1;
            }
        }
        table.end_reading();
        (self.passed_to, self.passed_cells) = (window, 0);
    }

    fn expire(&mut self, window: Window, budget: &mut usize, panes: &mut Panes) {
        self.windows.drain(window, budget, panes, |panes, key, cell| {
            panes.expire(key.as_bytes(), window, cell);
            self.deadlines.reset(window, key.as_bytes(), cell.deadline, Time::END);
        });
    }

    pub fn seal(&mut self, panes: &mut Panes) {
        self.windows.seal(panes);
        self.slices.seal(panes);
    }

    pub fn shed(&mut self, most_bytes: usize, panes: &mut Panes) {
        table::shed([&mut self.windows, &mut self.slices], most_bytes, panes);
    }

    pub fn restore(&mut self, key: Key, stored: Stored, panes: &mut Panes) -> Result<(), Damaged> {
        let (tables, span, cell) = match stored {
            Stored::Window(window, cell)
                if self.spans.around(window.start).windows.is_some_and(|it| it.1 == window) =>
            {
                self.deadlines.reset(window, key.as_bytes(), Time::END, cell.deadline);
                (&mut self.windows, window, cell)
            }
            Stored::Slice(slice, cell) if self.spans.around(slice.start).slice == slice => {
                (&mut self.slices, slice, cell)
            }
            _ => return Err(Damaged("a cell's window is not one of its step's")),
        };
        tables.by_window.entry(span).or_default().insert(key, cell, panes.cache);
        self.due = Time::START;
        Ok(())
    }

    /// Sets the deadline of a stored cell.
    pub fn survey(&mut self, key: &[u8], stored: Stored) {
        if let Stored::Window(window, cell) = stored {
            self.deadlines.reset(window, key, Time::END, cell.deadline);
        }
    }

    pub fn cell_count(&self) -> usize {
        self.windows.cell_count() + self.slices.cell_count()
    }
}
