// The view of one example: the row, the answer, the reasons, and the reader's changes.

// Each example's view is made once, so that it keeps the reader's changes.
const exampleViews = new Map();

// Runs `change` so that `line` stays where it is on the screen. The `parts` above it may grow, which
// scrolling makes up for, but they never shrink, since the page may be unable to scroll back.
function holdingPlace(line, parts, change) {
  const top = line.getBoundingClientRect().top;
  for (const part of parts) part.style.minHeight = `${part.getBoundingClientRect().height}px`;
  change();
  const shift = line.getBoundingClientRect().top - top;
  if (Math.abs(shift) >= 1) scrollBy(0, shift);
}

function rowCard({ row, byColumn }, columns) {
  const content = rowContent(row, { withAverages: true, withValues: !byColumn.length });
  return el("section.card.row", el("p.quiet.id", rowName(row)), data.rows[row].unusual && el("p.note", UNUSUAL_ROW), content, columns);
}

function classesCard({ isPartial, followed }, ranked) {
  const partial =
    `This model is too large for the page to follow every ${CLASS}. It follows ${followed.length} here, so after a correction ` +
    (TASK.isSeveral ? "the others are not shown." : "one of the others could be the real answer.");
  const promise = data.promise && `What it leaves possible is meant to hold the truth ${percent(data.promise.share)} of the time, on rows that nobody has changed.`;
  const title = TASK.hasRivals ? "The likeliest classes" : `Each ${CLASS}`;
  return el("section.card.likeliest", el("h3", title), ranked, gradeNumbers(), promise && el("p.quiet", promise), isPartial && el("p.note", { id: "partial" }, partial));
}

function noHint(decision) {
  if (decision.example.question === null) return null;
  return el("span.quiet", isSupposed(decision) ? "A what-if has nothing to check." : "Nothing is left to check.");
}

function useLabelsButton(decision, onChange) {
  const use = () => {
    setMembers(decision, range(data.named), (d) => decision.labels[d]);
    onChange();
  };
  const giveaway = `Every row of a ${CLASS} has the same ${RECORDED.toLowerCase()} values, so they give the ${CLASS} away. A person would do less well.`;
  const control = assign(button(use, `Use the ${RECORDED.toLowerCase()} values`), { id: "use-labels" });
  return el("div.use", control, data.labelsFollowClass && el("small", { id: "giveaway" }, giveaway));
}

// Everything that a reader can change is made here, so that Reset need only make it again.
function workbench(example, onReset) {
  const decision = new Decision(example);
  let asked = null;
  const [result, ranked, columns] = [el("div.said", { role: "status" }), el("ul.ranking"), el("div")];
  const [heading, total, hint, sides] = [el("h3", { id: "question" }), el("p"), el("p", { id: "next" }), el("div.sides.key")];
  const change = (line = actions) => holdingPlace(line, [result, heading, total, hint, sides], () => show(false));
  const reasons = reasonList(decision, change);
  const menu = select(decision.followed.map((k) => [k, className(k)]), (k) => ask(Number(k)));

  function ask(k) {
    asked = k;
    show(true);
  }

  function askFromRanking(k) {
    ask(k);
    ranked.querySelector(`[data-class="${k}"]`).focus();
  }

  function show(isSorted) {
    decision.update();
    const [question, next] = [questionFor(decision, asked), isSupposed(decision) ? null : decision.nextTopic()];
    fill(result, pinnedLines(decision, question));
    if (!TASK.isScore) fill(ranked, ranking(decision, question, askFromRanking));
    if (isSorted && example.byColumn.length) fill(columns, columnReasons(decision, question));
    fill(heading, example.byColumn.length > 0 && el("small.quiet", "By concept"), questionTitle(decision.answer, question));
    fill(total, totalSentence(decision.answer, question));
    fill(hint, next ? ["Most worth checking next: ", assign(button(() => reasons.reveal(next), topicName(next)), { class: "small" })] : noHint(decision));
    fill(sides, sidesOf(question));
    menu.value = question.rival ?? question.explained;
    for (const option of menu.options) option.disabled = question.rival !== null && Number(option.value) === question.explained;
    reasons.show({ question, next }, isSorted);
  }

  const actions = el(
    "div.controls",
    decision.followed.length > TASK.ranked && labelled(TASK.isSeveral ? "Explain" : "Compare with", menu),
    reasons.search,
    data.named > 0 && button(() => show(true), "Sort again"),
    decision.hasLabels && useLabelsButton(decision, () => change()),
  );
  show(true);
  const pinned = el("div.result", result, assign(button(onReset, "Reset"), { id: "reset" }));
  const measuredFrom = data.usual ? "Each reason is the effect of a concept’s being as it is here, and not as usual. " : "";
  const modes = data.named > 0 && modeChooser(decision, () => change());
  const reasonsCard = el("section.card.why", heading, total, modes, hint, actions, sides, reasons.nodes, el("p.quiet", measuredFrom, POINTS));
  const bench = el("div.workbench", pinned, rowCard(example, columns), reasonsCard, !TASK.isScore && classesCard(decision, ranked));
  // The key stays in sight just under the answer.
  new ResizeObserver(() => bench.style.setProperty("--pinned", `${pinned.offsetHeight}px`)).observe(pinned);
  return bench;
}

function exampleView(index) {
  if (exampleViews.has(index)) return exampleViews.get(index);
  const [example, count] = [data.examples[index], data.examples.length];
  const holder = el("div");
  const reset = () => fill(holder, workbench(example, reset)).querySelector("#reset").focus({ preventScroll: true });
  const steps = el(
    "p.steps",
    index > 0 && link(`example/${index - 1}`, "Previous"),
    index + 1 < count && link(`example/${index + 1}`, "Next"),
    link("examples", "How they were picked"),
  );
  exampleViews.set(index, el("div", el("div.heading", el("h2", `Example ${index + 1} of ${count}`), steps), fill(holder, workbench(example, reset))));
  return exampleViews.get(index);
}
