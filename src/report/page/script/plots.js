// Whether the model's confidence, and its scores or grades, match the record: as pictures and in words.

const FINDINGS = { sound: ["good", "On the whole, yes"], sure: ["bad", "No: it is too sure"], modest: ["unsure", "No: it is too modest"] };

function shape(tag, attributes, ...children) {
  return fill(assign(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes), children);
}

// Dots that belong on the diagonal. Each is its x, its y and its rows. Both axes run over `ticks`.
function diagonalPlot({ kind, label, dots, ticks, tickText, titles, sides }) {
  const share = (value) => (value - ticks[0]) / (ticks.at(-1) - ticks[0]);
  const [x, y] = [(part) => 66 + 240 * part, (part) => 214 - 200 * part];
  const text = (left, top, anchor, words, more) => shape("text", { x: left, y: top, "text-anchor": anchor, ...more }, words);
  const line = (style, x1, y1, x2, y2) => shape("line", { class: style, x1: x(x1), y1: y(y1), x2: x(x2), y2: y(y2) });
  const tick = (value) => [
    line("grid", share(value), 0, share(value), 1),
    line("grid", 0, share(value), 1, share(value)),
    text(x(share(value)), 234, "middle", tickText(value)),
    text(56, y(share(value)) + 4, "end", tickText(value)),
  ];
  const [most, widest] = [Math.max(...dots.map((own) => own[2])), dots.length > 15 ? 6 : 9];
  const dot = ([across, up, rows]) => shape("circle", { cx: x(share(across)), cy: y(share(up)), r: 2 + widest * Math.sqrt(rows / most) });
  return shape(
    "svg",
    { viewBox: "0 0 330 256", class: `plot ${kind}`, role: "img", "aria-label": `${label}. The table has the figures.` },
    ticks.map(tick),
    line("ideal", 0, 0, 1, 1),
    dots.map(dot),
    text(x(0.06), y(0.92), "start", sides[0], { class: "side" }),
    text(x(0.94), y(0.04), "end", sides[1], { class: "side" }),
    text(x(0.5), 252, "middle", titles[0]),
    text(0, 0, "middle", titles[1], { transform: `translate(11 ${y(0.5)}) rotate(-90)` }),
  );
}

function calibrationCard({ ece, finding, bins }) {
  const [yTitle, things] = TASK.isSeveral ? ["How often the label applied", "Answers"] : ["How often it was right", "Rows"];
  const figures = bins.map((bin) => [percent(bin.claimed), percent(bin.observed), whole(bin.count)]);
  const label = "Confidence against results";
  return card(
    "Can its confidence be believed?",
    el("p", badge(...FINDINGS[finding])),
    el("p", "Its confidence and its results are ", el("b", { id: "ece" }, (100 * ece).toFixed(1)), " percentage points apart, on average."),
    diagonalPlot({
      kind: "calibration",
      label,
      dots: bins.map((bin) => [bin.claimed, bin.observed, bin.count]),
      ticks: [0, 0.25, 0.5, 0.75, 1],
      tickText: percent,
      titles: ["How sure the model was", yTitle],
      sides: ["too modest", "too sure"],
    }),
    el("p.quiet", `On the dashed line, “80% sure” comes true 80% of the time. Larger dots stand for more ${things.toLowerCase()}.`),
    el("details", el("summary", "The figures"), table(label, ["How sure", yTitle, things], figures)),
  );
}

// Round numbers, from below all of `numbers` to above them.
function ticksOver(numbers) {
  const [low, high] = [Math.min(...numbers), Math.max(...numbers)];
  const least = (high - low || 1) / 5;
  const step = [1, 2, 5, 10].map((digit) => digit * 10 ** Math.floor(Math.log10(least))).find((own) => own >= least);
  const first = Math.floor(low / step);
  return range(Math.max(1, Math.ceil(high / step) - first) + 1).map((place) => (first + place) * step);
}

function fitCard({ error, guess, dots }, ...more) {
  const ticks = ticksOver(dots.flatMap((dot) => dot.slice(0, 2)));
  const compact = (x) => x.toLocaleString("en", { notation: "compact", maximumSignificantDigits: 6 });
  const answer = TASK.isScore ? "Predicted score" : "Expected grade";
  return card(
    "How far off is it?",
    el("p", "Its typical error is ", el("b", { id: "error" }, estimated(error)), ". That of always answering the average is ", el("b", { id: "guess" }, estimated(guess)), "."),
    diagonalPlot({
      kind: "fit",
      label: "Predicted against recorded",
      dots,
      ticks,
      tickText: (x) => (Math.abs(x) >= 1e5 ? compact(x) : precise(x)),
      titles: [`Recorded ${CLASS}`, answer],
      sides: ["too high", "too low"],
    }),
    el("p.quiet", "On the dashed line, it matches the record. Larger dots stand for more rows."),
    more,
  );
}
