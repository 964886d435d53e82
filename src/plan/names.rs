//! Turns the names in a flow's expressions into slots of its row.

use super::Metadata;
use super::graph::{Graph, Node};
use super::parsed::{Expression, ParsedStep, TIME, WINDOW_END, WINDOW_START};
use super::problems::{quoted, suggestion};
use super::spec::StepSpec;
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

impl Metadata {
    pub fn named(name: &str) -> Option<Metadata> {
        METADATA.into_iter().find(|(known, ..)| *known == name).map(|(_, metadata, _)| metadata)
    }

    /// Whether a name is of what a row has beside its fields.
    pub fn is_beside_the_fields(name: &str) -> bool {
        name == TIME || is_metadata(name)
    }
}

/// The paths of what one side of a join has beside its fields.
pub fn side_metadata(side: &str) -> impl Iterator<Item = Vec<String>> {
    METADATA.map(|(name, ..)| name).into_iter().chain([TIME]).map(move |name| vec![side.to_owned(), name.to_owned()])
}

impl Type {
    /// The type of a value that has one of these.
    pub(super) fn common(mut types: impl Iterator<Item = Type>) -> Type {
        let first = types.next().unwrap_or(Type::Any);
        if types.all(|other| other == first) { first } else { Type::Any }
    }
}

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
    /// For a join or a lookup in a topic's table, what each of its two sides has.
    sides: Vec<Offer<'a>>,
}

impl<'a> Offer<'a> {
    pub fn of_a_source() -> Offer<'a> {
        Offer { fields: true, metadata: true, ..Offer::default() }
    }

    /// What each step is offered.
    pub fn to_steps(graph: &Graph, parsed: &'a [ParsedStep]) -> Vec<Offer<'a>> {
        let mut offers: Vec<Offer> = Vec::new();
        for (inputs, reader) in graph.step_inputs.iter().zip(&graph.steps) {
            let mut all = Offer::default();
            for edge in inputs {
                let offer = match edge.from {
                    Node::Source(_) => Offer::of_a_source(),
                    Node::Step(step) => offers[step].after(&parsed[step], graph.steps[step]),
                    Node::Unknown => Offer { window: true, ..Offer::of_a_source() },
                };
                if graph.is_table(edge.from) {
                    all.sides = vec![all.clone(), offer];
                    continue;
                }
                all.sides.extend(reader.join.as_ref().map(|_| offer.clone()));
                all.names.extend(offer.names);
                all.fields |= offer.fields;
                all.metadata |= offer.metadata;
                all.window |= offer.window;
            }
            offers.push(all);
        }
        offers
    }

    pub fn of_side(&self, side: usize) -> &Offer<'a> {
        self.sides.get(side).unwrap_or(self)
    }

    fn after(&self, step: &'a ParsedStep, spec: &StepSpec) -> Offer<'a> {
        let mut offer = match step.select {
            _ if spec.groups() => Offer { window: true, ..Offer::default() },
            _ if spec.join.is_some() || spec.process.is_some() => Offer::default(),
            Some(_) => Offer { metadata: self.metadata, window: self.window, ..Offer::default() },
            None => Offer { sides: Vec::new(), ..self.clone() },
        };
        offer.names.extend(step.key.iter().chain(step.values()).map(|column| column.name.value.as_str()));
        offer.names.extend(step.adds.iter().map(String::as_str));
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
        if is_metadata(name) && !self.window {
            return UnknownName {
                message: format!("`{name}` belongs to a record, and this step reads what a join or a process makes"),
                fix: format!("after a join write `SIDE.{name}`; a process must read it, and emit it"),
            };
        }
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
    /// Its rows were made by a join or a process, and so are no records.
    pub is_derived: bool,
    /// Whether the record is used as a whole, and not only by its fields.
    pub carries_record: bool,
    /// Its `_key` may have been decoded with a schema, so the key's bytes do not tell it.
    pub decodes_keys: bool,
    /// Nothing writes it.
    pub null: Option<Slot>,
}

impl Row {
    /// The row of a pane with this many key and value fields.
    pub fn of_a_pane(fields: usize) -> Row {
        Row { width: fields + 3, window: Some([fields, fields + 1]), time: Some(fields + 2), ..Row::default() }
    }

    pub fn allocate(&mut self) -> Slot {
        next(&mut self.width)
    }

    pub fn has_record(&self) -> bool {
        self.window.is_none() && !self.is_derived
    }

    pub fn field(&mut self, path: Vec<String>) -> Slot {
        *self.fields.entry(path).or_insert_with(|| next(&mut self.width))
    }

    pub fn metadata_slot(&mut self, metadata: Metadata) -> Slot {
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
    /// What `unnest` and `lookup` have added to a value that is the record's own, or a join's.
    pub added: Vec<(String, Slot)>,
    pub sides: Vec<Side>,
    /// Rows of several shapes have met in a keyed step, so a sink cannot know what to write.
    pub is_mixed: bool,
}

impl View {
    pub fn add(&mut self, name: &str, slot: Slot) {
        self.columns.insert(name.to_owned(), (slot, Type::Any));
        let written = self.value.as_mut().unwrap_or(&mut self.added);
        written.retain(|(other, _)| other != name);
        written.push((name.to_owned(), slot));
    }
}

/// One side of a join, whose fields go by its name and their own.
#[derive(Clone)]
pub struct Side {
    pub name: String,
    /// All its fields, if they are known.
    fields: Option<Vec<String>>,
}

impl Side {
    pub fn new(name: &str, offer: &Offer) -> Side {
        let bounds = [WINDOW_START, WINDOW_END].into_iter().filter(|_| offer.window);
        let metadata = METADATA.map(|(name, ..)| name).into_iter().filter(|_| offer.metadata);
        let fields = offer.names.iter().copied().chain(bounds).chain(metadata).chain([TIME]).map(str::to_owned);
        Side { name: name.to_owned(), fields: (!offer.fields).then(|| fields.collect()) }
    }

    fn resolve(&self, names: &[&str], row: &mut Row) -> Result<Column, UnknownName> {
        let (side, field) = (quoted(&self.name), names.get(1).copied());
        if field == Some(HEADERS) {
            let fix = "give the header a name with `select`, in a step before the join".into();
            return Err(UnknownName { message: format!("the headers of {side} cannot be read after the join"), fix });
        }
        if let Some((field, known)) = field.zip(self.fields.as_ref())
            && !known.iter().any(|known| known == field)
        {
            let fix = suggestion(field, &Vec::from_iter(known.iter().map(String::as_str)));
            return Err(UnknownName { message: format!("{side} has no {}", quoted(field)), fix });
        }
        let consumed = if field.is_some_and(Metadata::is_beside_the_fields) { 2 } else { names.len() };
        let slot = row.field(names[..consumed].iter().map(|name| name.to_string()).collect());
        Ok(Column { slot, consumed, ty: if field == Some(TIME) { Type::Time } else { Type::Any } })
    }
}

/// A step's input, as it is on one way to that step.
pub struct InputScope<'a> {
    pub row: &'a mut Row,
    pub view: &'a View,
    pub offer: &'a Offer<'a>,
}

impl InputScope<'_> {
    pub fn is_message_key(&mut self, expression: &Expression) -> bool {
        let Some(field) = expression.value.as_field().filter(|field| field.len() == 1) else { return false };
        self.resolve(&field).is_ok_and(|column| self.row.metadata.contains(&(Metadata::Key, column.slot)))
    }
}

impl Scope for InputScope<'_> {
    fn resolve(&mut self, names: &[&str]) -> Result<Column, UnknownName> {
        let (row, name) = (&mut *self.row, names[0]);
        let column = |slot, consumed, ty| Ok(Column { slot, consumed, ty });
        if let Some(&(slot, ty)) = self.view.columns.get(name) {
            return column(slot, 1, ty);
        }
        if let Some(side) = self.view.sides.iter().find(|side| side.name == name && !self.view.selected) {
            return side.resolve(names, row);
        }
        match (name, row.window) {
            (TIME, _) => return column(*row.time.get_or_insert_with(|| next(&mut row.width)), 1, Type::Time),
            (WINDOW_START, Some([start, _])) => return column(start, 1, Type::Time),
            (WINDOW_END, Some([_, end])) => return column(end, 1, Type::Time),
            _ if !row.has_record() => {}
            (HEADERS, _) => {
                let header = names.get(1).ok_or_else(|| UnknownName {
                    message: "`_headers` needs the name of a header".into(),
                    fix: "write `_headers.NAME`, or `_headers.\"odd-name\"`".into(),
                })?;
                return column(row.metadata_slot(Metadata::Header(header.to_string())), 2, Type::Any);
            }
            _ => {
                if let Some((_, metadata, ty)) = METADATA.into_iter().find(|(known, ..)| *known == name) {
                    return column(row.metadata_slot(metadata), 1, ty);
                }
                if !self.view.selected {
                    let slot = row.field(names.iter().map(|name| name.to_string()).collect());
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
