//! The headline rows as an SVG bar chart.

use crate::report::Report;

pub fn draw(report: &Report) -> String {
    let groups = report.groups.iter().filter(|group| ["no-store", "redis"].contains(&group.name));
    let pairs: Vec<_> = groups
        .flat_map(|group| group.rows.iter().map(move |row| (group.name, row)))
        .filter(|(_, row)| ["read", "write", "create"].contains(&&row.name[..]))
        .filter_map(|(group, row)| Some((group, row, row.against.as_ref()?)))
        .filter(|(.., peer)| peer.name == "tower-sessions")
        .collect();
    let longest = pairs
        .iter()
        .map(|(_, row, peer)| row.seshen.median.max(peer.value.median))
        .fold(1.0, f64::max);
    let mut svg = format!(
        "<svg xmlns='http://www.w3.org/2000/svg' width='720' height='{}' font-family='sans-serif' font-size='13'>\n\
         <rect width='100%' height='100%' fill='white'/>\n\
         <text x='10' y='22' font-weight='bold'>Requests a second, on one thread</text>\n",
        pairs.len() * 48 + 44,
    );
    for (index, (group, row, peer)) in pairs.into_iter().enumerate() {
        let top = 40 + index * 48;
        svg += &format!("<text x='10' y='{}'>{group}, {}</text>\n", top + 22, row.name);
        let ours =
            (top, "#1f6feb", row.seshen.median, format!("Seshen, {:.1}x", peer.ratio.median));
        for (y, colour, rate, label) in
            [ours, (top + 19, "#adb5bd", peer.value.median, peer.name.into())]
        {
            let width = (rate / longest * 430.0).round();
            svg += &format!("<rect x='130' y='{y}' width='{width}' height='17' fill='{colour}'/>");
            svg += &format!(
                "<text x='{}' y='{}'>{:.0}k {label}</text>\n",
                width + 136.0,
                y + 13,
                rate / 1000.0
            );
        }
    }
    svg + "</svg>\n"
}
