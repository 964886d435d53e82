//! Reports the fields that a pipeline reads and a source's schema does not have.

use super::SourceId;
use super::build::Builder;
use super::graph::Node;
use super::parsed::{Expression, ParsedStep};
use super::problems::{quoted, suggestion};
use super::spec::Span;
use crate::codec::{DataType, Encoding, Format};
use crate::expr::{Syntax, SyntaxError};

impl Builder<'_> {
    pub(super) fn check_fields<'p>(
        &mut self,
        id: SourceId,
        paths: impl Iterator<Item = &'p Vec<String>>,
        time: Option<&Expression>,
    ) {
        let (graph, source) = (self.graph, &self.graph.spec.sources[id]);
        let kinds = checked_types(&source.format.value);
        for path in paths.filter(|path| lacks(&kinds, path)) {
            let (message, fix) = explain(&source.name.value, &source.format.value, &kinds, path);
            let mut places: Vec<_> = time.iter().map(|time| (&time.span, &time.value, true)).collect();
            for (parsed, (step, ways)) in self.parsed.iter().zip(graph.steps.iter().zip(&graph.step_ways)) {
                if ways.iter().any(|way| way.root == Node::Source(id)) {
                    // A union reads each field from all its inputs, and only one need have it.
                    let all_lack_it = ways.iter().all(|way| match way.root {
                        Node::Source(other) => lacks(&checked_types(&graph.spec.sources[other].format.value), path),
                        _ => false,
                    });
                    places.extend(of_input(parsed, step.groups()).map(|(span, syntax)| (span, syntax, all_lack_it)));
                }
            }
            let mut is_placed = false;
            for (span, syntax, is_at_fault) in places {
                for (_, at) in syntax.fields().into_iter().filter(|(named, _)| named == path) {
                    is_placed = true;
                    if is_at_fault {
                        self.problems.add_within(span, SyntaxError { at, message: message.clone(), fix: fix.clone() });
                    }
                }
            }
            if !is_placed {
                self.problems.add(&source.format.span, message, fix);
            }
        }
    }
}

/// None, unless fields are to be checked against them.
fn checked_types(format: &Format) -> Vec<DataType> {
    match &format.encoding {
        Encoding::WithSchema(options) if !options.checks_fields => Vec::new(),
        _ => format.record_types().unwrap_or_default(),
    }
}

fn lacks(kinds: &[DataType], path: &[String]) -> bool {
    !kinds.is_empty() && kinds.iter().all(|kind| kind.at(path).is_err())
}

/// The expressions that read a step's input.
fn of_input(step: &ParsedStep, groups: bool) -> impl Iterator<Item = (&Span, &Syntax)> {
    let columns = step.key.iter().chain(step.select.iter().flatten().filter(move |_| !groups));
    let expressions = columns.map(|column| &column.expression).chain([&step.filter, &step.gap_by]).flatten();
    let calls = step
        .calls
        .iter()
        .flat_map(|call| call.value.arguments.iter().chain(&call.value.filter).map(|argument| (&call.span, argument)));
    expressions.map(|expression| (&expression.span, &expression.value)).chain(calls)
}

fn explain(source: &str, format: &Format, kinds: &[DataType], path: &[String]) -> (String, String) {
    let lacking: Vec<_> = kinds.iter().filter_map(|kind| kind.at(path).err()).collect();
    let depth = lacking.iter().map(|it| it.depth).max().unwrap_or(0);
    let (mut known, mut owner) = (Vec::new(), &DataType::Unknown);
    for lacking in lacking.iter().filter(|it| it.depth == depth) {
        owner = lacking.owner;
        if let DataType::Record(fields) = owner {
            known.extend(fields.iter().map(|(name, _)| name.as_str()));
        }
    }
    known.sort_unstable();
    known.dedup();
    let mut fix = match known[..] {
        [] if depth > 0 => format!("{} is {owner}, which has no such field", quoted(&path[..depth].join("."))),
        [] => "they have no fields".to_owned(),
        _ => suggestion(&path[depth], &known),
    };
    if format.registered().is_some() {
        let stop = if fix.ends_with('?') { "" } else { "." };
        fix += &format!("{stop} If a later schema will have it, give the `format` the option `check_fields: false`");
    }
    (format!("the records of {} have no field {}", quoted(source), quoted(&path[..=depth].join("."))), fix)
}
