//! The parts of the engine that a program links only if it asks for them.

use std::process::Command;

/// Asking is for the whole process, so a test that forgot to ask would pass beside one that did.
#[test]
fn every_story_holds_in_a_program_of_its_own() {
    let run = |arguments: &[&str]| {
        let output = Command::new(std::env::current_exe().unwrap()).args(arguments).output();
        String::from_utf8(output.unwrap().stdout).unwrap()
    };
    let listing = run(&["--list", "--skip", "linkage::"]);
    let stories: Vec<_> = listing.lines().filter_map(|line| line.strip_suffix(": test")).collect();
    assert!(stories.len() > 200, "{listing}");
    for story in stories {
        let report = run(&["--exact", story]);
        assert!(report.contains("ok. 1 passed"), "{report}");
    }
}
