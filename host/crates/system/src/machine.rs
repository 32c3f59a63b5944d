//! How much memory, and how many cores and files, this process has.

use std::path::Path;

use rustix::process::{Resource, getrlimit};

/// Where each version of cgroups is mounted, and the file that holds a group's limit.
const CGROUPS: [(&str, &str); 2] = [
    ("/sys/fs/cgroup", "memory.max"),
    ("/sys/fs/cgroup/memory", "memory.limit_in_bytes"),
];

/// The machine's memory, or the lowest limit of the process's cgroup and those above it.
pub fn memory_bytes() -> u64 {
    let machine = rustix::system::sysinfo();
    let own = std::fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
    let groups = own
        .lines()
        .filter_map(|line| match line.splitn(3, ':').collect::<Vec<_>>()[..] {
            [_, "" | "memory", group] => Some(Path::new(group.trim_start_matches('/'))),
            _ => None,
        });
    let files = (groups.flat_map(Path::ancestors))
        .flat_map(|group| CGROUPS.map(|(root, file)| Path::new(root).join(group).join(file)));
    let limits = files.filter_map(|file| std::fs::read_to_string(file).ok()?.trim().parse().ok());
    limits.fold(
        machine.totalram.saturating_mul(machine.mem_unit.into()),
        u64::min,
    )
}

pub fn resident_bytes() -> u64 {
    let sizes = std::fs::read_to_string("/proc/self/statm").unwrap_or_default();
    let pages = sizes
        .split(' ')
        .nth(1)
        .and_then(|pages| pages.parse::<u64>().ok());
    pages.unwrap_or_default() * rustix::param::page_size() as u64
}

pub fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

pub fn max_open_files() -> usize {
    let limit = getrlimit(Resource::Nofile).current;
    limit.map_or(usize::MAX, |files| files as usize)
}
