//! Avro's binary encoding.

mod program;
mod read;
mod schema;
#[cfg(test)]
mod tests;

pub use program::Program;
pub use schema::AvroSchema;
