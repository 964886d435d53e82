//! What only a cluster of the tests' own allows: killing its brokers, and looking at their disks.

use super::broker::{LocalCluster, script};
use super::files;
use std::path::Path;
use std::process::Child;

impl LocalCluster {
    pub fn kill(&self, broker: usize) {
        assert!(script("stop").arg(&self.dir).arg(broker.to_string()).status().unwrap().success());
    }

    /// The child ends once the broker is up.
    pub fn revive(&self, broker: usize) -> Child {
        script("up").arg(&self.dir).arg(broker.to_string()).spawn().unwrap()
    }

    /// What the topic's records take on the first broker's disk.
    pub fn bytes(&self, topic: &str) -> u64 {
        let is_records = |path: &Path| {
            let partition = path.parent().and_then(|dir| dir.file_name()?.to_str()?.rsplit_once('-'));
            partition.is_some_and(|(name, _)| name == topic) && path.extension().is_some_and(|it| it == "log")
        };
        let segments = files(&self.dir.join("0/data")).into_iter().filter(|path| is_records(path));
        segments.filter_map(|path| Some(path.metadata().ok()?.len())).sum()
    }
}
