//! `cargo xtask chaos`: three demo processes under load while things break.
//!
//! Each of the `scenarios` starts Redis and strikes during a `trial`, in which `clients` use a
//! `fleet` of demo processes and write a `history`. The `verdict` counts the broken promises in it.

mod clients;
mod fleet;
mod history;
mod scenarios;
mod trial;
mod verdict;

use std::process::ExitCode;

use scenarios::{SCENARIOS, Scenario};
use verdict::Measure;

fn main() -> ExitCode {
    let names = Vec::from_iter(std::env::args().skip(1));
    let known = Vec::from_iter(SCENARIOS.iter().map(|scenario| scenario.name));
    if let Some(name) = names.iter().find(|name| !known.contains(&name.as_str())) {
        eprintln!("there is no scenario {name:?}; choose from {}", known.join(", "));
        return ExitCode::FAILURE;
    }

    let headings = ["scenario", "requests", "failed"].into_iter();
    let headings = headings.chain(Measure::ALL.map(Measure::heading));
    let headings = Vec::from_iter(headings.chain(["redelivered", "lost by failover"]));
    let print = |cells: &[String]| {
        let padded = cells.iter().zip(&headings).skip(1);
        let padded = padded.map(|(cell, heading)| format!(" {cell:>0$} |", heading.len()));
        println!("| {:18} |{}", cells[0], String::from_iter(padded));
    };
    print(&Vec::from_iter(headings.iter().map(|heading| heading.to_string())));
    print(&vec!["---".into(); headings.len()]);

    let mut problems = Vec::new();
    for Scenario { name, breaks, run } in SCENARIOS {
        if names.is_empty() || names.iter().any(|chosen| chosen == name) {
            let verdict = run();
            print(&[vec![format!("`{name}`")], verdict.cells()].concat());
            problems.extend(verdict.problems(breaks).map(|problem| format!("{name}: {problem}")));
        }
    }
    problems.iter().for_each(|problem| eprintln!("FAILED {problem}"));
    if problems.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
