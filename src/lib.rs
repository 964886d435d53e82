//! A Kafka-native stream processor that runs the Dataflow model.

#![deny(missing_docs)]

mod aggregate;
mod batch;
mod cli;
mod codec;
mod config;
mod demo;
mod engine;
mod expr;
mod file;
mod http;
mod kafka;
mod local;
#[cfg(test)]
mod manual;
mod metrics;
mod model;
mod plan;
mod process;
mod registry;
mod runtime;
mod scenario;
#[cfg(test)]
mod sim;
mod state;
mod store;
mod trigger;
mod watermark;
mod window;

pub use aggregate::Aggregate;
pub use cli::{assert_scenarios, main};
pub use model::user::{Error, Value};
pub use model::{Time, Window};
pub use process::{Context, Process, Timer};
pub use registry::Registry;
