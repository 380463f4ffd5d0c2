//! Times Seshen beside its peers. Run it with `cargo xtask bench`.

mod apps;
mod chart;
mod groups;
mod load;
mod report;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, ensure};

use crate::groups::{Effort, GROUPS};
use crate::report::Report;

fn main() -> Result<ExitCode> {
    let mut arguments = pico_args::Arguments::from_env();
    if let Some(library) = arguments.opt_value_from_str::<_, String>("--weigh")? {
        return groups::weigh(&library).map(|()| ExitCode::SUCCESS);
    }
    let effort = if arguments.contains("--quick") { Effort::Quick } else { Effort::Full };
    let (json, check) = (arguments.contains("--json"), arguments.contains("--check"));
    let chart: Option<PathBuf> = arguments.opt_value_from_str("--chart")?;
    let only: Vec<String> = arguments.values_from_str("--only")?;
    let extra = arguments.finish();
    ensure!(extra.is_empty(), "unexpected arguments {extra:?}; see `cargo xtask help`");
    let names: Vec<_> = GROUPS.iter().map(|group| group.name).collect();
    ensure!(only.iter().all(|name| names.contains(&&name[..])), "the groups are {names:?}");

    let mut report = Report::default();
    for group in GROUPS.iter().filter(|group| only.is_empty() || only.contains(&group.name.into()))
    {
        eprintln!("running {}", group.name);
        report.add(group.name, (group.run)(effort)?);
    }
    if json {
        println!("{}", serde_json::to_string_pretty(&report)?);
    } else {
        print!("{report}");
    }
    if let Some(path) = chart {
        std::fs::write(path, chart::draw(&report))?;
    }
    Ok(if check && report.missed() > 0 { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}
