//! Compiles how a sink writes the rows that come one way to it.

use super::build::Builder;
use super::names::{Row, View};
use super::parsed::{WINDOW_END, WINDOW_START};
use super::problems::quoted;
use super::sinks::{envelope_name, envelope_span};
use super::{Emit, SinkId};
use crate::codec::{Encoder, Envelope, Shape};
use crate::model::Slot;
use std::collections::HashMap;

impl Builder<'_> {
    pub(super) fn emit(&mut self, sink: SinkId, row: &Row, view: &View) -> Emit {
        let envelope = self.sinks[sink].envelope;
        let mut shape = Shape { key: view.key.clone(), value: view.value.clone(), windowed: row.window.is_some() };
        if envelope != Envelope::Pane {
            self.flatten(sink, row, &mut shape);
        }
        Emit { sink, encoder: Encoder::new(envelope, shape) }
    }

    /// Leaves each name in a flat object once.
    fn flatten(&mut self, sink: SinkId, row: &Row, shape: &mut Shape) {
        let bounds = row.window.into_iter().flat_map(|slots| [WINDOW_START, WINDOW_END].into_iter().zip(slots));
        let mut written: HashMap<&str, Slot> = bounds.collect();
        let mut clashes = Vec::new();
        for (name, slot) in &shape.key {
            if written.insert(name, *slot).is_some() && [WINDOW_START, WINDOW_END].contains(&name.as_str()) {
                clashes.push(name.clone());
            }
        }
        if let Some(value) = &mut shape.value {
            value.retain(|(name, slot)| {
                let other = written.get(name.as_str());
                clashes.extend(other.filter(|other| *other != slot).map(|_| name.clone()));
                other.is_none()
            });
        }
        for name in clashes {
            let envelope = envelope_name(self.sinks[sink].envelope);
            self.problems.add(
                envelope_span(&self.graph.spec.sinks[sink]),
                format!("the flat object of the `{envelope}` envelope would have two fields called {}", quoted(&name)),
                "rename one: it holds the key's fields, the window's bounds and the value's fields",
            );
        }
    }
}
