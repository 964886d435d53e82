//! A Kafka-native stream processor that runs the Dataflow model.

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

pub use cli::main;
pub use registry::Registry;
