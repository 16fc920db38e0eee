//! Small line charts, side by side.

use maud::html;

const WIDTH: f64 = 250.0;
const LEFT: f64 = 40.0;
const RIGHT: f64 = 235.0;
const TOP: f64 = 35.0;
const BOTTOM: f64 = 155.0;

/// Each panel has a title and its series by cycle. A second series is dashed.
pub fn panels(panels: &[(&str, Vec<Vec<f64>>)]) -> String {
    let size = format!("0 0 {} 215", WIDTH * panels.len() as f64);
    let picture = html! {
        svg xmlns="http://www.w3.org/2000/svg" viewBox=(size) font-family="sans-serif" font-size="12" {
            rect width="100%" height="100%" fill="white" {}
            text x=(LEFT) y="205" { "By cycle. Dashed: the built-in layers alone, on the same attacks." }
            @for (number, (title, series)) in panels.iter().enumerate() {
                @let highest = series.iter().flatten().copied().fold(1.5, f64::max);
                @let cycles = series[0].len() - 1;
                g transform=(format!("translate({})", WIDTH * number as f64)) {
                    text x=(LEFT) y="20" font-weight="bold" { (title) }
                    path d=(format!("M{LEFT} {TOP}V{BOTTOM}H{RIGHT}")) fill="none" stroke="#888" {}
                    text x=(LEFT - 4.0) y=(TOP + 4.0) text-anchor="end" { (format!("{highest:.1}")) }
                    text x=(LEFT - 4.0) y=(BOTTOM + 14.0) text-anchor="end" { "0" }
                    text x=(RIGHT) y=(BOTTOM + 14.0) text-anchor="end" { (cycles) }
                    @for (values, dashes) in series.iter().zip(["none", "4 3"]) {
                        @let points = values.iter().enumerate().map(|(cycle, value)| {
                            let x = LEFT + (RIGHT - LEFT) * cycle as f64 / cycles as f64;
                            format!("{x:.1},{:.1} ", BOTTOM - (BOTTOM - TOP) * value / highest)
                        });
                        polyline points=(String::from_iter(points)) fill="none" stroke="#1f5fa8" stroke-width="2"
                            stroke-dasharray=(dashes) {}
                    }
                }
            }
        }
    };
    picture.into_string() + "\n"
}
