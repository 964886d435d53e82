//! The state of the aggregates that must remember their rows.

use super::ranking::{Lead, Row};
use super::scratch::{json_size, tree_bytes};
use crate::model::Value;
use crate::model::bytes::{Damaged, Reader, Writer};
use std::cmp::Reverse;
use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BinaryHeap};
use std::{iter, mem};

/// What a bag counts. Without a row, the rank is itself the value.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Element {
    pub rank: Value,
    pub row: Option<Box<Row>>,
}

impl Element {
    pub fn value(&self) -> &Value {
        self.row.as_ref().map_or(&self.rank, |row| &row.value)
    }

    /// What it adds to [`Bag::held_size`] when it is new, and to [`Bag::listed_size`] each time.
    pub fn sizes(&self) -> (u64, u64) {
        let value = json_size(self.value());
        (value + if self.row.is_some() { json_size(&self.rank) } else { 0 }, value + ",".len() as u64)
    }

    fn bytes<'a>(&self, buffer: &'a mut Vec<u8>) -> &'a [u8] {
        buffer.clear();
        buffer.put_value(&self.rank);
        if let Some(row) = &self.row {
            row.write(buffer);
        }
        buffer
    }

    fn read(bytes: &[u8]) -> Result<Element, Damaged> {
        let mut reader = Reader(bytes);
        let rank = reader.value()?;
        let row = if reader.is_empty() { None } else { Some(Box::new(Row::read(&mut reader)?)) };
        if reader.is_empty() { Ok(Element { rank, row }) } else { Err(Damaged("an element is too long")) }
    }
}

/// An ordered multiset that knows what changed since it was last sealed, so that a commit costs only that.
#[derive(Clone, Debug, Default)]
pub struct Bag {
    /// No count is 0.
    counts: BTreeMap<Element, u64>,
    /// The stored count of just those elements whose count differs from it. None while nothing is stored, when
    /// every element is a change and no list is needed.
    changes: Option<BTreeMap<Element, u64>>,
    held_size: u64,
    listed_size: u64,
}

impl Bag {
    /// Distinct elements.
    pub fn len(&self) -> usize {
        self.counts.len()
    }

    pub(super) fn heap_bytes(&self) -> usize {
        let has_rows = self.counts.first_key_value().is_some_and(|(element, _)| element.row.is_some());
        let rows = if has_rows { self.len() * size_of::<Row>() } else { 0 };
        size_of::<Bag>() + tree_bytes(&self.counts) + rows + self.held_size as usize
    }

    /// Reports each element whose count differs from the stored one, with its new count; 0 deletes it.
    pub fn seal(&mut self, changed: &mut dyn FnMut(&[u8], u64)) {
        let buffer = &mut Vec::new();
        match self.changes.take() {
            Some(changes) => changes.keys().for_each(|element| changed(element.bytes(buffer), self.count(element))),
            None => self.counts.iter().for_each(|(element, count)| changed(element.bytes(buffer), *count)),
        }
        self.changes = (!self.counts.is_empty()).then(BTreeMap::new);
    }

    /// Reports each element that is stored, for a window that is being deleted.
    pub fn for_each_stored(&self, visit: &mut dyn FnMut(&[u8])) {
        let Some(changes) = &self.changes else { return };
        let unchanged = self.counts.keys().filter(|element| !changes.contains_key(element));
        let changed = changes.iter().filter(|(_, stored)| **stored > 0).map(|(element, _)| element);
        let buffer = &mut Vec::new();
        unchanged.chain(changed).for_each(|element| visit(element.bytes(buffer)));
    }

    /// Takes back an element that `seal` reported.
    pub fn restore(&mut self, element: &[u8], count: u64) -> Result<(), Damaged> {
        let element = Element::read(element)?;
        if count == 0 || self.counts.contains_key(&element) {
            return Err(Damaged("an element is stored twice or with no count"));
        }
        // What the bag took before anything was stored is still to be sealed.
        self.changes.get_or_insert_with(|| self.counts.keys().map(|held| (held.clone(), 0)).collect());
        self.resize(element.sizes(), 0, count);
        self.counts.insert(element, count);
        Ok(())
    }

    pub(super) fn count(&self, element: &Element) -> u64 {
        self.counts.get(element).copied().unwrap_or(0)
    }

    /// The size as JSON of the distinct elements.
    pub(super) fn held_size(&self) -> u64 {
        self.held_size
    }

    /// The size as JSON of an array of all the values.
    pub(super) fn listed_size(&self) -> u64 {
        self.listed_size
    }

    pub(super) fn insert(&mut self, element: Element, copies: u64) {
        self.recount(element, |count| count.saturating_add(copies));
    }

    pub(super) fn remove(&mut self, element: Element) {
        self.recount(element, |count| count.saturating_sub(1));
    }

    pub(super) fn merge(&mut self, other: &Bag) {
        other.counts.iter().for_each(|(element, count)| self.insert(element.clone(), *count));
    }

    pub(super) fn clear(&mut self) {
        let counts = mem::take(&mut self.counts);
        (self.held_size, self.listed_size) = (0, 0);
        if let Some(changes) = &mut self.changes {
            counts.into_iter().for_each(|(element, count)| note_change(changes, element, count, 0));
        }
    }

    fn recount(&mut self, element: Element, change: impl FnOnce(u64) -> u64) {
        let sizes = element.sizes();
        let entry = self.counts.entry(element);
        let before = if let Entry::Occupied(held) = &entry { *held.get() } else { 0 };
        let after = change(before);
        if after == before {
            return;
        }
        if let Some(changes) = &mut self.changes {
            note_change(changes, entry.key().clone(), before, after);
        }
        match entry {
            Entry::Occupied(held) if after == 0 => _ = held.remove(),
            entry => *entry.or_default() = after,
        }
        self.resize(sizes, before, after);
    }

    fn resize(&mut self, (held, listed): (u64, u64), before: u64, after: u64) {
        self.held_size = self.held_size + held * after.min(1) - held * before.min(1);
        self.listed_size =
            self.listed_size.saturating_sub(listed.saturating_mul(before)).saturating_add(listed.saturating_mul(after));
    }

    /// The values in order, each as often as it is held.
    pub(super) fn values(&self) -> impl Iterator<Item = &Value> {
        self.counts.iter().flat_map(copies)
    }

    /// The values from the leader on. Each costs at most a look-up.
    pub(super) fn leaders(&self, lead: Lead) -> Box<dyn Iterator<Item = &Value> + '_> {
        let start_of = |element: &Element| Element { rank: element.rank.clone(), row: None };
        match lead {
            Lead::Least => Box::new(self.values()),
            Lead::Latest => Box::new(self.counts.iter().rev().flat_map(copies)),
            // Ranks go down, and the rows of each go up.
            Lead::Greatest => {
                let last_of_each_rank = iter::successors(self.counts.keys().next_back(), move |last| {
                    self.counts.range(..start_of(last)).next_back().map(|(element, _)| element)
                });
                Box::new(
                    last_of_each_rank
                        .flat_map(move |last| self.counts.range::<Element, _>(&start_of(last)..=last))
                        .flat_map(copies),
                )
            }
        }
    }

    /// The most frequent values, and among equals the least.
    pub(super) fn most_frequent(&self, places: usize) -> impl Iterator<Item = &Value> {
        let mut leaders = BinaryHeap::new();
        for (element, count) in &self.counts {
            if leaders.len() < places {
                leaders.push((Reverse(*count), element));
            } else if let Some(mut last) = leaders.peek_mut()
                && *count > last.0.0
            {
                *last = (Reverse(*count), element);
            }
        }
        leaders.into_sorted_vec().into_iter().map(|(_, element)| element.value())
    }
}

fn copies<'a>((element, count): (&'a Element, &u64)) -> iter::RepeatN<&'a Value> {
    iter::repeat_n(element.value(), *count as usize)
}

fn note_change(changes: &mut BTreeMap<Element, u64>, element: Element, before: u64, after: u64) {
    match changes.entry(element) {
        Entry::Vacant(unchanged) => _ = unchanged.insert(before),
        Entry::Occupied(stored) if *stored.get() == after => _ = stored.remove(),
        Entry::Occupied(_) => {}
    }
}
