// Whether the model is right as often as it says, as a picture and in words.

const FINDINGS = { sound: ["good", "On the whole, yes"], sure: ["bad", "No: it is too sure"], modest: ["unsure", "No: it is too modest"] };

function shape(tag, attributes, ...children) {
  return fill(assign(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes), children);
}

function calibrationPicture(bins, yTitle) {
  const [x, y] = [(share) => 56 + 250 * share, (share) => 214 - 200 * share];
  const text = (left, top, anchor, words, more) => shape("text", { x: left, y: top, "text-anchor": anchor, ...more }, words);
  const line = (kind, x1, y1, x2, y2) => shape("line", { class: kind, x1: x(x1), y1: y(y1), x2: x(x2), y2: y(y2) });
  const tick = (share) => [
    line("grid", share, 0, share, 1),
    line("grid", 0, share, 1, share),
    text(x(share), 232, "middle", percent(share)),
    text(50, y(share) + 4, "end", percent(share)),
  ];
  const most = Math.max(...bins.map((bin) => bin.count));
  const dot = (bin) => shape("circle", { cx: x(bin.claimed), cy: y(bin.observed), r: 2 + 9 * Math.sqrt(bin.count / most) });
  return shape(
    "svg",
    { viewBox: "0 0 330 256", class: "calibration", role: "img", "aria-label": "Confidence against results. The table below has the figures." },
    [0, 0.25, 0.5, 0.75, 1].map(tick),
    line("ideal", 0, 0, 1, 1),
    text(x(0.03), y(0.9), "start", "too modest", { class: "side" }),
    text(x(0.97), y(0.06), "end", "too sure", { class: "side" }),
    bins.map(dot),
    text(x(0.5), 252, "middle", "How sure the model was"),
    text(0, 0, "middle", yTitle, { transform: `translate(11 ${y(0.5)}) rotate(-90)` }),
  );
}

function calibrationCard({ ece, finding, bins }) {
  const [yTitle, things] = !TASK.hasRivals ? ["How often the label applied", "Answers"] : ["How often it was right", "Rows"];
  const figures = bins.map((bin) => [percent(bin.claimed), percent(bin.observed), whole(bin.count)]);
  return card(
    "Can its confidence be believed?",
    el("p", badge(...FINDINGS[finding])),
    el("p", "Its confidence and its results are ", el("b", { id: "ece" }, (100 * ece).toFixed(1)), " percentage points apart, on average."),
    calibrationPicture(bins, yTitle),
    el("p.quiet", `On the dashed line, “80% sure” comes true 80% of the time. Larger dots stand for more ${things.toLowerCase()}.`),
    el("details", el("summary", "The figures"), table("Confidence against results", ["How sure", yTitle, things], figures)),
  );
}
