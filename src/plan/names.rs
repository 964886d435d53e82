//! Turns the names in a flow's expressions into slots of its row.

use super::Metadata;
use super::graph::{Graph, Node};
use super::parsed::{ParsedStep, TIME, WINDOW_END, WINDOW_START};
use super::problems::{quoted, suggestion};
use crate::expr::{Column, Scope, UnknownName};
use crate::model::{Slot, Type};
use std::collections::{BTreeMap, BTreeSet};

const HEADERS: &str = "_headers";

/// The key and the headers are bytes, of which nothing is known.
const METADATA: [(&str, Metadata, Type); 6] = [
    ("_key", Metadata::Key, Type::Any),
    ("_topic", Metadata::Topic, Type::Text),
    ("_partition", Metadata::Partition, Type::Number),
    ("_offset", Metadata::Offset, Type::Number),
    ("_timestamp", Metadata::Timestamp, Type::Time),
    ("_source", Metadata::Source, Type::Text),
];

fn is_metadata(name: &str) -> bool {
    name == HEADERS || METADATA.iter().any(|(known, ..)| *known == name)
}

/// The names that at least one of a step's inputs has.
#[derive(Clone, Default)]
pub struct Offer<'a> {
    names: BTreeSet<&'a str>,
    /// A record's fields, which can have any name.
    fields: bool,
    metadata: bool,
    window: bool,
}

impl<'a> Offer<'a> {
    pub fn of_a_source() -> Offer<'a> {
        Offer { names: BTreeSet::new(), fields: true, metadata: true, window: false }
    }

    /// What each step is offered.
    pub fn to_steps(graph: &Graph, parsed: &'a [ParsedStep]) -> Vec<Offer<'a>> {
        let mut offers: Vec<Offer> = Vec::new();
        for inputs in &graph.step_inputs {
            let mut all = Offer::default();
            for edge in inputs {
                let offer = match edge.from {
                    Node::Source(_) => Offer::of_a_source(),
                    Node::Step(step) => offers[step].after(&parsed[step], graph.steps[step].groups()),
                    Node::Unknown => Offer { window: true, ..Offer::of_a_source() },
                };
                all.names.extend(offer.names);
                all.fields |= offer.fields;
                all.metadata |= offer.metadata;
                all.window |= offer.window;
            }
            offers.push(all);
        }
        offers
    }

    fn after(&self, step: &'a ParsedStep, groups: bool) -> Offer<'a> {
        let mut offer = match step.select {
            _ if groups => Offer { window: true, ..Offer::default() },
            Some(_) => Offer { metadata: self.metadata, window: self.window, ..Offer::default() },
            None => self.clone(),
        };
        offer.names.extend(step.key.iter().chain(step.values()).map(|column| column.name.value.as_str()));
        offer.fields |= step.hides_names;
        offer
    }

    fn has(&self, name: &str) -> bool {
        self.fields
            || self.names.contains(name)
            || (self.metadata && is_metadata(name))
            || (self.window && [WINDOW_START, WINDOW_END].contains(&name))
    }

    fn lacks(&self, name: &str) -> UnknownName {
        if is_metadata(name) {
            return UnknownName {
                message: format!("`{name}` belongs to a record, and this step reads the panes of a window"),
                fix: "carry it through the window, in the `key` or in an aggregate".into(),
            };
        }
        let mut known: Vec<&str> = self.names.iter().copied().collect();
        known.extend([WINDOW_START, WINDOW_END].into_iter().filter(|_| self.window));
        known.push(TIME);
        UnknownName { message: format!("this step's input has no {}", quoted(name)), fix: suggestion(name, &known) }
    }
}

/// The slots of one flow's row.
#[derive(Default)]
pub struct Row {
    pub width: usize,
    pub fields: BTreeMap<Vec<String>, Slot>,
    pub metadata: Vec<(Metadata, Slot)>,
    pub time: Option<Slot>,
    /// The slots of `window_start` and `window_end`, if rows are panes and not records.
    pub window: Option<[Slot; 2]>,
    /// Whether the record is used as a whole, and not only by its fields.
    pub carries_record: bool,
    /// Nothing writes it.
    null: Option<Slot>,
}

impl Row {
    /// The row of a pane with this many key and value fields.
    pub fn of_a_pane(fields: usize) -> Row {
        Row { width: fields + 3, window: Some([fields, fields + 1]), time: Some(fields + 2), ..Row::default() }
    }

    pub fn allocate(&mut self) -> Slot {
        next(&mut self.width)
    }

    fn metadata_slot(&mut self, metadata: Metadata) -> Slot {
        if let Some((_, slot)) = self.metadata.iter().find(|(known, _)| *known == metadata) {
            return *slot;
        }
        let slot = self.allocate();
        self.metadata.push((metadata, slot));
        slot
    }
}

fn next(width: &mut usize) -> Slot {
    *width += 1;
    *width - 1
}

/// What can be seen of a row at one place in a flow.
#[derive(Clone, Default)]
pub struct View {
    pub columns: BTreeMap<String, (Slot, Type)>,
    /// Whether a `select` has hidden the record's own fields.
    pub selected: bool,
    /// What a sink would write as the key.
    pub key: Vec<(String, Slot)>,
    /// What a sink would write as the value, unless that is the record's own.
    pub value: Option<Vec<(String, Slot)>>,
}

/// A step's input, as it is on one way to that step.
pub struct InputScope<'a> {
    pub row: &'a mut Row,
    pub view: &'a View,
    pub offer: &'a Offer<'a>,
}

impl Scope for InputScope<'_> {
    fn resolve(&mut self, names: &[&str]) -> Result<Column, UnknownName> {
        let (row, name) = (&mut *self.row, names[0]);
        let column = |slot, consumed, ty| Ok(Column { slot, consumed, ty });
        if let Some(&(slot, ty)) = self.view.columns.get(name) {
            return column(slot, 1, ty);
        }
        match (name, row.window) {
            (TIME, _) => return column(*row.time.get_or_insert_with(|| next(&mut row.width)), 1, Type::Time),
            (WINDOW_START, Some([start, _])) => return column(start, 1, Type::Time),
            (WINDOW_END, Some([_, end])) => return column(end, 1, Type::Time),
            (_, Some(_)) => {}
            (HEADERS, None) => {
                let header = names.get(1).ok_or_else(|| UnknownName {
                    message: "`_headers` needs the name of a header".into(),
                    fix: "write `_headers.NAME`, or `_headers.\"odd-name\"`".into(),
                })?;
                return column(row.metadata_slot(Metadata::Header(header.to_string())), 2, Type::Any);
            }
            (_, None) => {
                if let Some((_, metadata, ty)) = METADATA.into_iter().find(|(known, ..)| *known == name) {
                    return column(row.metadata_slot(metadata), 1, ty);
                }
                if !self.view.selected {
                    let path = names.iter().map(|name| name.to_string()).collect();
                    let slot = *row.fields.entry(path).or_insert_with(|| next(&mut row.width));
                    return column(slot, names.len(), Type::Any);
                }
            }
        }
        if !self.offer.has(name) {
            return Err(self.offer.lacks(name));
        }
        column(*row.null.get_or_insert_with(|| next(&mut row.width)), names.len(), Type::Any)
    }
}

/// A record before it has an event time.
pub struct UntimedScope<'a>(pub InputScope<'a>);

impl Scope for UntimedScope<'_> {
    fn resolve(&mut self, names: &[&str]) -> Result<Column, UnknownName> {
        if names[0] == TIME {
            return Err(UnknownName {
                message: "`_time` is what `time` gives, so `time` cannot use it".into(),
                fix: "name a field, or `_timestamp` for the record's Kafka timestamp".into(),
            });
        }
        self.0.resolve(names)
    }
}
