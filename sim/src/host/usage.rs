//! What the process takes of the machine, where the system tells.

use std::time::Duration;

/// Processor time so far.
pub fn thread_time() -> Option<Duration> {
    #[cfg(any(target_os = "linux", target_os = "macos"))]
    return rustix::time::clock_gettime(rustix::time::ClockId::ThreadCPUTime)
        .try_into()
        .ok();
    #[cfg(not(any(target_os = "linux", target_os = "macos")))]
    return None;
}

fn process_time() -> Option<Duration> {
    #[cfg(any(target_os = "linux", target_os = "macos"))]
    return rustix::time::clock_gettime(rustix::time::ClockId::ProcessCPUTime)
        .try_into()
        .ok();
    #[cfg(not(any(target_os = "linux", target_os = "macos")))]
    return None;
}

/// Linux only.
fn resident_bytes() -> Option<u64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let kibibytes = status
        .lines()
        .find_map(|line| line.strip_prefix("VmRSS:")?.strip_suffix("kB"))?;
    Some(kibibytes.trim().parse::<u64>().ok()? << 10)
}

/// What the matches have added.
pub struct Usage {
    pub processor_time: Option<Duration>,
    pub memory_bytes: Option<u64>,
}

pub struct UsageMeter {
    bytes_before: Option<u64>,
    most_bytes: Option<u64>,
    time_before: Option<Duration>,
}

impl UsageMeter {
    pub fn before_building() -> Self {
        Self {
            bytes_before: resident_bytes(),
            most_bytes: None,
            time_before: None,
        }
    }

    pub fn start(&mut self) {
        self.time_before = process_time();
    }

    pub fn note_memory(&mut self) {
        self.most_bytes = self.most_bytes.max(resident_bytes());
    }

    pub fn finish(self) -> Usage {
        Usage {
            processor_time: process_time()
                .zip(self.time_before)
                .map(|(now, before)| now - before),
            memory_bytes: self
                .most_bytes
                .zip(self.bytes_before)
                .map(|(most, before)| most.saturating_sub(before)),
        }
    }
}
