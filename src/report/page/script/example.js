// The view of one example: the row, the answer, the reasons, and the reader's corrections.

// Which class is explained, and for a single answer which other it is compared with.
function questionFor(decision, answer, asked) {
  const { example, classes } = decision;
  if (!TASK.hasRivals) {
    const own = decision.answer(new Map());
    return { explained: asked ?? mistakes(example, own.chosen, own.order)[0] ?? own.order[0], rival: null };
  }
  const explained = answer.chosen[0];
  const rivals = [asked, ...(example.truth ?? []), ...example.chosen, ...answer.order];
  return { explained, rival: rivals.find((k) => k !== explained && classes.includes(k)) ?? null };
}

function questionText(answer, { explained, rival }) {
  const lead = el("b", { id: "lead" }, signed(answer.logits[explained] - (rival === null ? 0 : answer.logits[rival])));
  const name = className(explained);
  if (rival === null) {
    return [`Why “${saysOf(answer, explained)}” to “${name}”?`, ["The reasons add up to ", lead, " points. Above 0, the answer is yes."], "for no", "for yes"];
  }
  return [`Why “${name}”, and not “${className(rival)}”?`, ["The reasons add up to a lead of ", lead, " points."], `for ${className(rival)}`, `for ${name}`];
}

// Runs `change`, and then scrolls so that the control in use is where it was on the screen.
function holdingPlace(change) {
  const control = document.activeElement;
  const top = control.getBoundingClientRect().top;
  change();
  if (control.isConnected && control !== document.body) scrollBy(0, control.getBoundingClientRect().top - top);
}

// Everything that a reader can change is made here, so that Reset need only make it again.
function workbench(example, onReset) {
  const decision = new Decision(example);
  let asked = null;
  const [result, ranked] = [el("div.result", { role: "status" }), el("ul.ranking")];
  const [heading, total, sides] = [el("h3", { id: "question" }), el("span"), el("div.sides")];
  const update = () => holdingPlace(show);
  const reasons = reasonList(decision, update);
  const menu = select(decision.classes.map((k) => [k, className(k)]), (k) => {
    asked = Number(k);
    update();
  });

  function ask(k) {
    asked = k;
    show();
    ranked.querySelector(`[data-class="${k}"]`).focus();
  }

  function show() {
    const answer = decision.answer();
    const question = questionFor(decision, answer, asked);
    const [title, sentence, left, right] = questionText(answer, question);
    fill(result, answerLine(decision, answer, question.explained));
    fill(ranked, ranking(decision, answer, question, ask));
    fill(heading, title);
    fill(total, sentence);
    fill(sides, el("span", `◀ ${left}`), el("span", `${right} ▶`));
    menu.value = question.rival ?? question.explained;
    for (const option of menu.options) option.disabled = question.rival !== null && Number(option.value) === question.explained;
    reasons.show(question);
  }

  show();
  const hasLabels = decision.labels.some((label) => !Number.isNaN(label));
  const useLabels = () => {
    giveLabels(decision, range(data.named));
    update();
  };
  const partial =
    `This model is too large for the page to follow every ${CLASS}. It follows ${decision.classes.length} here, so after a correction ` +
    (!TASK.hasRivals ? "the others are not shown." : "one of the others could be the real answer.");
  const rowCard = el("section.card.row", rowContent(example.row, { withAverages: true }), el("p.quiet.id", rowName(example.row)), data.rows[example.row].far && el("p.note", FAR_ROW));
  const classesCard = card(!TASK.hasRivals ? "Each label" : "The likeliest classes", ranked, decision.isPartial && el("p.note", { id: "partial" }, partial));
  const actions = el(
    "div.controls",
    decision.classes.length > TASK.ranked && labelled(!TASK.hasRivals ? "Explain" : "Compare with", menu),
    reasons.search,
    hasLabels && assign(button(useLabels, `Use the ${RECORDED.toLowerCase()} values`), { id: "use-labels" }),
    assign(button(onReset, "Reset"), { id: "reset" }),
  );
  const invitation = data.named > 0 && " Say what a concept really is, and the answer follows.";
  const reasonsCard = el("section.card", heading, el("p", total, invitation), actions, sides, reasons.nodes, el("p.quiet", POINTS));
  return el("div.workbench", result, el("div.side", rowCard, classesCard), reasonsCard);
}

function exampleView(index) {
  const [example, count] = [data.examples[index], data.examples.length];
  const holder = el("div");
  const reset = () => fill(holder, workbench(example, reset)).querySelector("#reset").focus();
  const steps = el(
    "p.steps",
    index > 0 && link(`example/${index - 1}`, "Previous"),
    index + 1 < count && link(`example/${index + 1}`, "Next"),
    link("examples", "How they were picked"),
  );
  return el("div", el("div.heading", el("h2", `Example ${index + 1} of ${count}`), steps), fill(holder, workbench(example, reset)));
}
