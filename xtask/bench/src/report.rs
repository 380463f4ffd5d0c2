//! Results, as a Markdown table or as JSON.

use std::fmt;

use serde::Serialize;

/// What one contender measured in each round.
#[derive(Clone)]
pub struct Samples {
    pub name: &'static str,
    pub rounds: Vec<f64>,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Target {
    AtLeast(f64),
    AtMost(f64),
}

#[derive(Clone, Copy, Serialize)]
pub struct Spread {
    pub median: f64,
    min: f64,
    max: f64,
}

impl Spread {
    fn of(samples: impl IntoIterator<Item = f64>) -> Self {
        let mut sorted: Vec<_> = samples.into_iter().collect();
        sorted.sort_by(f64::total_cmp);
        Self { median: sorted[sorted.len() / 2], min: sorted[0], max: sorted[sorted.len() - 1] }
    }
}

#[derive(Serialize)]
pub struct Baseline {
    pub name: &'static str,
    pub value: Spread,
    /// Of Seshen's figure to this one, round by round.
    pub ratio: Spread,
}

#[derive(Serialize)]
pub struct Row {
    pub name: String,
    unit: &'static str,
    pub seshen: Spread,
    pub against: Option<Baseline>,
    /// It applies to the ratio if there is one, and else to Seshen's figure.
    pub target: Option<Target>,
    met: Option<bool>,
}

impl Row {
    pub fn figure(
        name: impl Into<String>,
        unit: &'static str,
        samples: impl IntoIterator<Item = f64>,
    ) -> Self {
        Self {
            name: name.into(),
            unit,
            seshen: Spread::of(samples),
            against: None,
            target: None,
            met: None,
        }
    }

    pub fn ratio(
        name: impl Into<String>,
        unit: &'static str,
        ours: &Samples,
        theirs: &Samples,
    ) -> Self {
        let ratio =
            Spread::of(ours.rounds.iter().zip(&theirs.rounds).map(|(ours, theirs)| ours / theirs));
        let against =
            Baseline { name: theirs.name, value: Spread::of(theirs.rounds.clone()), ratio };
        Self { against: Some(against), ..Self::figure(name, unit, ours.rounds.clone()) }
    }

    pub fn aiming(self, target: impl Into<Option<Target>>) -> Self {
        let (target, judged) =
            (target.into(), self.against.as_ref().map_or(self.seshen, |other| other.ratio));
        let met = target.map(|target| match target {
            Target::AtLeast(least) => judged.median >= least,
            Target::AtMost(most) => judged.median <= most,
        });
        Self { target, met, ..self }
    }
}

#[derive(Serialize)]
pub struct Section {
    pub name: &'static str,
    pub rows: Vec<Row>,
}

#[derive(Default, Serialize)]
pub struct Report {
    pub groups: Vec<Section>,
}

impl Report {
    pub fn add(&mut self, name: &'static str, rows: Vec<Row>) {
        self.groups.push(Section { name, rows });
    }

    pub fn missed(&self) -> usize {
        self.groups
            .iter()
            .flat_map(|group| &group.rows)
            .filter(|row| row.met == Some(false))
            .count()
    }
}

fn number(value: f64) -> String {
    match value {
        10_000.0.. => format!("{:.0}k", value / 1000.0),
        100.0.. => format!("{value:.0}"),
        _ => format!("{value:.2}"),
    }
}

impl Row {
    fn cells(&self) -> [String; 6] {
        let other = self.against.as_ref();
        let ratio = |Spread { median, min, max }| format!("{median:.2} ({min:.2} to {max:.2})");
        let verdict = if self.met == Some(true) { "met" } else { "MISSED" };
        let target = self.target.map(|target| match target {
            Target::AtLeast(least) => format!("≥ {least}: {verdict}"),
            Target::AtMost(most) => format!("≤ {most}: {verdict}"),
        });
        [
            self.name.clone(),
            self.unit.into(),
            number(self.seshen.median),
            other
                .map(|other| format!("{} {}", other.name, number(other.value.median)))
                .unwrap_or_default(),
            other.map(|other| ratio(other.ratio)).unwrap_or_default(),
            target.unwrap_or_default(),
        ]
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for group in &self.groups {
            let head = [group.name, "unit", "Seshen", "against", "ratio (spread)", "target"]
                .map(String::from);
            let mut lines = vec![head];
            lines.extend(group.rows.iter().map(Row::cells));
            let width = |column: usize| lines.iter().map(|line| line[column].chars().count()).max();
            let widths: [usize; 6] = std::array::from_fn(|column| width(column).unwrap_or(0));
            lines.insert(1, widths.map(|width| "-".repeat(width)));
            for line in &lines {
                line.iter()
                    .zip(widths)
                    .try_for_each(|(cell, width)| write!(f, "| {cell:width$} "))?;
                writeln!(f, "|")?;
            }
            writeln!(f)?;
        }
        writeln!(f, "targets missed: {}", self.missed())
    }
}
