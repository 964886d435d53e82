//! Builds a pipeline in Rust, in place of a file.
//!
//! Each method sets the key of a pipeline file that it names, and what is not set has that key's default. The result is
//! checked and planned as a file is, with the same messages. Only `${…}` differs: here it is plain text.
//!
//! [`Registry::pipeline`] makes it the program's own pipeline. Commands then need no `FILE`, and scenarios no `pipeline`.
//!
//! ```
//! use std::time::Duration;
//! use tidepane::Registry;
//! use tidepane::builder::{Mode, Pipeline, Sink, Source, Step, Trigger, Windowing};
//!
//! let sessions = Step::new(&["clicks"])
//!     .filter("status < 500")
//!     .key(&["user_id"])
//!     .window(Windowing::session(Duration::from_mins(30)))
//!     .trigger(Trigger::early_and_late(Trigger::delay(Duration::from_secs(10)), Trigger::count(1)))
//!     .allowed_lateness(Duration::from_hours(1))
//!     .mode(Mode::Retracting)
//!     .aggregate("clicks", "count(*)")
//!     .aggregate("revenue", "sum(price * quantity)");
//! let pipeline = Pipeline::new("web-sessions")
//!     .source("clicks", Source::new().time("ts").delay(Duration::from_secs(10)))
//!     .step("sessions", sessions)
//!     .sink("out", Sink::new(&["sessions"]).topic("sessions"));
//!
//! // Give this to `tidepane::main`, or to `tidepane::assert_scenarios`.
//! let registry = Registry::new().pipeline(pipeline);
//! ```

mod step;
#[cfg(test)]
mod tests;
mod topics;
mod tree;
mod windowing;

pub use step::{AsOf, Emission, Join, Mode, Step};
pub use topics::{Envelope, Format, OnError, Sink, Source, Start};
pub use windowing::{CalendarUnit, Trigger, Windowing};

use crate::Registry;
use tree::Tree;

/// A whole pipeline.
#[derive(Clone)]
#[must_use]
pub struct Pipeline(Tree);

impl Pipeline {
    /// An empty one. Its name is its consumer group, and the prefix of its internal topics.
    pub fn new(name: &str) -> Pipeline {
        Pipeline(Tree::EMPTY.set(&["name"], name))
    }

    /// Adds one of the `sources`.
    pub fn source(self, name: &str, source: Source) -> Pipeline {
        Pipeline(self.0.add("sources", name, source.0))
    }

    /// Adds one of the `tables`, which is read from a topic as a source is, and looked up by these fields.
    pub fn topic_table(self, name: &str, source: Source, key: &[&str]) -> Pipeline {
        Pipeline(self.0.add("tables", name, source.0.set(&["key"], key)))
    }

    /// Adds one of the `tables`, which is read from a file, and looked up by these fields. A relative path starts at the
    /// working directory.
    pub fn file_table(self, name: &str, file: &str, key: &[&str]) -> Pipeline {
        Pipeline(self.0.add("tables", name, Tree::EMPTY.set(&["file"], file).set(&["key"], key)))
    }

    /// Adds one of the `steps`.
    pub fn step(self, name: &str, step: Step) -> Pipeline {
        Pipeline(self.0.add("steps", name, step.0))
    }

    /// Adds one of the `sinks`.
    pub fn sink(self, name: &str, sink: Sink) -> Pipeline {
        Pipeline(self.0.add("sinks", name, sink.0))
    }

    /// Sets any other key of a pipeline file, such as `&["kafka", "brokers"]` or `&["dead_letters", "topic"]`.
    /// `TIDEPANE_` variables win over this, as they do over a file.
    pub fn setting(self, path: &[&str], value: &str) -> Pipeline {
        Pipeline(self.0.set(path, value))
    }
}

impl Registry {
    /// Gives the program a pipeline of its own, for commands that name no file and scenarios that name no pipeline.
    #[must_use]
    pub fn pipeline(mut self, pipeline: Pipeline) -> Self {
        if self.pipeline.replace(pipeline.0.to_yaml()).is_some() {
            self.faults.push(("this program registers two pipelines".into(), "keep one, or choose one in `main`"));
        }
        self
    }
}
