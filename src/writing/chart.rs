//! Line charts as SVG.

use anyhow::Result;
use plotters::prelude::*;

/// Okabe and Ito's colours, which people with any common colour blindness can tell apart.
const COLOURS: [RGBColor; 7] = [
    RGBColor(0, 114, 178),
    RGBColor(230, 159, 0),
    RGBColor(0, 158, 115),
    RGBColor(213, 94, 0),
    RGBColor(204, 121, 167),
    RGBColor(86, 180, 233),
    RGBColor(60, 60, 60),
];
/// Outlines around a point, in pixels. Each line has its own, so that colour is not all that tells
/// the lines apart: a square, a triangle, a diamond, an inverted triangle, a bow tie and two arrows.
const MARKERS: [&[(i32, i32)]; 7] = [
    &[(-3, -3), (4, -3), (4, 4), (-3, 4)],
    &[(0, -6), (5, 4), (-5, 4)],
    &[(0, -5), (5, 0), (0, 5), (-5, 0)],
    &[(0, 6), (5, -4), (-5, -4)],
    &[(-5, -5), (5, 5), (5, -5), (-5, 5)],
    &[(6, 0), (-4, 5), (-4, -5)],
    &[(-6, 0), (4, 5), (4, -5)],
];
/// More would hide the line that they are on.
const MOST_MARKERS: usize = 12;
const FONT: (&str, u32) = ("sans-serif", 16);
const INK: RGBColor = RGBColor(70, 78, 90);
const WIDTH: u32 = 480;
const PLOT_HEIGHT: u32 = 280;
const LEGEND_LINE: u32 = 20;

pub struct Point {
    pub x: usize,
    pub y: f64,
    /// Half the height of the error bar.
    pub spread: Option<f64>,
}

pub struct Line {
    pub name: String,
    pub points: Vec<Point>,
}

impl Line {
    pub fn through(name: &str, points: impl IntoIterator<Item = (usize, f64)>) -> Self {
        let points = points.into_iter().map(|(x, y)| Point { x, y, spread: None }).collect();
        Self { name: name.into(), points }
    }
}

/// `None` if no line has a point.
pub fn svg(x_title: &str, y_title: &str, mut lines: Vec<Line>) -> Result<Option<String>> {
    lines.iter_mut().for_each(|line| line.points.retain(|point| point.y.is_finite()));
    lines.retain(|line| !line.points.is_empty());
    let points = || lines.iter().flat_map(|line| &line.points);
    let Some((first, last)) = points().map(|p| p.x).min().zip(points().map(|p| p.x).max()) else {
        return Ok(None);
    };
    let low = points().map(|p| p.y - p.spread.unwrap_or(0.0)).fold(f64::MAX, f64::min);
    let high = points().map(|p| p.y + p.spread.unwrap_or(0.0)).fold(f64::MIN, f64::max);
    let margin = (0.05 * (high - low)).max(0.005 * high.abs()).max(1e-3);

    let mut text = String::new();
    let legend_height = LEGEND_LINE * lines.len().div_ceil(2) as u32 + 6;
    let page = SVGBackend::with_string(&mut text, (WIDTH, PLOT_HEIGHT + legend_height));
    let page = page.into_drawing_area();
    page.fill(&WHITE)?;
    let (plot, legend) = page.split_vertically(PLOT_HEIGHT);
    let mut chart = ChartBuilder::on(&plot)
        .margin(10)
        .margin_right(18)
        .x_label_area_size(42)
        .y_label_area_size(58)
        .build_cartesian_2d(first..last.max(first + 1), low - margin..high + margin)?;
    let font = || FONT.into_font().color(&INK);
    (chart.configure_mesh().x_desc(x_title).y_desc(y_title).x_labels(8).y_labels(6))
        .max_light_lines(1)
        .light_line_style(TRANSPARENT)
        .bold_line_style(BLACK.mix(0.07))
        .axis_style(BLACK.mix(0.3))
        .label_style(font())
        .draw()?;
    for (index, (line, colour)) in (0..).zip(lines.iter().zip(COLOURS.iter().cycle())) {
        let marker = || Polygon::new(MARKERS[index as usize % MARKERS.len()], colour.filled());
        let path = line.points.iter().map(|point| (point.x, point.y));
        chart.draw_series(LineSeries::new(path.clone(), colour.stroke_width(2)))?;
        let marked = path.step_by(line.points.len().div_ceil(MOST_MARKERS));
        chart.draw_series(marked.map(|point| EmptyElement::at(point) + marker()))?;
        chart.draw_series(line.points.iter().filter_map(|&Point { x, y, spread }| {
            Some(ErrorBar::new_vertical(x, y - spread?, y, y + spread?, colour.filled(), 6))
        }))?;
        let (x, y) = (20 + index % 2 * 230, index / 2 * LEGEND_LINE as i32 + 2);
        legend.draw(&PathElement::new([(x, y + 6), (x + 20, y + 6)], colour.stroke_width(2)))?;
        legend.draw(&(EmptyElement::at((x + 10, y + 6)) + marker()))?;
        legend.draw(&Text::new(line.name.as_str(), (x + 25, y), font()))?;
    }
    page.present()?;
    drop(chart);
    drop((plot, legend, page));
    Ok(Some(text))
}
