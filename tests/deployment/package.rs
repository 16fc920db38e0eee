use std::process::Command;

use crate::support::{REDAN, Scratch};
use crate::{ROOT, output};

#[test]
#[ignore = "needs Debian's packaging tools and systemd-analyze"]
fn the_package_holds_a_binary_that_needs_nothing_beside_it_and_a_hardened_unit() {
    let scratch = Scratch::with_settings(
        "implement: {max_threats: 1}\ntest: {trials: 40, blind_trials: 0, ablation: none, k: 0, isolation: process}",
    );
    let package = output(Command::new(format!("{ROOT}/packaging/deb")).arg(REDAN).arg(scratch.path()));
    assert!(output(Command::new("dpkg-deb").args(["--field", &package, "Depends"])).contains("libc6"));
    let root = scratch.path().join("root");
    output(Command::new("dpkg-deb").args(["--extract", &package]).arg(&root));

    let mut cycle = Command::new(root.join("usr/bin/redan"));
    cycle.env_clear().current_dir("/").args(["cycle", "--offline", "--home"]).arg(scratch.path());
    assert!(output(&mut cycle).contains("report.md"));

    // It exits with 1 when the exposure, from 0 to 100, is above the threshold.
    let unit = root.join("lib/systemd/system/redan.service");
    output(Command::new("systemd-analyze").args(["security", "--offline=true", "--threshold=20"]).arg(unit));
}
