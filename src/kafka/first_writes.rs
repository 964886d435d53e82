//! Keeps a producer's first write to a partition from being overtaken.
//!
//! A broker takes any sequence number from a producer that it does not know. So if it refuses the first batch, as while
//! the partition gets its leader, and takes the second, librdkafka reports both as written and the first is lost.

use crate::runtime::Partition;
use foldhash::HashMap;

/// By topic and partition, the round in which it was first written to. A round ends when all has been delivered.
#[derive(Default)]
pub struct FirstWrites {
    rounds: HashMap<String, Vec<Option<u64>>>,
    round: u64,
}

impl FirstWrites {
    /// Takes note of a write, and says whether all before it must be delivered first.
    pub fn must_wait(&mut self, Partition { topic, index }: Partition) -> bool {
        let partitions = match self.rounds.get_mut(topic) {
            Some(partitions) => partitions,
            None => self.rounds.entry(topic.to_owned()).or_default(),
        };
        partitions.resize(partitions.len().max(index + 1), None);
        let first = partitions[index];
        partitions[index].get_or_insert(self.round);
        first == Some(self.round)
    }

    pub fn all_are_delivered(&mut self) {
        self.round += 1;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_write_that_could_overtake_the_first_waits() {
        let mut first_writes = FirstWrites::default();
        let writes = [("a", 0), ("a", 3), ("b", 0), ("a", 0), ("a", 3), ("b", 0), ("b", 1), ("b", 1), ("b", 1)];
        let waits = writes.map(|(topic, index)| {
            first_writes.must_wait(Partition { topic, index }).then(|| first_writes.all_are_delivered()).is_some()
        });
        assert_eq!(waits, [false, false, false, true, false, false, false, true, false]);
    }
}
