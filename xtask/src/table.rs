//! Reads the output of conformance tests, and shows it as a table of stores and groups.

use std::collections::BTreeMap;
use std::fmt;

/// The results of some runs of the suite.
#[derive(Default)]
pub(crate) struct Table {
    rows: BTreeMap<String, BTreeMap<String, Score>>,
    problems: Vec<String>,
}

#[derive(Default)]
struct Score {
    passed: usize,
    run: usize,
}

/// The order of the columns. Any other group follows these.
const GROUPS: [&str; 6] = ["contract", "promises", "accounts", "reopening", "restart", "full"];

impl Table {
    /// Adds a run that printed `test [MODULE::]GROUP::CASE ... ok` or `FAILED` for each case.
    pub(crate) fn add(&mut self, store: &str, output: &str, exited_cleanly: bool) {
        let (known_problems, mut has_contract) = (self.problems.len(), false);
        for line in output.lines() {
            let result = line.strip_prefix("test ").and_then(|rest| rest.split_once(" ... "));
            let Some((test, verdict)) = result else { continue };
            let path: Vec<_> = test.split("::").collect();
            let [modules @ .., group, case] = &path[..] else { continue };
            let telling = |module: &&str| *module != "conformance" && !module.ends_with("_cases");
            let variant = modules.iter().copied().filter(telling);
            let row = [store].into_iter().chain(variant).collect::<Vec<_>>().join(" ");

            let passed = verdict.trim() == "ok";
            if !passed {
                self.problems.push(format!("{row}: {group}::{case}\n{}", message(output, test)));
            }
            let score = self.rows.entry(row).or_default().entry((*group).into()).or_default();
            score.run += 1;
            score.passed += usize::from(passed);
            has_contract |= *group == GROUPS[0];
        }
        if !exited_cleanly && self.problems.len() == known_problems {
            self.problems.push(format!("{store}: the tests did not build or finish; see above\n"));
        } else if !has_contract {
            self.problems.push(format!("{store}: no test invokes `store_cases!`\n"));
        }
    }

    pub(crate) fn passed(&self) -> bool {
        self.problems.is_empty()
    }
}

/// What a failed test printed, less the harness's own remarks.
fn message(output: &str, test: &str) -> String {
    const ENDS: [&str; 3] = ["---- ", "failures:", "stack backtrace:"];
    let heading = format!("---- {test} stdout ----");
    let lines = output.lines().skip_while(|line| *line != heading).skip(1);
    let section: Vec<_> =
        lines.take_while(|line| !ENDS.iter().any(|end| line.starts_with(end))).collect();
    let start = section.iter().position(|line| line.starts_with("promised: ")).unwrap_or(0);
    let said =
        section[start..].iter().filter(|line| !line.is_empty() && !line.starts_with("note: "));
    said.map(|line| format!("    {line}\n")).collect()
}

impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for problem in &self.problems {
            writeln!(f, "FAILED {problem}")?;
        }
        if self.rows.is_empty() {
            return Ok(());
        }
        let mut groups = GROUPS.to_vec();
        for group in self.rows.values().flat_map(BTreeMap::keys) {
            if !groups.contains(&group.as_str()) {
                groups.push(group);
            }
        }
        let width = self.rows.keys().map(String::len).fold("store".len(), usize::max);
        write!(f, "{:width$}", "store")?;
        groups.iter().try_for_each(|group| write!(f, " {group:>10}"))?;
        for (store, scores) in &self.rows {
            write!(f, "\n{store:width$}")?;
            for group in &groups {
                let score =
                    scores.get(*group).map(|score| format!("{}/{}", score.passed, score.run));
                write!(f, " {:>10}", score.as_deref().unwrap_or("-"))?;
            }
            let passed = scores.values().all(|score| score.passed == score.run);
            write!(f, "  {}", if passed { "ok" } else { "FAILED" })?;
        }
        writeln!(f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const PASS: &str = "test conformance::store_cases::contract::a ... ok\n";

    fn table(output: &str, exited_cleanly: bool) -> Table {
        let mut table = Table::default();
        table.add("toy", output, exited_cleanly);
        table
    }

    #[test]
    fn failure_is_explained_and_counted_under_its_fixture() {
        let output = "\
test store_cases::contract::a ... ok
test tls::store_cases::contract::a ... FAILED
test tls::reopen_cases::reopening::b ... ok

---- tls::store_cases::contract::a stdout ----

thread 'a' panicked at src/harness.rs:1:1:
promised: This.
happened: that
 look at: Here.
note: run with `RUST_BACKTRACE=1`

failures:
";
        let expected = "\
FAILED toy tls: contract::a
    promised: This.
    happened: that
     look at: Here.

store     contract   promises   accounts  reopening    restart       full
toy            1/1          -          -          -          -          -  ok
toy tls        0/1          -          -        1/1          -          -  FAILED
";
        let table = table(output, false);
        assert_eq!((table.to_string().as_str(), table.passed()), (expected, false));
    }

    #[test]
    fn only_a_clean_run_with_the_contract_passes() {
        assert!(table(PASS, true).passed());
        assert!(!table(PASS, false).passed(), "a crash after a passing case");
        assert!(!table("running 0 tests\n", true).passed());
        assert!(!table("test reopen_cases::reopening::a ... ok\n", true).passed());
    }
}
