//! Small graphs that between them reach every kernel and every epilogue.

use crate::graph::{
    Change, Function, Normalised, Piece, Product, Rule, Shape, Step, Tensor, gram_norms, jacobian,
    pull_back,
};
use crate::reference::Values;

pub struct Case {
    pub name: String,
    pub step: Step,
    /// Values that must not be random.
    pub given: Values,
    /// Whether 16-bit precision rounds something on the way, which widens the tolerance.
    pub rounds: bool,
    pub runs: usize,
}

impl Case {
    pub fn new(name: impl Into<String>, step: Step) -> Self {
        Self { name: name.into(), step, given: Values::new(), rounds: false, runs: 1 }
    }

    pub fn of(name: impl Into<String>, results: impl IntoIterator<Item = Tensor>) -> Self {
        let outputs =
            results.into_iter().enumerate().map(|(i, t)| (format!("result {i}"), t)).collect();
        Self::new(name, Step { outputs, ..Step::default() })
    }

    pub fn with(mut self, name: &str, values: impl IntoIterator<Item = f64>) -> Self {
        self.given.insert(name.into(), values.into_iter().collect());
        self
    }

    pub fn rounding(self) -> Self {
        Self { rounds: true, ..self }
    }
}

fn input(name: &str, rows: usize, cols: usize) -> Tensor {
    Tensor::input(name, Shape::new(rows, cols))
}

pub(super) fn all() -> Vec<Case> {
    [
        functions(),
        maps(),
        products(),
        rewritten_products(),
        epilogues(),
        stacks(),
        layouts(),
        composites(),
        updates(),
    ]
    .into_iter()
    .flatten()
    .collect()
}

fn functions() -> Vec<Case> {
    let mut cases = Vec::new();
    for function in Function::ALL {
        cases.push(Case::of(format!("{function:?}"), [(input("x", 7, 45) * 3.0).apply(function)]));
        let largest = if function == Function::Exp { 80.0 } else { 120.0 };
        let extremes = [-120.0, -100.0, -20.0, 0.0, 20.0, 100.0f64.min(largest), largest];
        // Adding 1 gives the values that underflow a size to be compared with.
        let result = input("x", 1, extremes.len()).apply(function) + 1.0;
        cases.push(Case::of(format!("{function:?} at extremes"), [result]).with("x", extremes));
    }
    cases
}

fn maps() -> Vec<Case> {
    let mut cases = Vec::new();
    for (groups, each, cols) in
        [(1, 1, 1), (3, 5, 37), (5, 3, 1), (2, 35, 136), (3, 2, 1100), (1, 700, 3)]
    {
        let whole = Shape::new(groups * each, cols);
        let x = input("x", whole.rows, cols);
        let smaller = [(1, 1), (1, cols), (groups, 1), (groups, cols), (whole.rows, 1)];
        let spread = smaller.iter().enumerate().map(|(i, &(rows, cols))| {
            let y = input(&format!("y{i}"), rows, cols);
            &x * &y - y.apply(Function::Sigmoid) * 0.5 + 3.0
        });
        cases.push(Case::of(format!("arithmetic at {whole}"), spread));
        let sums = smaller.map(|(rows, cols)| {
            (x.square() * input("w", groups, whole.cols) + 9.0).sum_to(Shape::new(rows, cols))
        });
        cases.push(Case::of(format!("sums of {whole}"), sums));
    }
    for cols in [37, 72] {
        // The operand of a product is stored in 16 bits, and the maps here write and read it so.
        let narrow = input("x", 12, cols) * input("s", 3, cols);
        let results = [
            narrow.matmul(&input("w", cols, 5)),
            narrow.square().sum_to(Shape::new(3, cols)),
            narrow.square().row_sums(),
            (&narrow * input("r", 12, 1) + &narrow).matmul(&input("w", cols, 5)),
        ];
        cases.push(Case::of(format!("maps on operands of {cols} columns"), results).rounding());
    }
    cases
}

fn products() -> Vec<Case> {
    let mut cases = Vec::new();
    let sizes = [
        (1, 1, 1, 1),
        (1, 13, 37, 19),
        (3, 5, 9, 7),
        (2, 24, 16, 40),
        (1, 136, 152, 72),
        (1, 9, 16, 2600),
        (1, 131, 67, 33),
    ];
    for (batch, m, n, k) in sizes {
        let results = [(false, false), (false, true), (true, false), (true, true)].map(
            |(transpose_left, transpose_right)| {
                let left = if transpose_left {
                    input("left t", batch * k, m)
                } else {
                    input("left", batch * m, k)
                };
                let right = if transpose_right {
                    input("right t", batch * n, k)
                } else {
                    input("right", batch * k, n)
                };
                left.product(
                    &right,
                    Product { batch, transpose_left, transpose_right, symmetric: false },
                )
            },
        );
        cases.push(Case::of(format!("{batch} of product {m}×{n}×{k}"), results));
    }
    for (n, k) in [(5, 3), (141, 27), (264, 24), (40, 1100)] {
        let (wide, tall) = (input("wide", n, k), input("tall", k, n));
        let symmetric = Product { symmetric: true, ..Product::PLAIN };
        let results = [
            wide.product(&wide, Product { transpose_right: true, ..symmetric }),
            tall.product(&tall, Product { transpose_left: true, ..symmetric }),
        ];
        cases.push(Case::of(format!("symmetric product {n}×{n}×{k}"), results));
    }
    cases
}

fn rewritten_products() -> Vec<Case> {
    let columns = |y: Tensor| {
        let piece = |from, to| (&y, Piece { from, to, size: Shape::new(3, 9) });
        Tensor::assemble(Shape::new(4, 11), &[piece((0, 5), (0, 0)), piece((3, 7), (1, 2))])
    };
    let left = input("left", 6, 13);
    let sliced =
        [left.matmul(&input("right", 13, 40)), left.matmul_transposed(&input("right t", 40, 13))];
    let outer = |name: &str, k| {
        let transposed = Product { transpose_left: true, ..Product::PLAIN };
        input(name, k, 70).product(&input(&format!("{name} right"), k, 90), transposed)
    };
    vec![
        Case::of("some columns of a product", sliced.map(columns)),
        Case::of("a sum of shallow products", [outer("a", 3) + outer("b", 2) + outer("c", 4)]),
    ]
}

fn epilogues() -> Vec<Case> {
    let mut cases = Vec::new();
    for (groups, m, n, k) in [(3, 15, 37, 11), (4, 72, 200, 16), (2, 6, 8, 2100)] {
        let y = || input("left", m, k).matmul(&input("right", k, n)) * (1.0 / (k as f64).sqrt());
        let (bias, full, grouped) =
            (input("bias", 1, n), input("full", m, n), input("grouped", groups, n));
        let tails = [
            ("bias and activation", vec![(y() + &bias).apply(Function::Mish)]),
            ("accumulation", vec![y() + &full]),
            ("stored, and scaled by slopes", vec![y(), y() * &grouped]),
            ("activation's gradient", vec![y() * full.apply(Function::MishSlope)]),
            ("row norms", vec![y().square().row_sums()]),
            ("stored, and row dots", vec![y(), (y() * &full).sum_to(Shape::new(groups, 1))]),
        ];
        cases
            .extend(tails.map(|(name, results)| {
                Case::of(format!("{name} in product {m}×{n}×{k}"), results)
            }));
        let chained = ((y() + bias) * grouped).matmul(&input("next", n, 8));
        cases.push(Case::of(format!("product {m}×{n}×{k} into another"), [chained]).rounding());
    }
    cases
}

/// The stability loss's passes over stacks, which a card's products take over.
fn stacks() -> Vec<Case> {
    let case = |(groups, each, width, inner): (usize, usize, usize, usize)| {
        let rows = groups * each;
        let wide = input("c", groups, 5).matmul(&input("output weights", 5, each * width)) * 0.25;
        let v = wide.reshape(Shape::new(rows, width));
        let small = |name, cols| input(name, groups, cols);
        let scaled = &v * small("slopes", width) * small("weights", 1);
        let y = scaled.matmul(&input("right", width, inner)) * 0.125;
        let back =
            (&y * small("inner slopes", inner)).matmul_transposed(&input("right", width, inner));
        let transposed = Product { transpose_left: true, ..Product::PLAIN };
        let results = [
            (&v * small("activations", width)).row_sums(),
            scaled.product(&(&y * small("inner slopes", inner)), transposed),
            scaled.product(&scaled, Product { symmetric: true, ..transposed }),
            input("plain", rows, 24).product(&scaled, transposed),
            (&back * &v).sum_to(Shape::new(groups, width)),
            (&back * &v * small("slopes", width)).sum_to(Shape::new(1, width)),
            &back * small("slopes", width) + input("column", rows, 1) * small("activations", width),
        ];
        Case::of(format!("products on stacks of {groups} times {each} rows of {width}"), results)
            .rounding()
    };
    [(3, 72, 64, 136), (2, 200, 136, 8), (5, 8, 8, 40)].map(case).into()
}

fn layouts() -> Vec<Case> {
    let (a, b) = (input("a", 6, 35), input("b", 4, 3));
    let inner = Piece { from: (1, 2), to: (2, 4), size: Shape::new(5, 33) };
    let tied = [1.0, 0.5, 0.5, 0.5, 0.5, 0.5, 0.0, -0.0, 0.0, -1.0];
    vec![
        Case::of(
            "assemble",
            [Tensor::assemble(Shape::new(9, 40), &[a.at((0, 0)), (&a, inner), b.at((5, 37))])],
        ),
        Case::of("transpose", [a.transpose(1), a.transpose(3), input("c", 70, 33).transpose(1)]),
        Case::of(
            "log-sum-exp",
            [
                (&a * 60.0).log_sum_exp(),
                input("c", 3, 1).log_sum_exp(),
                input("d", 5, 777).log_sum_exp(),
            ],
        ),
        Case::of(
            "top-k",
            [
                a.top_mask(0, 1),
                a.top_mask(4, 9),
                a.top_mask(5, 30),
                input("c", 3, 600).top_mask(70, 200),
            ],
        ),
        Case::of("top-k with k = 0", [a.top_mask(3, 0), a.top_mask(35, 0)]),
        Case::of("top-k with ties", [input("x", 2, 5).top_mask(1, 2)]).with("x", tied),
        Case::of("coins", [Tensor::coins("key", Shape::new(7, 45))])
            .with("key", [16_777_215.0, 12_345.0, 0.3]),
    ]
}

/// `results`, and then their gradients by `variables` under random seeds.
fn with_gradients(results: &[Tensor], variables: &[Tensor]) -> Vec<Tensor> {
    let seed = |(i, result): (usize, &Tensor)| {
        (result.clone(), Tensor::input(&format!("seed {i}"), result.shape()))
    };
    let seeds: Vec<_> = results.iter().enumerate().map(seed).collect();
    results.iter().cloned().chain(pull_back(&seeds, variables).into_iter().flatten()).collect()
}

fn composites() -> Vec<Case> {
    let mut cases = Vec::new();
    for (b, d, h) in [(3, 5, 37), (2, 9, 264)] {
        cases.push(Case::of(
            format!("jacobian {b}×{d}×{h}"),
            [jacobian(&input("slopes", b, d), &input("w", d, h))],
        ));
    }
    for (rows, cols) in [(3, 5), (13, 37), (70, 136)] {
        let variables = [input("z", rows, cols), input("gain", 1, cols), input("shift", 1, cols)];
        let out = Normalised::by_batch(&variables[0], &variables[1], &variables[2]);
        let results = with_gradients(&[out.activation, out.slope], &variables);
        cases.push(Case::of(
            format!("norm-mish {rows}×{cols}"),
            results.into_iter().chain([out.mean, out.variance]),
        ));
    }
    let variables = [input("u", 21, 19), input("w", 19, 45)];
    let norms = gram_norms(&variables[0], &variables[1]);
    cases.push(Case::of("gram norms", with_gradients(&[norms], &variables)).rounding());
    cases
}

fn updates() -> Vec<Case> {
    let mut cases = Vec::new();
    for (rule, moments) in
        [(Rule::Sgd, 1), (Rule::Adam, 2), (Rule::Blend { keep: 0.9, take: 0.25 }, 0)]
    {
        for (rows, cols) in [(13, 37), (72, 136)] {
            let shape = Shape::new(rows, cols);
            let change = |name: &str, value| Change {
                rule,
                state: Tensor::state(name, shape),
                value,
                moments: (0..moments)
                    .map(|i| Tensor::state(&format!("{name} moment {i}"), shape))
                    .collect(),
                rates: (moments > 0).then(|| input("rates", 1, 4)),
            };
            let product = input("left", 6, rows).product(
                &input("right", 6, cols),
                Product { transpose_left: true, ..Product::PLAIN },
            );
            let changes = vec![
                change("plain", input("value", rows, cols)),
                change("fused", product + input("addend", rows, cols)),
            ];
            let case = |name: &str, step| {
                Case { runs: 2, ..Case::new(format!("{name} {rule:?} of {shape}"), step) }
                    .with("rates", [0.25, 1.5, 0.5, 0.125])
                    .with("plain moment 1", vec![0.5; shape.elements()])
                    .with("fused moment 1", vec![0.5; shape.elements()])
                    .with("guard", [0.0])
            };
            let step = Step {
                changes,
                guard: Some(Tensor::state("guard", Shape::SCALAR)),
                ..Step::default()
            };
            cases.push(case("update", step.clone()));
            let overflowing =
                (0..shape.elements()).map(|i| if i == 400 { f64::INFINITY } else { 1.0 });
            cases.push(case("blocked", step.clone()).with("addend", overflowing));
            // The second run's products read the 16-bit copies that the first run's updates wrote.
            let read = |change: &Change| {
                (change.state.name().into(), input("x", 3, rows).matmul(&change.state))
            };
            let outputs = step.changes.iter().map(read).collect();
            cases.push(case("reading after", Step { outputs, guard: None, ..step }).rounding());
        }
    }
    cases
}
