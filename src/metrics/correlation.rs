//! Pearson correlations between concept labels and a model's units, over the rows with a label.

/// Sums of a variable and of its square.
#[derive(Clone, Copy, Default)]
struct Moments {
    sum: f64,
    squares: f64,
}

impl Moments {
    fn add(&mut self, x: f64, weight: f64) {
        self.sum += weight * x;
        self.squares += weight * x * x;
    }

    /// `rows` times the variance; `None` for a constant, which rounding leaves a trace of.
    fn spread(self, rows: f64) -> Option<f64> {
        Some(self.squares - self.sum * self.sum / rows)
            .filter(|&spread| spread > 1e-10 * self.squares)
    }
}

/// The sums behind one correlation.
#[derive(Clone, Copy, Default)]
pub(super) struct Pair {
    rows: f64,
    label: Moments,
    unit: Moments,
    products: f64,
}

impl Pair {
    pub fn add(&mut self, label: f32, unit: f32) {
        self.rows += 1.0;
        self.label.add(label.into(), 1.0);
        self.unit.add(unit.into(), 1.0);
        self.products += f64::from(label) * f64::from(unit);
    }

    pub fn label_varies(&self) -> bool {
        self.label.spread(self.rows).is_some()
    }

    /// `None` if either is constant.
    pub fn correlation(&self) -> Option<f64> {
        let Self { rows, label, unit, products } = *self;
        let covariance = products - label.sum * unit.sum / rows;
        Some((covariance / (label.spread(rows)? * unit.spread(rows)?).sqrt()).clamp(-1.0, 1.0))
    }
}

#[derive(Clone)]
struct Label {
    rows: f64,
    own: Moments,
    products: Vec<f64>,
    /// Minus each unit's moments over the rows that lack this label, which are usually few.
    missing: Vec<Moments>,
}

/// Every label with every unit.
pub struct Correlations {
    units: Vec<Moments>,
    labels: Vec<Label>,
}

impl Correlations {
    pub fn new(labels: usize, units: usize) -> Self {
        let moments = vec![Moments::default(); units];
        let label = Label {
            rows: 0.0,
            own: Moments::default(),
            products: vec![0.0; units],
            missing: moments.clone(),
        };
        Self { units: moments, labels: vec![label; labels] }
    }

    /// An unknown label is NaN.
    pub fn add(&mut self, labels: &[f32], units: &[f32]) {
        let add_units = |moments: &mut [Moments], weight| {
            moments.iter_mut().zip(units).for_each(|(moments, &x)| moments.add(x.into(), weight));
        };
        add_units(&mut self.units, 1.0);
        for (label, &value) in self.labels.iter_mut().zip(labels) {
            if value.is_nan() {
                add_units(&mut label.missing, -1.0);
                continue;
            }
            label.rows += 1.0;
            label.own.add(value.into(), 1.0);
            if value != 0.0 {
                label
                    .products
                    .iter_mut()
                    .zip(units)
                    .for_each(|(sum, &x)| *sum += f64::from(value) * f64::from(x));
            }
        }
    }

    /// `None` if either is constant.
    pub fn between(&self, label: usize, unit: usize) -> Option<f64> {
        let Label { rows, own, products, missing } = &self.labels[label];
        let (all, missing) = (self.units[unit], missing[unit]);
        let unit_moments =
            Moments { sum: all.sum + missing.sum, squares: all.squares + missing.squares };
        Pair { rows: *rows, label: *own, unit: unit_moments, products: products[unit] }
            .correlation()
    }
}
