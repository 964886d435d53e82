//! Follows a name back through the steps, to the type that a schema would give it.

use super::build::Builder;
use super::graph::{Node, Way};
use super::parsed::{Named, TIME, WINDOW_END, WINDOW_START};
use super::{SinkId, SourceId, StepId};
use crate::codec::DataType;
use crate::expr::{Syntax, TypeScope};
use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;

pub struct Types<'a> {
    builder: &'a Builder<'a>,
    /// Unions can lead to one name by very many ways.
    found: RefCell<BTreeMap<(Node, Vec<String>), DataType>>,
    /// Whether an answer depended on a schema that the registry has yet to give.
    pub is_provisional: Cell<bool>,
}

/// Where in a step an expression stands.
#[derive(Clone, Copy)]
enum Place {
    Input,
    Aggregate,
    AfterAggregates,
}

struct Scope<'a>(&'a Types<'a>, StepId, Place);

impl<'a> Types<'a> {
    pub fn new(builder: &'a Builder<'a>) -> Types<'a> {
        Types { builder, found: RefCell::default(), is_provisional: Cell::new(false) }
    }

    /// Of a path in the rows that reach a sink. The empty path is a record that is passed on whole.
    pub fn at_sink(&self, sink: SinkId, path: &[String]) -> DataType {
        let last = |way: &Way| way.through.last().map_or(way.root, |step| Node::Step(*step));
        self.builder.graph.sink_ways[sink]
            .iter()
            .map(|way| self.after(last(way), path))
            .fold(DataType::Null, DataType::or)
    }

    fn after(&self, node: Node, path: &[String]) -> DataType {
        let place = (node, path.to_vec());
        if let Some(ty) = self.found.borrow().get(&place) {
            return ty.clone();
        }
        let ty = match node {
            Node::Source(source) => self.in_source(source, path),
            Node::Step(step) => self.after_step(step, path),
            Node::Unknown => {
                self.is_provisional.set(true);
                DataType::Unknown
            }
        };
        self.found.borrow_mut().insert(place, ty.clone());
        ty
    }

    fn in_source(&self, source: SourceId, path: &[String]) -> DataType {
        let format = &self.builder.graph.spec.sources[source].format.value;
        match path.first().map(String::as_str) {
            Some("_key") if format.decodes_keys() => return DataType::Unknown,
            Some("_key" | "_headers" | "_topic" | "_source") => return DataType::Text,
            Some("_partition") => return DataType::Int32,
            Some("_offset") => return DataType::Int64,
            Some("_timestamp" | TIME) => return DataType::Time,
            _ => {}
        }
        let Some(kinds) = format.record_types() else {
            self.is_provisional.set(true);
            return DataType::Unknown;
        };
        if kinds.is_empty() || path.is_empty() && kinds.len() > 1 {
            return DataType::Unknown;
        }
        kinds.iter().map(|kind| inside(kind, path)).fold(DataType::Null, DataType::or)
    }

    fn before(&self, step: StepId, path: &[String]) -> DataType {
        let inputs = self.builder.graph.step_inputs[step].iter();
        inputs.map(|edge| self.after(edge.from, path)).fold(DataType::Null, DataType::or)
    }

    fn after_step(&self, step: StepId, path: &[String]) -> DataType {
        let parsed = &self.builder.parsed[step];
        let column = |columns: &[Named], place| self.column(columns, path, Scope(self, step, place));
        let key = column(&parsed.key, Place::Input);
        if self.builder.graph.steps[step].groups() {
            let place = if parsed.select.is_some() { Place::AfterAggregates } else { Place::Aggregate };
            return key.or_else(|| column(parsed.values(), place)).or_else(|| of_pane(path)).unwrap_or(DataType::Null);
        }
        let outlives_select = of_pane(path).is_some() || path.first().is_some_and(|name| name.starts_with('_'));
        key.or_else(|| column(parsed.select.as_deref()?, Place::Input)).unwrap_or_else(|| {
            if parsed.select.is_none() || outlives_select { self.before(step, path) } else { DataType::Null }
        })
    }

    /// None if the path starts with none of these columns.
    fn column(&self, columns: &[Named], path: &[String], scope: Scope) -> Option<DataType> {
        let (name, rest) = path.split_first()?;
        let Some(expression) = &columns.iter().find(|column| column.name.value == *name)?.expression else {
            self.is_provisional.set(true);
            return Some(DataType::Unknown);
        };
        Some(inside(&scope.of(&expression.value), rest))
    }
}

fn inside(ty: &DataType, path: &[String]) -> DataType {
    ty.at(path).map_or(DataType::Null, Clone::clone)
}

fn of_pane(path: &[String]) -> Option<DataType> {
    [WINDOW_START, WINDOW_END, TIME].contains(&path.first()?.as_str()).then_some(DataType::Time)
}

impl Scope<'_> {
    fn of(&self, syntax: &Syntax) -> DataType {
        syntax.data_type(self, &self.0.builder.registry.scalars)
    }
}

impl TypeScope for Scope<'_> {
    fn field(&self, path: &[String]) -> DataType {
        let Scope(types, step, place) = *self;
        let parsed = &types.builder.parsed[step];
        let aggregates = match place {
            Place::Input => return types.before(step, path),
            Place::Aggregate => &[],
            Place::AfterAggregates => &parsed.aggregates[..],
        };
        let key = types.column(&parsed.key, path, Scope(types, step, Place::Input));
        let column = key.or_else(|| types.column(aggregates, path, Scope(types, step, Place::Aggregate)));
        column.or_else(|| of_pane(path)).unwrap_or(DataType::Unknown)
    }

    fn aggregate(&self, index: usize) -> DataType {
        let Scope(types, step, _) = *self;
        let call = &types.builder.parsed[step].calls[index].value;
        let argument =
            || call.arguments.first().map_or(DataType::Unknown, |it| Scope(types, step, Place::Input).of(it));
        match call.name.as_str() {
            "count" | "approx_count_distinct" => DataType::Int64,
            "avg" | "variance" | "stddev" | "approx_percentile" => DataType::Double,
            "bool_and" | "bool_or" => DataType::Bool,
            "min" | "max" | "first" | "last" | "min_by" | "max_by" => argument(),
            "array_agg" | "top_k" | "top_by" => DataType::Array(Box::new(argument())),
            "sum" => match argument() {
                DataType::Int32 | DataType::Int64 => DataType::Int64,
                DataType::Decimal { places, .. } => DataType::with_places(places),
                DataType::Double => DataType::Double,
                _ => DataType::Unknown,
            },
            _ => DataType::Unknown,
        }
    }
}
